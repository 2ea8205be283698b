"""The work that the transformers leave out changes neither their losses nor their gradients."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from baselines.scratch import memories
from baselines.scratch.settings import TransformerSettings
from baselines.scratch.stacks import Stack
from harness.engine.packing import Packed, Packing
from tests.networks import demo, encoded, untrained

CPU = torch.device("cpu")


def states(lengths, readers=None):
    packing = Packing(np.array(lengths), CPU)
    return Packed(torch.randn(packing.rows, 8).double().requires_grad_(), packing, readers)


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(1, 3), st.integers(1, 140)), min_size=1, max_size=4))
def test_a_memory_gives_the_same_projected_or_not(sequences):
    torch.manual_seed(0)
    readers, lengths = np.array(sequences).T
    sizes = TransformerSettings(layers=2, width=8, heads=2, inner_width=8, dropout=0)
    stack = Stack(sizes, memories=1, decoder=True).double()
    inputs, memory = states(np.arange(readers.sum()) * 7 % 19 + 1), states(lengths, readers)
    weights = torch.randn(inputs.packing.total, 8).double()

    def outputs_and_gradients(few):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(memories, "_few_queries", lambda *_: few)
            found = stack(inputs, [memory]).values[: len(weights)]
        leaves = [inputs.values, memory.values, *stack.parameters()]
        return found, torch.autograd.grad(found, leaves, weights)

    torch.testing.assert_close(outputs_and_gradients(True), outputs_and_gradients(False))


@pytest.mark.parametrize(("queries", "projected"), [(1, False), (100, True)])
def test_a_memory_is_projected_only_for_many_queries(queries, projected):
    layer, rows = torch.nn.Linear(8, 8).double(), Packing(np.array([queries]), CPU)
    assert hasattr(memories.memory_for(rows, states([100]), [layer], 2), "projected") == projected


def with_two_documents(model):
    """The first, the second, and the first twice more."""
    items = encoded(model, demo("test").examples[:4])
    first = items[0].document
    second = replace(first, tokens=first.tokens[::-1].copy())
    documents = first, second, first, first
    return [replace(item, document=each) for item, each in zip(items, documents, strict=True)]


@pytest.mark.parametrize("name", ["bctce", "triple_channel"])
def test_examples_that_share_a_document_get_what_they_would_alone(name):
    model = untrained(name, layers=2, dropout=0)
    network, items = model.network.double().train(), with_two_documents(model)
    assert network.collate(items).layout.documents.tolist() == [0, 1, 0, 0]

    def nll_and_gradients(batches):
        nll = torch.cat([network.token_nll(network.collate(each)) for each in batches])
        weights = list(network.parameters())
        return nll, torch.autograd.grad(nll.sum(), weights)

    alone = nll_and_gradients([[item] for item in items])
    torch.testing.assert_close(nll_and_gradients([items]), alone)


@pytest.mark.parametrize("name", ["bctce", "triple_channel"])
def test_under_dropout_each_copy_of_a_document_has_its_own_masks(name):
    model = untrained(name, dropout=0.1)
    items = with_two_documents(model)
    assert model.network.train().collate(items).layout.documents is None
    assert model.network.eval().collate(items).layout.documents is not None


def test_at_small_the_papers_transformers_take_the_same_batches():
    names = "transformer", "bctce", "triple_channel", "itdd"
    chosen = [untrained(name, "small").settings for name in names]
    assert {(s.batch_size, s.examples_per_document, s.steps) for s in chosen} == {(64, 8, 4700)}
