import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
from torch._dynamo.testing import CompileCounterWithBackend

from harness.engine.loop import Loop
from tests.networks import build, demo, encoded, untrained


def loop(name, **changes):
    model = untrained(name, dropout=0, steps=None, epochs=1, batch_size=48, **changes)
    train = encoded(model, demo("train").examples[:1000])
    return Loop(model.network, train, [], model.settings, seed=1, checkpoints=Path(str(changes)))


def gradient(training, items):
    training.network.train()
    loss = training.objective(items, len(items))
    return loss, [each.grad for each in training.network.parameters()]


@pytest.fixture(autouse=True)
def _fresh_compiler():
    torch.compiler.reset()


@pytest.mark.skipif(not shutil.which("g++"), reason="compiling for a CPU needs g++")
def test_the_compiled_step_has_the_eager_ones_loss_and_gradient():
    compiled, eager = loop("transformer", compile=True), loop("transformer")
    items, network = eager.train[::20][:48], compiled.network
    assert network.compiled.budgets_for(network._lengths(items))
    torch.testing.assert_close(gradient(compiled, items), gradient(eager, items))


@pytest.mark.parametrize("name", ["triple_channel", "bctce"])
def test_an_epoch_is_one_graph_and_equals_the_eager_epoch(name, monkeypatch):
    """With `fullgraph`, a graph break is an error."""
    counter, sizes = CompileCounterWithBackend("aot_eager"), set()
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counter))
    training = loop(name, compile=True)
    step, run = training.network.compiled, training.network.compiled._loss
    step._loss = lambda batch: sizes.add(len(batch.sources.tokens)) or run(batch)
    compiled, eager = ([row["loss"] for row in each.run().log] for each in (training, loop(name)))
    assert compiled == pytest.approx(eager, rel=1e-4)
    assert counter.frame_count == 1 < len(sizes) <= 4


def test_where_it_cannot_compile_only_a_user_who_asked_is_stopped(monkeypatch):
    def no_compiler(*_):
        raise OSError("no C compiler")

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=no_compiler))
    with pytest.raises(Exception, match="no C compiler"):
        loop("transformer", compile=True).take_step()
    assert loop("transformer").take_step() > 0


def test_itdd_says_why_it_is_not_compiled():
    with pytest.raises(ValueError, match="decodes a draft"):
        build("itdd", compile=True)
