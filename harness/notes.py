"""Notes on what was left out of a user's input, or guessed. They go wherever the scores go."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from harness.errors import name_some

_MOST_NAMED = 20
_NAMES = re.compile(r""": ['"].*""", re.DOTALL)
_collected = ContextVar[dict[str, dict[str, None]] | None]("notes", default=None)


def note(sentence: str, names: Sequence[str] = ()) -> None:
    """`names` are the user's own, such as files. With nothing collecting, the note is printed."""
    if (notes := _collected.get()) is None:
        from harness.progress import say

        say(_written(sentence, names))
    else:
        notes.setdefault(sentence, {}).update(dict.fromkeys(names))


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """A list that, once the block ends, has its notes: one a sentence, with all of its names."""
    found: dict[str, dict[str, None]] = {}
    notes: list[str] = []
    token = _collected.set(found)
    try:
        yield notes
    finally:
        _collected.reset(token)
        notes += [_written(sentence, list(names)) for sentence, names in found.items()]


def _written(sentence: str, names: Sequence[str]) -> str:
    if not names:
        return f"{sentence}."
    return f"{sentence}: {name_some([name[:200] for name in names], _MOST_NAMED)}."


def without_names(text: str) -> str:
    """A note for a report that must show nothing of the user's data."""
    return _NAMES.sub(".", text)
