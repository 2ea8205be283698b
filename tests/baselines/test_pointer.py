"""What is particular to `pointer`. The contract's tests cover the rest."""

from dataclasses import replace

import numpy as np
import torch
from hypothesis import given, strategies as st

from baselines.scratch.copying import LONGEST_MATCH, _matches, quoted_lengths
from harness.engine.packing import Packing
from harness.records import Context, Document, Turn
from tests.networks import demo, encoded, untrained

texts = st.lists(st.integers(4, 6), min_size=1, max_size=12)


def common_ending(one, other):
    sizes = range(1, min(len(one), len(other), LONGEST_MATCH) + 1)
    return sum(one[-size:] == other[-size:] for size in sizes)


@given(st.lists(st.tuples(texts, st.integers(0, 1)), min_size=1, max_size=4), texts, texts)
def test_quotations_are_from_an_examples_own_document(dialogues, first, second):
    documents, (said, owners) = [first, second], zip(*dialogues, strict=True)
    packing = Packing(np.array(list(map(len, said))), torch.device("cpu"))
    found = quoted_lengths(
        np.concatenate(said), packing, np.array(owners), list(map(np.array, documents))
    )
    start = [0] * LONGEST_MATCH
    assert found.tolist() == [
        max(
            common_ending(start + own[: end + 1], start + documents[n][:stop]) for stop in range(13)
        )
        for own, n in dialogues
        for end in range(len(own))
    ]


@given(texts, st.lists(st.integers(4, 6), min_size=LONGEST_MATCH, max_size=LONGEST_MATCH))
def test_a_places_match_is_with_the_words_before_it(words, recent):
    words = words + [0] * LONGEST_MATCH
    (found,) = _matches(torch.tensor([words]), torch.tensor([recent])).tolist()
    assert found == [common_ending(words[:place], recent) for place in range(len(words))]


def test_it_copies_words_that_the_vocabulary_lacks():
    model = untrained("pointer", output_tokens=3, no_repeat_ngram=1)
    with torch.no_grad():
        model.network.pointer.scores.bias[0] = -100
    page = Document("1", "t", "zorp quux")
    (response,) = model.generate([Context("", (Turn("asker", "blick", page),), "reader", page)])
    assert sorted(response.text.split()) == ["blick", "quux", "zorp"]


def test_sharing_a_document_changes_no_loss_or_gradient():
    model = untrained("pointer", dropout=0)
    network, items = model.network.double(), encoded(model, demo("test").examples[:30:3])
    items = [
        replace(each, document=items[0 if n < 4 else -1].document) for n, each in enumerate(items)
    ]
    assert network.collate(items).readers.tolist() == [4, 6]

    def gradient(batches):
        total = sum(network.losses(network.collate(each))["nll"] for each in batches)
        return total, *torch.autograd.grad(total, list(network.parameters()))

    torch.testing.assert_close(gradient([items]), gradient([[each] for each in items]))
