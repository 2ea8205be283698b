"""Which of an annotator's saves count. A later one replaces an earlier one, blanks and all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, name_some
from harness.human.ratings import Rating, RatingKey
from harness.notes import note
from harness.userfiles.row import Row

# The rating page adds this column. No criterion can have such a name.
STAMP_COLUMN = "saved (utc)"

_STAMP = re.compile(r"(\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3}) in browser ([a-z]+)")
# How Chromium and Firefox name a download whose name is taken.
_COPY = re.compile(r"(.*?)(?: ?\((\d{1,4})\))?", re.DOTALL)
# Files that were copied together get times this close, in any order.
_SAME_MOMENT_SECONDS = 60
# Ratings are cleared one by one. More than this were added to the earlier file in a spreadsheet.
_MOST_CLEARED = 20


@dataclass(frozen=True, eq=False)
class Save:
    """One annotator's rows of a file. Each rating comes with its place."""

    annotator: str
    path: Path
    stamp: str
    items: set[str]
    ratings: list[tuple[Rating, str]]


def stamp_of(row: Row) -> str:
    """Empty unless the rating page saved the row."""
    cell = str(row.cells.get(STAMP_COLUMN) or "").strip().lower()
    return cell if _STAMP.fullmatch(cell) else ""


def latest(saves: Sequence[Save]) -> list[Save]:
    """Of one annotator's saves, those that no later one replaces.

    Two browsers do not know of each other's ratings, so neither replaces the other's saves.
    """
    series: dict[tuple[str, ...], list[Save]] = {}
    for save in saves:
        series.setdefault(_series(save), []).append(save)
    kept = []
    for own in series.values():
        last = max(own, key=_order)
        # A part of a sheet, cut out by hand, says nothing about the other rows.
        earlier = [each for each in own if _order(each) < _order(last) and each.items <= last.items]
        if differing := [each for each in earlier if each.ratings and _set(each) != _set(last)]:
            _check_order(last, differing)
            _say_which(last, differing)
        kept += [each for each in own if each not in earlier]
    return kept


def _name_and_number(path: Path) -> tuple[str, int]:
    found = _COPY.fullmatch(path.stem)
    return (found[1], int(found[2] or 0)) if found else (path.stem, 0)


def _series(save: Save) -> tuple[str, ...]:
    if stamp := _STAMP.fullmatch(save.stamp):
        return (stamp[2],)
    return _name_and_number(save.path)[0], save.path.suffix


def _order(save: Save) -> tuple[str, int]:
    return save.stamp, 0 if save.stamp else _name_and_number(save.path)[1]


def _set(save: Save) -> set[Rating]:
    return {rating for rating, _ in save.ratings}


def _keys(save: Save) -> set[RatingKey]:
    return {rating.key for rating, _ in save.ratings}


def _check_order(last: Save, earlier: Sequence[Save]) -> None:
    """A number in a name is only a hint, and an earlier save may have been filled in further."""
    for each in earlier:
        lost = len(_keys(each) - _keys(last)) if last.stamp else len(_set(each) - _set(last))
        lead = each.path.stat().st_mtime - last.path.stat().st_mtime
        if not last.stamp and lead > _SAME_MOMENT_SECONDS:
            doubt = "was changed after it"
        elif lost > (_MOST_CLEARED if last.stamp else max(len(each.ratings) / 2, 3)):
            doubt = f"has {lost:,} ratings that it lacks"
        else:
            continue
        raise InputError(
            f"{last.path} seems to be the later save, but {each.path.name} {doubt}; keep only "
            f"{last.annotator}'s latest or, if both count, import one file after the other"
        )


def _say_which(last: Save, earlier: Sequence[Save]) -> None:
    why = f"saved {last.stamp[:19]} UTC" if last.stamp else "by the number in its name"
    names = name_some(list(dict.fromkeys(each.path.name for each in earlier)))
    text = f"{last.annotator}'s latest save counts: '{last.path.name}' ({why}), and not {names}"
    if cleared := {key for each in earlier for key in _keys(each)} - _keys(last):
        text += f". That leaves out {len(cleared):,} of the earlier ratings, now blank"
    note(text)
