"""The DialDoc shared task's files: dialogues to answer, references and submissions."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.records import Collection, Context, Turn
from harness.text import normalize
from harness.userfiles.row import Row

_ROLES = ("user", "agent")


def is_task_file(rows: Sequence[Row]) -> bool:
    """Only with the task's fields alone: beside others, an `utterance` may well be the input."""
    names = {name for row in rows for name in row.cells}
    return {"id"} < names <= {"id", "utterance", "grounding"}


def in_our_columns(path: Path, rows: Sequence[Row], column: str) -> list[Row]:
    """`utterance` is the prediction or the reference. A field that is blank throughout is absent.

    An id is `<dialogue>_<turn>`, which gives the conversation to resample by.
    """
    names = {
        "utterance": column,
        "grounding": ("gold_" if column == "reference" else "") + "grounding",
    }
    filled = {theirs for theirs in names for row in rows if row.cells.get(theirs)}
    if not filled:
        raise InputError(f"{path} has no utterance or grounding filled in")
    renamed = []
    for row in rows:
        name = row.name("id")
        dialogue, _, turn = name.rpartition("_")
        cells = {"id": name, "conversation": dialogue if dialogue and turn.isdigit() else name}
        cells |= {names[theirs]: row.text(theirs) for theirs in filled}
        renamed.append(Row(row.place, cells, from_json=row.from_json))
    return renamed


def context_of(row: Row, collection: Collection) -> Context:
    """Only the turns are read: some inputs also name the gold document."""
    turns = row.cells.get("dial")
    if not (turns and isinstance(turns, list)):
        raise InputError(f"{row.place} has no dial, the list of the dialogue's turns so far")
    said = tuple(_turn(f"{row.place}, turn {n}", each) for n, each in enumerate(turns, 1))
    return Context(row.name("id"), said, "agent", None, collection)


def _turn(place: str, value: Any) -> Turn:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected an object with a role and an utterance")
    row = Row(place, value)
    if (role := row.name("role").lower()) not in _ROLES:
        raise InputError(f"{place}: the role is {role!r}, not user or agent")
    return Turn(role, normalize(row.text("utterance")))
