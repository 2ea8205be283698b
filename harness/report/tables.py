"""The score table as Markdown, LaTeX and CSV. Users' names stay text in each."""

import csv
import io
import re

from harness.report import wording
from harness.report.scores import Comparison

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
}


def markdown(comparison: Comparison) -> str:
    def escape(text: str) -> str:
        # An underscore inside a word is already literal.
        return re.sub(r"[\\`*<>&|~$]|(?<![^\W_])_|_(?![^\W_])|\](?=\()", r"\\\g<0>", text)

    header, *rows = ["| " + " | ".join(map(escape, row)) + " |" for row in _cells(comparison)]
    rule = "|:--|" + "--:|" * len(comparison.metrics)
    return "\n".join([escape(_caption(comparison)), "", header, rule, *rows, ""])


def latex(comparison: Comparison) -> str:
    def escape(text: str) -> str:
        return text.translate(str.maketrans(_LATEX))

    header, *rows = [" & ".join(map(escape, row)) + r" \\" for row in _cells(comparison)]
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        r"\begin{table*}",
        r"\centering",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        rf"\begin{{tabular}}{{l{'r' * len(comparison.metrics)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}}",
        rf"\caption{{{escape(_caption(comparison))}}}",
        r"\end{table*}",
    ]
    return "\n".join(lines) + "\n"


def spreadsheet(comparison: Comparison) -> str:
    """One row a score. The byte-order mark tells Excel that the file is UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    about = ["suite", "split", "partial", "system", "preset", "source", "examples"]
    writer.writerow([*about, "metric", "value", "low", "high", "sd", "signature"])
    for system in comparison.systems:
        # A spreadsheet would run a name that starts like a formula.
        name = re.sub(r"^(?=[=+\-@\s])", "'", system.name)
        where = [comparison.suite, comparison.split, comparison.partial, name, system.preset]
        for metric, each in system.scores.items():
            numbers = [each.value, each.low, each.high, each.sd]
            writer.writerow(
                [*where, system.source, system.examples, metric, *numbers, each.signature]
            )
    return "\ufeff" + text.getvalue()


def _cells(comparison: Comparison) -> list[list[str]]:
    rows = [
        [wording.tagged(each), *(wording.cell(each.scores.get(m)) for m in comparison.metrics)]
        for each in comparison.systems
    ]
    return [["system", *comparison.metrics], *rows]


def _caption(comparison: Comparison) -> str:
    return " ".join(
        [f"{wording.title(comparison)}: {wording.method(comparison)}", *comparison.notes]
    )
