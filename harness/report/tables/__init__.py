"""A table, and its Markdown, LaTeX and CSV forms. Users' text stays text in each."""

from collections.abc import Callable, Sequence
from typing import Any

from harness.report.tables.document import Document
from harness.report.tables.latex import latex, latex_document
from harness.report.tables.markdown_form import markdown, markdown_document, markdown_text
from harness.report.tables.spreadsheet import csv_document, csv_text, inert, spreadsheet
from harness.report.tables.table import Mark, Number, Table

__all__ = [
    "FORMS",
    "Mark",
    "Number",
    "Table",
    "csv_text",
    "inert",
    "markdown",
    "markdown_text",
    "reorderable",
]

FORMS: dict[str, Callable[[Sequence[Table]], str]] = {
    ".md": markdown,
    ".csv": spreadsheet,
    ".tex": latex,
}
_DOCUMENTS: dict[str, Callable[[Sequence[Table]], Document]] = {
    ".md": markdown_document,
    ".csv": csv_document,
    ".tex": latex_document,
}


def reorderable(suffix: str, table: Table) -> dict[str, Any]:
    """The file as JSON, for a page that puts the rows in another order. See `Document`."""
    return _DOCUMENTS[suffix]([table]).to_dict()
