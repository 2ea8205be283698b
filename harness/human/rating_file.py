"""A table of ratings: a row for each annotator's view of one system's response."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError
from harness.human.ratings import Rating, add_ratings
from harness.store.outputs import read_responses
from harness.store.store import Store
from harness.text import normalize
from harness.userfiles.row import Row, cell_number
from harness.userfiles.tables import read_table

SCALE = (0, 1, 2)


@dataclass(frozen=True)
class RatedResponse:
    place: str
    system: str
    response: str
    rating: Rating


def read_rating_file(path: Path, criteria: Sequence[str]) -> list[RatedResponse]:
    """A blank cell is a missing rating, not a 0."""
    found: dict[tuple[str, ...], RatedResponse] = {}
    for row in read_table(path, "annotator"):
        for criterion in criteria:
            if not (cell := row.text(criterion, null="").strip()):
                continue
            if (value := cell_number(cell)) not in SCALE:
                raise InputError(f"{row.place}, column {criterion}: {cell!r} is not 0, 1 or 2")
            rated = _rated(row, criterion, value)
            key = rated.system, rated.rating.id, rated.rating.annotator, criterion
            if (first := found.setdefault(key, rated)).rating != rated.rating:
                raise InputError(f"{row.place} contradicts the {criterion} of {first.place}")
    if not found:
        raise InputError(f"{path} has no ratings; fill in {', '.join(criteria)}")
    return list(found.values())


def _canonical(text: str) -> str:
    return normalize(unicodedata.normalize("NFKC", text))


def person(name: str) -> str:
    """One person must not count twice for typing their name in two ways."""
    return _canonical(name).casefold()


def _rated(row: Row, criterion: str, value: float) -> RatedResponse:
    rating = Rating(row.name("id"), person(row.name("annotator")), criterion, value)
    return RatedResponse(row.place, row.name("system"), _canonical(row.text("response")), rating)


def import_ratings(store: Store, rated: Sequence[RatedResponse], stages: Mapping[str, str]) -> None:
    """`stages` names each system's predictions. Nothing is stored unless every row is of them."""
    systems = {each.system for each in rated}
    outputs = {system: read_responses(store.stage(stages[system]).folder) for system in systems}
    for each in rated:
        said = outputs[each.system].get(each.rating.id)
        if said is None:
            raise InputError(f"{each.place}: {each.rating.id!r} is not among the scored examples")
        if _canonical(said) != each.response:
            raise InputError(
                f"{each.place}: {each.system} answered {said!r} here; "
                "use the preset, settings and seed of the run that was rated"
            )
    for system in systems:
        add_ratings(store, stages[system], [each.rating for each in rated if each.system == system])
