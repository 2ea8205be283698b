"""Tables as CSV, for spreadsheets and programs."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

from harness.report.tables.document import Document, Text
from harness.report.tables.table import Table

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_INERT = re.compile(
    r"[=+\-@'#\s]|(?:true|false)$|(?=.*\d)(?:[\d\W]|[ap]m\b|e(?=[\d+-])|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)+$",
    re.IGNORECASE,
)


def spreadsheet(tables: Sequence[Table]) -> str:
    return str(csv_document(tables))


def csv_document(tables: Sequence[Table]) -> Document:
    names = list(dict.fromkeys(name for t in tables for record in t.records for name in record))
    document = Document(parts=[Text(csv_text([map(inert, names)]))])
    for table in tables:
        lines = [_lines([map(inert, map(record.get, names))]) for record in table.records]
        if table.record_rows:
            by_row = [""] * len(table.rows)
            for row, line in zip(table.record_rows, lines, strict=True):
                by_row[row] += line
            document.write_rows(by_row)
        elif len(lines) == len(table.rows):
            document.write_rows(lines)
        else:
            document.parts.append(Text("".join(lines)))
    return document


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """The byte-order mark tells Excel that the file is UTF-8."""
    return "\ufeff" + _lines(rows)


def _lines(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def inert(value: Any) -> Any:
    """An apostrophe keeps a text as it is. A plain whole number comes back the same without one."""
    altered = isinstance(value, str) and _NOT_INERT.match(value)
    return f"'{value}" if altered and not re.fullmatch("0|[1-9][0-9]{0,10}", value) else value
