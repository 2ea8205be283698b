"""A table, and its Markdown, LaTeX and CSV forms. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_NOT_INERT = re.compile(
    r"[=+\-@'#\s]|(?:true|false)$|(?=.*\d)(?:[\d\W]|[ap]m\b|e(?=[\d+-])|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)+$",
    re.IGNORECASE,
)

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "\n": " ",
}
_MOST_ROWS_IN_A_FLOAT = 40


@dataclass(frozen=True)
class Table:
    """`rows` are for reading. `records` are the same facts for a CSV, one number a cell.

    The first `names` columns say what a row is.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    records: Sequence[Mapping[str, Any]] = ()
    names: int = 1


def markdown_text(text: str) -> str:
    # An underscore inside a word is already literal.
    marks = r"[\\`*<>&|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=\()"
    return re.sub(marks, r"\\\g<0>", " ".join(text.splitlines()))


def markdown(tables: Sequence[Table]) -> str:
    lines = []
    for table in tables:
        cells = (map(markdown_text, row) for row in (table.header, *table.rows))
        header, *rows = [f"| {' | '.join(row)} |" for row in cells]
        rule = "|" + ":--|" * table.names + "--:|" * (len(table.header) - table.names)
        lines += [markdown_text(table.caption), "", header, rule, *rows, ""]
    return "\n".join(lines)


def latex(tables: Sequence[Table]) -> str:
    floats = [
        _latex_float(table, table.rows[start : start + _MOST_ROWS_IN_A_FLOAT], continued=start > 0)
        for table in tables
        for start in range(0, len(table.rows), _MOST_ROWS_IN_A_FLOAT)
    ]
    # LaTeX holds back only a few dozen floats.
    between = "\n\\clearpage\n" if len(floats) > 10 else "\n"
    return "% Needs \\usepackage{booktabs,graphicx}\n" + between.join(floats) + "\n"


def _latex_float(table: Table, body: Sequence[Sequence[str]], continued: bool) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    header, *rows = [" & ".join(map(escape, row)) + r" \\" for row in (table.header, *body)]
    alignment = "l" * table.names + "r" * (len(table.header) - table.names)
    lines = [
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{'Continued.' if continued else escape(table.caption)}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines)


def spreadsheet(tables: Sequence[Table]) -> str:
    records = [record for table in tables for record in table.records]
    names = list(dict.fromkeys(name for record in records for name in record))
    rows = [names, *(map(record.get, names) for record in records)]
    return csv_text(map(inert, row) for row in rows)


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """The byte-order mark tells Excel that the file is UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return "\ufeff" + text.getvalue()


FORMS: dict[str, Callable[[Sequence[Table]], str]] = {
    ".md": markdown,
    ".csv": spreadsheet,
    ".tex": latex,
}


def inert(value: Any) -> Any:
    """An apostrophe keeps a text as it is. A plain whole number comes back the same without one."""
    altered = isinstance(value, str) and _NOT_INERT.match(value)
    return f"'{value}" if altered and not re.fullmatch("0|[1-9][0-9]{0,10}", value) else value
