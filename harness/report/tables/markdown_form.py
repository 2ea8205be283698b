"""Tables as Markdown."""

import re
from collections.abc import Iterable, Sequence

from harness.report.tables.document import Document
from harness.report.tables.table import Number, Table

# An underscore inside a word is already literal.
_MARKUP = re.compile(r"[\\`*<>&|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=\()")
_EMPHASIS = {"best": "**", "tied": "*"}


def markdown_text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(text.splitlines()))


def markdown(tables: Sequence[Table]) -> str:
    return str(markdown_document(tables))


def markdown_document(tables: Sequence[Table]) -> Document:
    document = Document()
    for place, table in enumerate(tables):
        if place:
            document.write("")
        rule = "|" + ":--|" * table.names + "--:|" * (len(table.header) - table.names)
        document.write(markdown_text(table.full_caption("Italics")), "", _row(table.header), rule)
        document.write_rows([f"{_row(row)}\n" for row in table.rows])
        for note in table.notes:
            document.write("", markdown_text(note))
    return document


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(map(_cell, cells))} |"


def _cell(cell: str) -> str:
    if not (isinstance(cell, Number) and cell.mark):
        return markdown_text(cell)
    emphasis = _EMPHASIS[cell.mark]
    return emphasis + cell.value + emphasis + markdown_text(cell.removeprefix(cell.value))
