"""Responses that only paste what their system read. They are faithful, and help nobody."""

from collections.abc import Mapping, Sequence
from typing import Any

from harness.records import Chunk, Example
from harness.runs.scoring_stages import outputs_of
from harness.text import normalize

PASTED = "pasted"
# A shorter quote may be just the answer.
_FEWEST_WORDS = 25
# Which leaves room for a lead-in or citations.
_MOSTLY = 0.8


def count_pasted(examples: Sequence[Example], rows: Sequence[Mapping[str, Any]]) -> int:
    outputs = outputs_of(examples, rows)
    return sum(map(_is_pasted, map(normalize, outputs.predictions), outputs.read))


def _is_pasted(said: str, read: Sequence[Chunk] | None) -> bool:
    texts = [normalize(each.text) for each in read or ()]
    if sum(len(each) for each in set(texts) if each in said) > _MOSTLY * len(said):
        return True
    return len(said.split()) >= _FEWEST_WORDS and said in " ".join(texts)
