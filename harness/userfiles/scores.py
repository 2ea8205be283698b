"""Scores that were made elsewhere: a row for each system's response to an example."""

import math
from collections.abc import Collection, Container
from pathlib import Path

from harness.errors import InputError, name_some
from harness.progress import say
from harness.userfiles.row import Row, cell_number
from harness.userfiles.tables import read_table


def read_scores(
    path: Path, column: str, systems: Collection[str], ids: Container[str]
) -> dict[str, dict[str, float]]:
    """By system and id. A blank is no score, and rows of other systems are passed over."""
    found: dict[str, dict[str, float]] = {}
    places: dict[tuple[str, str], str] = {}
    for row in read_table(path, "id"):
        # Our own tables put an apostrophe before an id that looks like a number or a date.
        system, name = (row.name(each) for each in ("system", "id"))
        system = system if system in systems else system.removeprefix("'")
        name = name if name in ids else name.removeprefix("'")
        if (first := places.setdefault((system, name), row.place)) != row.place:
            raise InputError(f"{row.place} has the system and the id of {first}")
        if system in systems and (value := _number(row, column)) is not None:
            if name not in ids:
                raise InputError(f"{row.place}: {name!r} is not among the scored examples")
            found.setdefault(system, {})[name] = value
    if not found:
        raise InputError(f"{path} has no {column} for the rated systems, {name_some([*systems])}")
    if others := sorted({system for system, _ in places} - {*systems}):
        say(f"Left out, since the study did not rate them: {name_some(others, 10)}.")
    return found


def _number(row: Row, column: str) -> float | None:
    cell = row.text(column, null="").strip().removeprefix("'")
    if cell.lower() in ("", "nan", "na", "n/a"):
        return None
    if math.isfinite(value := cell_number(cell)):
        return value
    raise InputError(f"{row.place}, column {column}: {cell[:40]!r} is not a number")
