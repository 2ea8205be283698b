from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.attention import varlen

from harness.engine import attention
from harness.engine.packing import Packing

lengths = st.lists(st.tuples(st.integers(1, 120), st.integers(1, 120)), min_size=1, max_size=6)


def one_by_one(query, key, value, query_offsets, key_offsets, causal):
    outputs = []
    spans = zip(pairwise(query_offsets.tolist()), pairwise(key_offsets.tolist()), strict=True)
    for (a, b), (c, d) in spans:
        scores = torch.einsum("qhd,khd->hqk", query[a:b], key[c:d]) / query.shape[-1] ** 0.5
        if causal:
            scores = scores + torch.full_like(scores, -torch.inf).triu(1)
        outputs.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), value[c:d]))
    return torch.cat(outputs)


def compare(pairs, causal, device="cpu", dtype=torch.float32, tolerance=1e-4):
    torch.manual_seed(0)
    queries, keys = (Packing(side, torch.device(device)) for side in np.array(pairs).T)
    keys = queries if causal else keys
    inputs = [
        torch.randn(each.rows, 2, 8, device=device, dtype=dtype, requires_grad=True)
        for each in (queries, keys, keys)
    ]
    found = attention.attend(*inputs, queries, keys, causal)[: queries.total].float()
    expected = one_by_one(*(each.float() for each in inputs), queries.offsets, keys.offsets, causal)
    weights = torch.randn_like(expected)
    found, expected = ((y, *torch.autograd.grad(y, inputs, weights)) for y in (found, expected))
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


@settings(max_examples=40)
@given(lengths, st.booleans())
def test_packed_attention_equals_each_sequence_alone(pairs, causal):
    compare(pairs, causal)


@pytest.mark.parametrize("causal", [False, True])
def test_the_flash_path_passes_its_kernel_the_right_arguments(causal, monkeypatch):
    """The kernel needs a GPU. Here PyTorch checks the call, and a stand-in does the sums."""
    real, calls = varlen.varlen_attn, []

    def stand_in(query, key, value, query_offsets, key_offsets, *longest, window_size):
        tensors = query, key, value, query_offsets, key_offsets
        on_meta = [each.detach().to("meta") for each in tensors]
        calls.append(real(*on_meta, *longest, window_size=window_size))
        assert query_offsets.dtype == key_offsets.dtype == torch.int32
        assert longest == (query_offsets.diff().max(), key_offsets.diff().max())
        return one_by_one(*tensors, causal={(-1, 0): True, (-1, -1): False}[window_size])

    monkeypatch.setattr(varlen, "varlen_attn", stand_in)
    monkeypatch.setattr(attention, "flash_applies", lambda query: True)
    compare([(3, 9), (7, 1), (1, 4)], causal)
    assert len(calls) == 1


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("causal", [False, True])
def test_attention_on_a_gpu(causal):
    compare([(3, 300), (70, 1), (1, 40)], causal, "cuda", torch.bfloat16, tolerance=5e-2)


@given(st.integers(1, 10**6))
def test_filler_is_at_most_a_sixteenth(total):
    assert total <= Packing(np.array([total]), torch.device("cpu")).rows <= total * 17 / 16
