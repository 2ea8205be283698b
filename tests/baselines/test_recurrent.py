import math
import random

import numpy as np
import pytest
import torch

from baselines.scratch.recurrent_layers import Lstm
from baselines.scratch.settings import RecurrentSettings
from harness.engine.packing import Packed, Packing
from harness.engine.vocabulary import SPECIAL_TOKENS, START, UNKNOWN, Vocabulary
from harness.model import Training
from harness.records import Context, Document, Turn
from harness.split import Split, conversation_of
from tests.networks import build, untrained

CONTEXT = Context(
    "",
    (Turn("asker", "zork is it"), Turn("reader", "it blip zork")),
    "asker",
    Document("", "", "a quux"),
)


def test_a_packed_lstm_equals_each_sequence_alone():
    torch.manual_seed(0)
    layer = Lstm(RecurrentSettings(width=6), 3, bidirectional=True).eval()
    packing = Packing(np.array([2, 37, 1, 5, 5]), torch.device("cpu"))
    inputs = torch.randn(packing.rows, 3)
    states, (hidden, _) = layer(Packed(inputs, packing))
    for number, (start, length) in enumerate(zip(packing.starts, packing.lengths, strict=True)):
        alone, (last, _) = layer.lstm(inputs[start : start + length])
        torch.testing.assert_close(states.values[start : start + length], alone)
        torch.testing.assert_close(hidden[:, number], last.view(2, 6))


def naming(names):
    """Conversations whose answer is a word that only their first turn has."""
    talks = []
    for name in names:
        turns = [Turn("a", f"call me {name} please"), Turn("b", f"hello {name}")]
        talks.append(conversation_of(name, turns, [(name, 1, {})]))
    return Split("train", tuple(talks))


@pytest.mark.parametrize("beams", [1, 3])
def test_d3g_learns_to_emit_words_outside_its_vocabulary(tmp_path, monkeypatch, beams):
    draw = random.Random(0)
    train = naming("".join(draw.choices("qwxz", k=8)) for _ in range(64))
    model = build("d3g", steps=60, epochs=60, dropout=0, learning_rate=1e-2, beams=beams)
    nameless = Vocabulary((*SPECIAL_TOKENS, "call", "me", "please", "hello"), ())
    monkeypatch.setattr(Vocabulary, "build", lambda train: nameless)
    model.fit(Training(train, train, 1, tmp_path))
    unseen = [example.context for example in naming(["ishmael", "al"]).examples]
    assert "ishmael" not in model.vocabulary.tokens
    assert [each.text for each in model.generate(unseen)] == ["hello ishmael", "hello al"]


def test_d3gs_likelihood_is_over_the_shared_vocabulary():
    model = untrained("d3g")
    network, size = model.network, len(model.vocabulary)
    with torch.no_grad():
        state = network.start_decoding(network.collate([model.encoder.context(CONTEXT)]), 1)
        first = state.step(torch.tensor([START]))[0].exp().numpy()

        def probability(word):
            batch = network.collate([model.encoder.example(CONTEXT, word, cap=1)])
            return [
                math.exp(-x.sum()) for x in (network.token_nll(batch), network.losses(batch)["nll"])
            ]

        copies = first[size : size + 3]
        assert model.encoder.context(CONTEXT).extra_words == ("quux", "zork", "blip")
        assert float(first[: size + 3].sum()) == pytest.approx(1)
        any_unknown = first[UNKNOWN] + copies.sum()
        assert probability("zork") == pytest.approx([any_unknown, copies[1]], rel=1e-4)
        assert probability("absent") == pytest.approx([any_unknown, first[UNKNOWN]], rel=1e-4)
        assert probability("it") == pytest.approx(
            [first[model.vocabulary.encode(["it"])[0]]] * 2, rel=1e-4
        )
