"""Responses that only paste what their system read. They are faithful, and help nobody."""

from collections.abc import Iterable, Sequence

from harness.metrics.outputs import Outputs
from harness.records import Chunk
from harness.text import normalize

PASTED = "pasted"
# A shorter quote may be just the answer.
_FEWEST_WORDS = 25
# Which leaves room for a lead-in or citations.
_MOSTLY = 0.8


def count_pasted(outputs: Outputs, places: Iterable[int]) -> int:
    return sum(_is_pasted(normalize(outputs.predictions[n]), outputs.read[n]) for n in places)


def _is_pasted(said: str, read: Sequence[Chunk] | None) -> bool:
    texts = [normalize(each.text) for each in read or ()]
    if sum(len(each) for each in set(texts) if each in said) > _MOSTLY * len(said):
        return True
    return len(said.split()) >= _FEWEST_WORDS and said in " ".join(texts)
