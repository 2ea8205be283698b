"""Reading filled sheets back, as spreadsheets save them."""

import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.errors import InputError, name_some
from harness.human.rating_file import person
from harness.human.ratings import Rating, RatingKey
from harness.human.saves import Save, latest, stamp_of
from harness.human.study import Study, header
from harness.notes import note
from harness.userfiles.row import Row, cell_number
from harness.userfiles.tables import read_table
from harness.userfiles.workbooks import WORKBOOKS

_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
_ANNOTATOR = re.compile(r"annotator[\W_]*0*(\d+)", re.IGNORECASE)
_SHEET_NAME = re.compile(r"(?:annotator[\W_]*)?0*(\d{1,3})(?:[.,]0+)?(?:\.csv|\.html)?")
_PREFERENCES = {"a": 1.0, "b": 0.0, "tie": 0.5, "t": 0.5, "=": 0.5, "same": 0.5, "equal": 0.5}


@dataclass(frozen=True)
class Filled:
    """`read` are the annotators who had a sheet. `blank` names the sheets that had no rating.

    `cleared` are the ratings that are in an earlier save, and no longer in the one that counts.
    """

    study: Study
    ratings: list[Rating]
    read: set[str]
    blank: list[str]
    cleared: set[RatingKey]


def read_sheets(source: Path, studies: Sequence[Study], store: Path) -> Filled:
    """`source` is a folder or one file. Any mistake stops it all, so nothing is half imported."""
    tables = {path: read_table(path, "item", ragged=True) for path in _sheet_files(source)}
    study = _study_of(tables, studies, store)
    reader, saves, blank = _Reader(study), dict[str, list[Save]](), []
    for path, rows in tables.items():
        found = list(reader.saves(path, rows))
        for save in found:
            saves.setdefault(save.annotator, []).append(save)
        if not any(save.ratings for save in found):
            blank.append(path.name)
    ratings = [rating for own in saves.values() for rating in _joined(latest(own))]
    if not ratings:
        raise InputError(f"{source} has no ratings; fill in {', '.join(study.rubric.criteria)}")
    ever = {each.key for own in saves.values() for save in own for each, _ in save.ratings}
    cleared = ever - {each.key for each in ratings}
    return Filled(study, ratings, set(saves), blank, cleared)


def _joined(saves: Sequence[Save]) -> list[Rating]:
    """One annotator's files, of which none is known to be later than another."""
    found: dict[RatingKey, tuple[Rating, str]] = {}
    for save in saves:
        for rating, place in save.ratings:
            first, where = found.setdefault(rating.key, (rating, place))
            if first != rating:
                raise InputError(
                    f"{place} contradicts {where}; correct one, or keep only {save.annotator}'s "
                    "latest file"
                )
    filled = [save for save in saves if save.ratings]
    if any(len({rating.key for rating, _ in save.ratings}) < len(found) for save in filled):
        note(
            f"Several of {saves[0].annotator}'s files or saves are joined, so a rating counts "
            "even where only one of them has it",
            [save.path.name for save in filled],
        )
    return [rating for rating, _ in found.values()]


def _sheet_files(source: Path) -> list[Path]:
    if not source.is_dir():
        return [source]
    # Office programs leave lock files, such as ~$annotator-1.xlsx, beside an open sheet.
    files = [
        p for p in sorted(source.iterdir()) if p.is_file() and not p.name.startswith((".", "~"))
    ]
    sheets = []
    for path in files:
        suffix, named = path.suffix.lower(), _ANNOTATOR.search(path.stem)
        if suffix in _SUFFIXES and (named or suffix != ".txt"):
            sheets.append(path)
        elif named and suffix != ".html":
            raise InputError(f"cannot read {path}; save it as .csv or .xlsx")
    if not sheets:
        raise InputError(f"{source} has no sheets, such as annotator-1.csv")
    return sheets


def _item(row: Row) -> str:
    return row.text("item").strip().lower()


def _study_of(tables: Mapping[Path, Sequence[Row]], studies: Sequence[Study], store: Path) -> Study:
    by_id, found = {study.id: study for study in studies}, dict[str, Path]()
    for path, rows in tables.items():
        if not rows:
            raise InputError(f"{path} has no rows")
        names = {_item(row).partition("-")[0] for row in rows} & by_id.keys()
        if not names:
            raise InputError(
                f"{path} has no item of a study in {store}; pass the store that it was exported "
                "from with --store, or move the file away if it is no sheet"
            )
        found |= dict.fromkeys(sorted(names), path)
    if len(found) > 1:
        files = name_some([path.name for path in found.values()])
        raise InputError(f"{files} are of different studies; import them from separate folders")
    return by_id[next(iter(found))]


class _Reader:
    def __init__(self, study: Study) -> None:
        self._study = study
        self._shown = [name for name in header(study) if name.startswith("response")]

    def saves(self, path: Path, rows: Sequence[Row]) -> Iterator[Save]:
        """A file may hold several annotators' rows, and several saves of each."""
        if missing := [name for name in self._study.rubric.criteria if name not in rows[0].cells]:
            raise InputError(f"{path} has no column {name_some(missing)}; restore its header")
        rows = [row for row in rows if _item(row) != "item"]  # a repeated header
        for annotator, own in self._by_annotator(path, rows).items():
            by_stamp: dict[str, list[Row]] = {}
            for row in own:
                by_stamp.setdefault(stamp_of(row), []).append(row)
            for stamp, part in by_stamp.items():
                ratings = list(self._ratings(annotator, path, part))
                yield Save(annotator, path, stamp, set(map(_item, part)), ratings)

    def _by_annotator(self, path: Path, rows: Sequence[Row]) -> dict[str, list[Row]]:
        stated: dict[str, list[Row]] = {}
        for row in rows:
            stated.setdefault(self._stated(row), []).append(row)
        unsigned, named = stated.pop("", []), _ANNOTATOR.search(path.stem)
        if not stated or (named and len(stated) == 1):
            owner = self._sheet(named[1], path) if named else self._only_owner(path, rows)
            for other in stated.keys() & self._study.sheets.keys() - {owner}:
                raise InputError(
                    f"{path} is {owner}'s by its name, and {other}'s by its annotator column; "
                    "correct one of them"
                )
            return {owner: list(rows)}
        for row in filter(self._cells, unsigned):
            raise InputError(f"{path}, row {row.number}: the annotator is blank; fill in every row")
        return stated

    def _stated(self, row: Row) -> str:
        """A sheet's name or number, or else a person's own name."""
        if "annotator" in self._study.rubric.criteria:
            return ""
        name = person(row.optional("annotator") or "")
        numbered = _SHEET_NAME.fullmatch(name)
        return self._sheet(numbered[1], row.place) if numbered else name

    def _sheet(self, number: str, place: str | Path) -> str:
        if (annotator := f"annotator-{number}") not in self._study.sheets:
            count = len(self._study.sheets)
            raise InputError(f"{place}: there is no {annotator}; the study has only {count}")
        return annotator

    def _only_owner(self, path: Path, rows: Sequence[Row]) -> str:
        items = set(map(_item, rows)) & self._study.items.keys()
        owners = [name for name, given in self._study.sheets.items() if items <= set(given)]
        if len(owners) != 1:
            raise InputError(
                f"cannot tell whose sheet {path} is; put annotator-N back in its name, or add "
                "an annotator column"
            )
        return owners[0]

    def _cells(self, row: Row) -> dict[str, str]:
        """A blank cell is a missing rating, not a 0."""
        criteria = self._study.rubric.criteria
        return {name: cell for name in criteria if (cell := row.text(name, null="").strip())}

    def _ratings(
        self, annotator: str, path: Path, rows: Sequence[Row]
    ) -> Iterator[tuple[Rating, str]]:
        study = self._study
        given = set(study.sheets.get(annotator, study.items))
        for row in rows:
            if not (cells := self._cells(row)):
                continue
            place, item = f"{path}, row {row.number}" if row.number else row.place, _item(row)
            if item not in given:
                whose = f"one of {annotator}'s" if item in study.items else "an item of the study"
                raise InputError(f"{place}, column item: {item!r} is not {whose}")
            self._check_alignment(item, row, place)
            for name, cell in cells.items():
                where = f"{place}, column {name}"
                yield Rating(item, annotator, name, _value(study, name, cell, where)), where

    def _check_alignment(self, item: str, row: Row, place: str) -> None:
        """Sorting only some columns would put each rating on another system's response."""
        for column, response in zip(self._shown, self._study.shown(item), strict=True):
            cell = row.cells.get(column) or ""
            if cell == response.text:
                continue
            # A file in another encoding keeps only the ASCII letters of a response.
            found, own = _letters(cell), _letters(response.text)
            if found and found not in (own, _ascii(own)) and found in self._responses:
                raise InputError(
                    f"{place}, column {column}: this is another item's response, as happens when "
                    "only some columns are sorted; undo that sort"
                )

    @cached_property
    def _responses(self) -> set[str]:
        found = {_letters(each.text) for own in self._study.responses.values() for each in own}
        return found | set(map(_ascii, found))


def _letters(text: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", text).lower())


def _ascii(text: str) -> str:
    return text.encode("ascii", "ignore").decode()


def _value(study: Study, criterion: str, cell: str, place: str) -> float:
    if study.mode == "pairs":
        if cell.lower() not in _PREFERENCES:
            raise InputError(f"{place}: {cell[:40]!r} is not a, b or tie")
        return _PREFERENCES[cell.lower()]
    *others, last = scale = study.rubric.criteria[criterion].scale
    if (value := cell_number(cell)) not in scale:
        raise InputError(f"{place}: {cell[:40]!r} is not {', '.join(map(str, others))} or {last}")
    return value
