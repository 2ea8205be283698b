import pytest
import torch
from hypothesis import given, strategies as st

from harness.engine.memory import BatchLimit, fitting_micro_batch
from harness.engine.optimizer import Optimizer
from harness.errors import HarnessError
from harness.settings import TrainingSettings
from harness.systems.selection import choose
from tests.multidoc import demo, model


@pytest.mark.parametrize(
    "words",
    [
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "CUDA error: out of memory",
        "CUDA driver error: out of memory",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "CUDA_ERROR_OUT_OF_MEMORY",
    ],
)
def test_each_librarys_words_for_it_shrink_the_batch(words):
    def work(size):
        if size > 2:
            raise RuntimeError(words)
        return size

    assert BatchLimit(8).fit(work) == 2


def test_another_error_is_not_taken_for_it():
    def work(size):
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    with pytest.raises(RuntimeError, match="illegal"):
        BatchLimit(8).fit(work)


def no_room(*_, **__):
    raise torch.OutOfMemoryError


def test_adam_takes_its_memory_before_the_first_batch(monkeypatch):
    network = torch.nn.Linear(2, 2)
    optimizer = Optimizer(network, TrainingSettings(), 1, {})
    optimizer.accumulate(network(torch.ones(2)).sum())
    monkeypatch.setattr(torch, "zeros_like", no_room)
    optimizer.update(1)
    with pytest.raises(HarnessError, match="out of memory for the optimiser"):
        Optimizer(network, TrainingSettings(), 1, {})


def test_an_index_is_built_in_smaller_parts_when_memory_runs_out():
    collection, towers = demo().collection, model("dpr").network.towers
    expected, embed = towers.vectors(collection), towers.passages
    towers.passages = lambda some: embed(some) if len(some) <= 4 else no_room()
    towers.refresh(collection)
    torch.testing.assert_close(towers.vectors(collection), expected)


@given(st.integers(1, 256), st.integers(1, 8 << 30), st.integers(8, 141))
def test_a_micro_batch_fits_the_card_in_equal_parts(batch, example_bytes, gigabytes):
    size = fitting_micro_batch(batch, example_bytes, 10**8, gigabytes * 10**9)
    assert 1 <= size <= batch
    assert size == 1 or size * example_bytes + 16 * 10**8 < gigabytes * 10**9
    assert size <= fitting_micro_batch(batch, example_bytes, 10**8, 2 * gigabytes * 10**9)


def test_a_gpu_sizes_the_micro_batch_unless_the_user_does(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)

    def micro_batch(device, **changes):
        (choice,) = choose(["fid,backbone=tiny-t5,retriever=bm25"], changes)
        return choice.variants("paper", [1], device)[0].settings.micro_batch

    assert [micro_batch("cpu"), micro_batch("cuda"), micro_batch("cuda", micro_batch=2)] == [
        1,
        None,
        2,
    ]
