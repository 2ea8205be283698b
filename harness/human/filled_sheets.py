"""Reading filled sheets back, as spreadsheets save them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, name_some
from harness.human.rating_file import cell_number
from harness.human.ratings import Rating
from harness.human.study import Study, header
from harness.userfiles.row import Row
from harness.userfiles.tables import read_table
from harness.userfiles.workbooks import WORKBOOKS

_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
_ANNOTATOR = re.compile(r"annotator[\W_]*0*(\d+)", re.IGNORECASE)
_PREFERENCES = {"a": 1.0, "b": 0.0, "tie": 0.5, "t": 0.5, "=": 0.5, "same": 0.5, "equal": 0.5}


@dataclass(frozen=True)
class Filled:
    """`read` are the annotators who had a sheet. `blank` names the sheets that had no rating."""

    study: Study
    ratings: list[Rating]
    read: set[str]
    blank: list[str]


def read_sheets(source: Path, studies: Sequence[Study], store: Path) -> Filled:
    """`source` is a folder or one sheet. Any mistake stops it all, so nothing is half imported."""
    tables = {path: read_table(path, "item", ragged=True) for path in _sheet_files(source)}
    study = _study_of(tables, studies, store)
    found: dict[tuple[str, str, str], tuple[Rating, str]] = {}
    read, blank = set(), []
    for path, rows in tables.items():
        annotator = _annotator(study, path, rows)
        ratings = list(_ratings(study, annotator, path, rows))
        for rating, place in ratings:
            key = rating.id, annotator, rating.criterion
            first, where = found.setdefault(key, (rating, place))
            if first != rating:
                raise InputError(f"{place} contradicts {where}; keep only {annotator}'s latest")
        read.add(annotator)
        if not ratings:
            blank.append(path.name)
    if not found:
        raise InputError(f"{source} has no ratings; fill in {', '.join(study.rubric.criteria)}")
    return Filled(study, [rating for rating, _ in found.values()], read, blank)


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


def _annotator(study: Study, path: Path, rows: Sequence[Row]) -> str:
    """By the file's name, or else by its items, if only one annotator was given them."""
    if named := _ANNOTATOR.search(path.stem):
        if (annotator := f"annotator-{named[1]}") not in study.sheets:
            raise InputError(f"{path}: the study has only {len(study.sheets)} annotators")
        return annotator
    items = set(map(_item, rows)) & study.items.keys()
    owners = [annotator for annotator, given in study.sheets.items() if items <= set(given)]
    if len(owners) != 1:
        raise InputError(f"cannot tell whose sheet {path} is; put annotator-N back in its name")
    return owners[0]


def _ratings(
    study: Study, annotator: str, path: Path, rows: Sequence[Row]
) -> Iterator[tuple[Rating, str]]:
    """Each with its place. A blank cell is a missing rating, not a 0."""
    given, criteria = set(study.sheets[annotator]), study.rubric.criteria
    if missing := [name for name in criteria if name not in rows[0].cells]:
        raise InputError(f"{path} has no column {name_some(missing)}; restore its header")
    known = {_letters(each.text) for own in study.responses.values() for each in own}
    for row in rows:
        place, item = f"{path}, row {row.number}", _item(row)
        cells = {name: cell for name in criteria if (cell := row.text(name).strip())}
        if not cells or item == "item":  # a repeated header
            continue
        if item not in given:
            what = (
                f"not one of {annotator}'s" if item in study.items else "not an item of the study"
            )
            raise InputError(f"{place}, column item: {item!r} is {what}")
        _check_alignment(study, item, row, place, known)
        for name, cell in cells.items():
            where = f"{place}, column {name}"
            yield Rating(item, annotator, name, _value(study, name, cell, where)), where


def _check_alignment(study: Study, item: str, row: Row, place: str, known: set[str]) -> None:
    """Sorting only some columns would put each rating on another system's response."""
    columns = [name for name in header(study) if name.startswith("response")]
    for column, response in zip(columns, study.shown(item), strict=False):
        found = _letters(row.cells.get(column, ""))
        if found and found != _letters(response.text) and found in known:
            raise InputError(
                f"{place}, column {column}: this is another item's response, as happens when "
                "only some columns are sorted; undo that sort"
            )


def _letters(text: str) -> str:
    """What is left of a text in any encoding."""
    return re.sub("[^a-z0-9]", "", text.lower())


def _value(study: Study, criterion: str, cell: str, place: str) -> float:
    if study.mode == "pairs":
        if cell.lower() not in _PREFERENCES:
            raise InputError(f"{place}: {cell[:40]!r} is not a, b or tie")
        return _PREFERENCES[cell.lower()]
    *others, last = scale = study.rubric.criteria[criterion].scale
    if (value := cell_number(cell)) not in scale:
        raise InputError(f"{place}: {cell[:40]!r} is not {', '.join(map(str, others))} or {last}")
    return value
