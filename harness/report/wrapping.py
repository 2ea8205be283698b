"""Breaking a text into lines, by its width in a font."""

import re
from collections.abc import Callable, Iterator

Measure = Callable[[str], float]

# After a space or a separator. The comma in a number is none.
_BREAKS = re.compile(r"(?<=[ |/_:])|(?<=\w-)|(?<=,)(?!\d{3})")


def wrap(text: str, room: float, width: Measure) -> list[str]:
    """A word is cut only if it is wider than a line."""
    if width(text) <= room:
        return [text]
    lines = [""]
    for part in _parts(text, room, width):
        if lines[-1] and width((lines[-1] + part).rstrip()) > room:
            lines.append("")
        lines[-1] += part
    return [line.strip() for line in lines]


def longest_word(text: str, width: Measure) -> float:
    """The least room in which no word has to be cut."""
    return max(width(part.rstrip()) for part in _BREAKS.split(text))


def _parts(text: str, room: float, width: Measure) -> Iterator[str]:
    for part in _BREAKS.split(text):
        yield from part if width(part.rstrip()) > room else [part]
