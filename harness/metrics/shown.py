"""What a rater is shown of an example, whether that is a person or a model."""

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from harness.metrics.markers import cut_markers
from harness.records import Chunk, Example

TURNS_SHOWN = 10


def numbered(chunks: Sequence[Chunk]) -> str:
    """With the numbers that a response may cite."""
    texts = (f"[{number}] {each.text}" for number, each in enumerate(chunks, 1))
    return "\n\n".join(texts) or "(no contexts)"


def cited(response: str, read: Sequence[Chunk], numbers: Mapping[int, int]) -> str:
    """Every marker as `[number]`. One that points past the contexts still does."""
    text, markers = cut_markers(response, [each.id for each in read])
    parts, end = [], 0
    for offset, group in groupby(markers, key=lambda each: each[0]):
        own = sorted({numbers.get(place, place + 1) for _, place in group})
        parts += [text[end:offset], *(f" [{number}]" for number in own)]
        end = offset
    return "".join([*parts, text[end:]])


def given(example: Example) -> str:
    """The document, for a system that does not say what it read."""
    chunks = example.context.chunks
    return example.knowledge if chunks is None else numbered(chunks)


def history(example: Example, cut: Callable[[str], str] = str) -> str:
    turns = example.context.turns
    lines = [f"{turn.speaker}: {cut(turn.text)}" for turn in turns[-TURNS_SHOWN:]]
    if len(turns) > TURNS_SHOWN:
        lines.insert(0, f"({len(turns) - TURNS_SHOWN} earlier)")
    return "\n".join([*lines, f"({example.context.responder} speaks next)"]) if turns else ""
