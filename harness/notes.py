"""Notes on what was left out of a user's input, or guessed. They go wherever the scores go."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from harness.errors import name_some

_MOST_NAMED = 20
_NAMES = re.compile(r""": ['"].*""", re.DOTALL)
_collected = ContextVar[list[str] | None]("notes", default=None)


def note(sentence: str, names: Sequence[str] = ()) -> None:
    """`names` are the user's own, such as files. With nothing collecting, the note is printed."""
    text = f"{sentence}: {name_some(names, _MOST_NAMED)}." if names else f"{sentence}."
    if (notes := _collected.get()) is None:
        from harness.progress import say

        say(text)
    elif text not in notes:
        notes.append(text)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """The notes that are made within the block, for a result to keep."""
    notes: list[str] = []
    token = _collected.set(notes)
    try:
        yield notes
    finally:
        _collected.reset(token)


def without_names(text: str) -> str:
    """A note for a report that must show nothing of the user's data."""
    return _NAMES.sub(".", text)
