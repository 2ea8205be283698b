"""The fields that a log's rows and a dialogue's messages share, in JSON or in a table's cells."""

import ast
import json
import math
import re
import unicodedata
import warnings
from typing import Any

from harness.errors import InputError
from harness.records import Chunk, Labels
from harness.userfiles.lists import listed_texts, looks_like_list
from harness.userfiles.row import Row

MOST_CONTEXTS = 1000
SECONDS_IN = {"seconds": 1.0, "latency_s": 1.0, "latency_seconds": 1.0, "latency_ms": 0.001}
TOKENS = (("prompt_tokens", "completion_tokens"), ("input_tokens", "output_tokens"))

_CHUNK_IDS = ("id", "_id", "chunk_id", "doc_id", "document_id")
_CHUNK_TEXTS = ("text", "content", "page_content")
_OPENS_OBJECTS = re.compile(r"""\s*(?:\[\s*)?\{\s*["'}]""")
_NUMBERS = re.compile(r"\s*\[[0-9,\s]+\]\s*")
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "no", "n", "0", "0.0"), False),
}


def is_blank(value: Any) -> bool:
    """pandas writes a missing value to JSON as NaN."""
    if isinstance(value, float):
        return math.isnan(value)
    return value is None or (isinstance(value, str) and not value.strip())


def nested(row: Row, column: str) -> Any:
    """The cell, or the list or object that is written in it as JSON or as Python prints it."""
    cell = row.cells.get(column)
    if not isinstance(cell, str):
        return cell
    if _OPENS_OBJECTS.match(cell):
        return _objects(cell.strip(), f"{row.place}, {column}")
    if looks_like_list(cell):
        return listed_texts(cell, row.place)
    if re.match(r"""\s*\[["']""", cell) and cell.count("[") > cell.count("]"):
        raise InputError(f"{row.place}: the list of {column} is cut short, as a spreadsheet may do")
    if re.fullmatch(r"\s*\[[‘’].*’\]\s*", cell, re.DOTALL):
        raise InputError(f"{row.place}: the list of {column} has curly quotes; use straight ones")
    return cell


def _objects(cell: str, place: str) -> Any:
    try:
        try:
            value = json.loads(cell, strict=False)
        except ValueError:
            with warnings.catch_warnings(action="ignore"):
                value = ast.literal_eval(cell)
        # As in any JSON that is read here, numbers are text and names are lower-case.
        return json.loads(
            json.dumps(value),
            object_hook=lambda found: {name.strip().lower(): found[name] for name in found},
            parse_int=str,
            parse_float=str,
        )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise InputError(f"{place}: {cell[:40]!r} is not valid JSON") from error


def flag(row: Row, column: str) -> bool | None:
    value = row.cells.get(column)
    if value is None or isinstance(value, bool):
        return value
    if is_blank(value):
        return None
    if (truth := _TRUTH.get(str(value).strip().lower())) is None:
        raise InputError(f"{row.place}: {column} is {str(value)[:40]!r}, not true or false")
    return truth


def names(row: Row, column: str) -> list[str]:
    """One id or several."""
    if is_blank(value := nested(row, column)):
        return []
    if isinstance(value, str) and _NUMBERS.fullmatch(value):
        value = re.findall("[0-9]+", value)
    listed = value if isinstance(value, list) else [value]
    return [Row(row.place, {column: each}).name(column) for each in listed]


def labels(row: Row) -> Labels:
    """An object or, as in a table, the columns `labels.NAME`."""
    given = nested(row, "labels")
    if is_blank(given) or not given:
        given = {}
    if not isinstance(given, dict):
        raise InputError(f'{row.place}: labels are an object, such as {{"team": "sales"}}')
    given = given | {n[7:]: v for n, v in row.cells.items() if n.startswith("labels.")}
    if not given:
        return ()
    cells = {name: str(v).lower() if isinstance(v, bool) else v for name, v in given.items()}
    found = Row(row.place, {name: value for name, value in cells.items() if not is_blank(value)})
    return tuple((name, found.name(name)) for name in sorted(found.cells))


def seconds(row: Row) -> float | None:
    for column, unit in SECONDS_IN.items():
        if column in row.cells and not is_blank(row.cells[column]):
            if (text := str(row.cells[column]).strip()).lower() == "nan":
                return None
            if not re.fullmatch(r"[0-9]{1,12}(?:\.[0-9]*)?(?:[eE][+-]?[0-9]{1,2})?", text):
                raise InputError(f"{row.place}: {column} is {text[:40]!r}, not a number like 1.5")
            return float(text) * unit
    return None


def tokens(row: Row) -> tuple[int, int] | None:
    """Those read and written, in the row itself or in its `usage`."""
    if row.cells.keys().isdisjoint(("usage", *TOKENS[0], *TOKENS[1])):
        return None
    usage = nested(row, "usage")
    for cells in (usage if isinstance(usage, dict) else {}, row.cells):
        for pair in TOKENS:
            counts = [str(cells[name]).strip() for name in pair if not is_blank(cells.get(name))]
            if len(counts) < len(pair):
                continue
            if not all(re.fullmatch(r"[0-9]{1,12}(?:\.0)?", each) for each in counts):
                raise InputError(f"{row.place}: {' and '.join(pair)} must be whole numbers")
            return int(float(counts[0])), int(float(counts[1]))
    return None


def contexts(row: Row) -> tuple[Chunk, ...] | None:
    """Their `context_ids` may be a list apart, as in RAGAS. With ids alone, the texts are empty."""
    given, ids = nested(row, "contexts"), names(row, "context_ids")
    if is_blank(given):
        return tuple(Chunk("", name) for name in ids) or None
    listed = given if isinstance(given, list) else [given]
    if len(listed) > MOST_CONTEXTS:
        raise InputError(f"{row.place} is over the limit of {MOST_CONTEXTS:,} contexts")
    found = [_chunk(f"{row.place}, context {n}", each) for n, each in enumerate(listed, 1)]
    if not ids:
        return tuple(found)
    if len(ids) != len(found):
        raise InputError(f"{row.place} has {len(found)} contexts and {len(ids)} ids of contexts")
    return tuple(Chunk(each.text, name) for each, name in zip(found, ids, strict=True))


def _chunk(place: str, value: Any) -> Chunk:
    if isinstance(value, str):
        return chunk_of(Row(place, {"text": value}).text("text"))
    row = Row(place, value if isinstance(value, dict) else {"text": value})
    name = row.optional(*_CHUNK_IDS)
    if name and not row.cells.keys() - {*_CHUNK_IDS, "score", "rank"}:
        return Chunk("", name)
    return chunk_of(row.text(row.first_of(*_CHUNK_TEXTS)), name)


def chunk_of(text: str, name: str | None = None) -> Chunk:
    """Its line breaks stay, since they end the items of lists and the rows of tables."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    return Chunk(unicodedata.normalize("NFC", lines).strip(), name)
