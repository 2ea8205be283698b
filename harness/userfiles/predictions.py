"""Files of predictions and references, and logs, as rows by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.errors import InputError, name_some
from harness.notes import collected_notes, note
from harness.text import normalize
from harness.userfiles import dialdoc, logs, mtrag
from harness.userfiles.fields import is_blank
from harness.userfiles.lists import listed_texts, looks_like_list
from harness.userfiles.logs import Exchange
from harness.userfiles.row import Formatted, Row
from harness.userfiles.tables import read_table

_REFERENCE = re.compile(r"reference(?:s|[ _-]?[0-9]+)?")
_READ = ("id", "conversation", "document", "grounding", "gold_grounding", "passages")
# What `harness data export` also writes, for a system to read.
_EXPORTED = ("document_id", "history", "responder", "gold_document", "gold_passages", "gold_ids")


def read_by_id(path: Path) -> dict[str, Row]:
    return _by_id(path, read_table(path, "id"), has_ids=True)


def _by_id(
    path: Path, found: Sequence[Row], has_ids: bool, names: Sequence[str] = ()
) -> dict[str, Row]:
    if not found:
        raise InputError(f"{path} has no rows")
    rows: dict[str, Row] = {}
    for number, row in enumerate(found):
        name = row.name("id") if has_ids else names[number] if names else str(number + 1)
        if name in rows:
            raise InputError(f"{row.place} repeats the id {name!r} of {rows[name].place}")
        rows[name] = row
    return rows


@dataclass(frozen=True)
class PredictionFile:
    """A file's rows by id. Those without are named after their questions, or numbered from 1.

    `notes` say what was guessed or left out in reading it. Only a log has `exchanges`.
    """

    path: Path
    rows: dict[str, Row]
    has_ids: bool
    columns: frozenset[str]
    notes: tuple[str, ...] = ()
    exchanges: dict[str, Exchange] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, column: str) -> "PredictionFile":
        exchanges: list[Exchange] = []
        with collected_notes() as notes:
            found = read_table(path, column, also=logs.HEADERS)
            if dialdoc.is_task_file(found):
                found = dialdoc.in_our_columns(path, found, column)
            elif mtrag.is_task_file(found):
                found = mtrag.in_our_columns(path, found)
            else:
                found = logs.in_our_columns(found, column)
            columns = frozenset(name for row in found for name in row.cells)
            _note_unread(path, found, columns)
            if logs.is_log(columns):
                logged = logs.read_log(path, found, column)
                found, exchanges = [row for row, _ in logged], [each for _, each in logged]
                columns = frozenset(name for row in found for name in row.cells)
            if held := sorted(filter(_REFERENCE.fullmatch, columns)):
                found = [_gathered(path, row, held) for row in found]
                columns |= {"reference"}
        has_ids, names = "id" in columns, []
        if not has_ids and exchanges and exchanges[0].turns:
            names = logs.names_by_question(exchanges, list(map(given_references, found)))
        rows = _by_id(path, found, has_ids, names)
        by_name = dict(zip(rows, exchanges, strict=False))
        return cls(path, rows, has_ids, columns, tuple(notes), by_name)

    @property
    def asks(self) -> bool:
        """Whether its rows have questions. Either all do, or none."""
        return any(each.turns for each in self.exchanges.values())

    def has(self, column: str) -> bool:
        return column in self.columns or f"{column}s" in self.columns

    @property
    def has_evidence(self) -> bool:
        return "grounding" in self.columns or "passages" in self.columns

    @property
    def responds(self) -> bool:
        """A file of groundings, rankings or contexts alone has no responses."""
        retrieves = self.has_evidence or bool(self.columns & {"contexts", "context_ids"})
        return self.has("prediction") or not retrieves

    def references(self) -> dict[str, tuple[str, ...]]:
        return {name: _references(row) for name, row in self.rows.items()}

    def with_references_of(self, other: "PredictionFile") -> "PredictionFile":
        """A further file of references may leave some of them blank."""
        if self.rows.keys() != other.rows.keys():
            lone = name_some(sorted(self.rows.keys() ^ other.rows.keys()))
            raise InputError(f"only one of {self.path} and {other.path} has the rows {lone}")
        if self.has_ids != other.has_ids and list(self.rows) != list(other.rows):
            raise InputError(f"only one of {self.path} and {other.path} has ids; give both theirs")
        both = {n: [*_references(row), *_references(other.rows[n])] for n, row in self.rows.items()}
        rows = {
            n: replace(row, cells=row.cells | {"reference": both[n]})
            for n, row in self.rows.items()
        }
        return replace(self, rows=rows, notes=self.notes + other.notes)


def _note_unread(path: Path, rows: Sequence[Row], columns: frozenset[str]) -> None:
    response = "prediction" if "prediction" in columns else "predictions"
    known = {response, *_READ, *_EXPORTED, *(["labels"] if "history" in columns else [])}
    if logs.is_log(columns):
        known |= {*logs.COLUMNS, *(name for name in columns if name.startswith("labels."))}
        if "latency" in columns:
            note("A latency needs its unit: name the column seconds or latency_ms in", [path.name])
    if unread := sorted(n for n in columns if n not in known and not _REFERENCE.fullmatch(n)):
        note("These columns are not read", [f"{name} in {path.name}" for name in unread])
    texts = [name for name in columns if name == response or _REFERENCE.fullmatch(name)]
    if any(isinstance(row.cells.get(name), Formatted) for row in rows for name in texts):
        note(
            "Some texts are numbers or truth values to the spreadsheet, and were read without "
            "their format, as 0.5 for 50%. Format the cells as text in",
            [path.name],
        )
    said = [cell for row in rows if isinstance(cell := row.cells.get(response), str)]
    if any("\x1b" in cell or "\0" in cell for cell in said):
        note("Colour codes or NULs were scored as part of the predictions in", [path.name])
    if said and all(map(looks_like_list, said)):
        note("The predictions look like lists, and were scored as they are written in", [path.name])


def _gathered(path: Path, row: Row, columns: Sequence[str]) -> Row:
    """reference, references, reference_1 and so on are one list."""
    if not (held := [name for name in columns if name in row.cells]):
        return row
    texts = []
    for name in held:
        cell = row.cells[name]
        if isinstance(cell, list):
            texts += cell
        elif not (isinstance(cell, str) and looks_like_list(cell)):
            texts.append("" if is_blank(cell) else cell)
        elif row.from_json:
            note("Lists within JSON strings were each read as one reference in", [path.name])
            texts.append(cell)
        else:
            note("Cells in brackets were read as lists of references in", [path.name])
            texts += listed_texts(row.text(name), row.place)
    return Row(row.place, row.cells | {"reference": texts}, row.number, row.from_json)


def given_references(row: Row) -> list[str]:
    """With other references to score against, a row's own need not be there, or be text."""
    cells = row.cells.get("reference", ())
    return [text for cell in cells if isinstance(cell, str) and (text := normalize(cell))]


def _references(row: Row) -> tuple[str, ...]:
    texts = row.texts("reference") if "reference" in row.cells else ()
    return tuple(filter(None, map(normalize, texts)))
