"""Rows from JSON Lines, JSON, CSV, TSV, a spreadsheet or plain text. A cell always stays text."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from harness.errors import InputError, name_some
from harness.userfiles.row import Row
from harness.userfiles.text import MAX_FILE_BYTES, read_text
from harness.userfiles.workbooks import WORKBOOKS, read_tabs

MOST_NESTING = 32
_DELIMITERS = ",\t;|"
_MOST_LINES_ABOVE_HEADER = 50


def read_table(
    path: Path, column: str, ragged: bool = False, also: Iterable[str] = ()
) -> list[Row]:
    """`column`, or one of the names `also`, marks the header. A .txt file's lines are its cells.

    With `ragged`, a row may lack its last cells, as when Excel leaves out empty ones.
    """
    suffix = path.suffix.lower()
    names = {column, f"{column}s", f"{column}_1", f"{column} 1", f"{column}1", *also}
    if suffix in WORKBOOKS:
        return _workbook_rows(path, column, names)
    if not (text := read_text(path)).strip():
        raise InputError(f"{path} is empty")
    # Spreadsheets save tab-separated tables as .txt too.
    first_cells = text.partition("\n")[0].strip().lower().replace('"', "").split("\t")
    if suffix == ".txt" and not (
        ragged or (len(first_cells) > 1 and names.intersection(first_cells))
    ):
        lines = enumerate(_lines(text.removesuffix("\n").removesuffix("\r")), 1)
        return [Row(f"{path}, line {number}", {column: line}) for number, line in lines]
    if suffix in (".json", ".jsonl", ".ndjson") or text.lstrip()[0] in "[{":
        return json_rows(path, text, column)
    return list(_delimited_rows(path, text, column, names, ragged))


def json_rows(path: Path, text: str, column: str) -> list[Row]:
    return [_json_row(place, value, column) for place, value in _json_values(path, text)]


def _lines(text: str) -> list[str]:
    # Not splitlines(), which would also break a response at U+2028 or a form feed.
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _json_values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """Each value of a stream of them, so JSON Lines and a whole list, indented or not, all read."""

    def unrepeated(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        cells = {key.strip().lower(): value for key, value in pairs}
        if len(cells) < len(pairs):
            raise InputError(f"{path}, line {line}: an object has the same key twice")
        return cells

    decoder = json.JSONDecoder(object_pairs_hook=unrepeated, parse_int=str, parse_float=str)
    skip_space = json.decoder.WHITESPACE.match  # type: ignore[attr-defined]
    line, counted, end = 1, 0, 0
    while (start := skip_space(text, end).end()) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}, line {error.lineno}: not valid JSON ({error.msg})"
            ) from error
        except RecursionError as error:
            raise _too_deep(path, line) from error
        brackets = text.count("[", start, end) + text.count("{", start, end)
        if brackets > MOST_NESTING and _is_too_deep(value):
            raise _too_deep(path, line)
        if isinstance(value, list):
            yield from ((f"{path}, item {number}", each) for number, each in enumerate(value, 1))
        else:
            yield f"{path}, line {line}", value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [each for own in inside for each in own if isinstance(each, dict | list)]
    return bool(level)


def _too_deep(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: the JSON is nested too deeply, over {MOST_NESTING} levels"
    )


def _json_row(place: str, value: Any, column: str) -> Row:
    if isinstance(value, str) and ", item " in place and column in ("prediction", "reference"):
        return Row(place, {column: value}, from_json=True)
    if not isinstance(value, dict):
        raise InputError(f'{place}: expected an object such as {{"id": "...", "{column}": "..."}}')
    return Row(place, value, from_json=True)


def _delimited_rows(
    path: Path, text: str, column: str, names: set[str], ragged: bool
) -> Iterator[Row]:
    csv.field_size_limit(MAX_FILE_BYTES)
    stream = io.StringIO(text, newline="")
    above, delimiter, header = _find_header(path, stream, column, names)
    body = stream.read()
    for number, (line, cells) in enumerate(_records(path, body, delimiter, above), above + 1):
        if not "".join(cells).strip():
            continue
        place = f"{path}, line {line}"
        if "".join(cells[len(header) :]).strip() or (any(header[len(cells) :]) and not ragged):
            raise InputError(
                f"{place} has {len(cells)} cells and the header has {len(header)}; "
                f"put quotes around any text that holds {delimiter!r} or a line break"
            )
        yield Row(place, _named(header, cells), number)


def _named(header: list[str], cells: list[str]) -> dict[str, str]:
    return {name: cell for name, cell in zip_longest(header, cells, fillvalue="") if name}


def _as_header(place: str, cells: list[str], names: set[str]) -> list[str] | None:
    header = [cell.strip().lower() for cell in cells]
    named = [name for name in header if name]
    # One cell is a title, except in a list of ids or questions.
    if (len(named) < 2 and named not in (["id"], ["question"])) or not names.intersection(header):
        return None
    if len(set(named)) < len(named):
        raise InputError(f"{place}: two columns have the same name")
    return header


def _workbook_rows(path: Path, column: str, names: set[str]) -> list[Row]:
    tables = {}
    for tab, rows in read_tabs(path).items():
        for above, cells in enumerate(rows[:_MOST_LINES_ABOVE_HEADER], 1):
            if header := _as_header(f"{path}, row {above}", cells, names):
                tables[tab] = [
                    Row(f"{path}, row {number}", _named(header, cells), number)
                    for number, cells in enumerate(rows[above:], above + 1)
                    if "".join(cells).strip()
                ]
                break
    if len(tables) > 1:
        raise InputError(f"{path} has such a table in the tabs {name_some(list(tables))}; keep one")
    if not tables:
        raise _no_header(path, column)
    return tables.popitem()[1]


def _no_header(path: Path, column: str) -> InputError:
    beside = "" if column in ("id", "item", "question") else "an id and "
    return InputError(f"{path} has no header row with {beside}a column named {column}")


def _find_header(
    path: Path, stream: io.StringIO, column: str, names: set[str]
) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names. A title or empty rows may come before it."""
    for number, line in enumerate(islice(stream, _MOST_LINES_ABOVE_HEADER), 1):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            if header := _as_header(f"{path}, line {number}", cells, names):
                return number, delimiter, header
    raise _no_header(path, column)


def _records(path: Path, body: str, delimiter: str, above: int) -> list[tuple[int, list[str]]]:
    """Tab-separated files often use no quoting, and then a quotation mark is only text."""
    stream = io.StringIO(body, newline="")
    reader = csv.reader(stream, delimiter=delimiter, strict=True, skipinitialspace=True)
    records, line = [], above + 1
    try:
        for cells in reader:
            if delimiter == "\t" and any("\t" in cell and "\n" in cell for cell in cells):
                raise csv.Error("a quotation runs over several rows")
            records.append((line, cells))
            line = above + reader.line_num + 1
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(f"{path}, line {line}: unbalanced quotes ({error})") from error
        return list(enumerate((each.split("\t") for each in _lines(body)), above + 1))
    return records
