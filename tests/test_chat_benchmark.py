"""The chat benchmark's peer does the same work as `hf:`. Nothing is timed here."""

import pytest

from benchmarks.chat import Sides
from tests.studies import demo_examples


def test_the_sides_agree_and_a_difference_is_noticed(tiny_chat_model, monkeypatch):
    monkeypatch.setattr("benchmarks.chat._OUTPUT_TOKENS", 5)
    sides = Sides(str(tiny_chat_model), "cpu", demo_examples()[:3])
    assert len(sides.generating()[2]) == 3
    sides.scoring()
    sides.peer.model.transformer.wpe.weight.data.neg_()
    for work in (sides.generating, sides.scoring):
        with pytest.raises(SystemExit, match="disagree"):
            work()
