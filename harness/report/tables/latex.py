"""Tables as LaTeX floats that need `booktabs` alone, and are never scaled."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, zip_longest

from harness.report.page_size import TEXT_WIDTH
from harness.report.tables.document import Document, Rows, Text
from harness.report.tables.latex_text import (
    OTHER_SCRIPT,
    OTHER_SCRIPT_DEFINITION,
    paragraph,
)
from harness.report.tables.layout import Layout, Panel, Piece, layout_of, leading
from harness.report.tables.table import Table

# LaTeX holds back only a few dozen floats, and then stops.
_MOST_WAITING_FLOATS = 10


def latex(tables: Sequence[Table]) -> str:
    return str(latex_document(tables))


def latex_document(tables: Sequence[Table]) -> Document:
    document = Document()
    document.write(r"% Needs \usepackage{booktabs}")
    floats = 0
    for table, label in zip(tables, _labels(tables), strict=True):
        document.write(*(f"% {' '.join(note.split())}" for note in table.notes))
        caption = table.full_caption("Underlined")
        layout = layout_of(table, caption)
        blocks = [document.add_block(list(_rows(panel))) for panel in layout.panels]
        ending = [rf"\caption{{{paragraph(caption)}}}", rf"\label{{{label}}}"]
        name = "table*" if layout.width >= TEXT_WIDTH else "table"
        for pieces in layout.floats(table, caption):
            if floats and floats % _MOST_WAITING_FLOATS == 0:
                document.write(r"\clearpage")
            floats += 1
            document.write(rf"\begin{{{name}}}", r"\centering")
            _write_tabulars(document, table, layout, pieces, blocks)
            document.write(*ending, rf"\end{{{name}}}")
            ending = [rf"\caption{{Continued from Table~\ref{{{label}}}.}}"]
    if OTHER_SCRIPT + "{" in str(document):
        document.parts.insert(1, Text(f"{OTHER_SCRIPT_DEFINITION}\n"))
    return document


def _labels(tables: Sequence[Table]) -> Iterator[str]:
    """A label such as `table:main` is whole. The second table with the same one gets a number."""
    seen: Counter[str] = Counter()
    for table in tables:
        label = re.sub(r"[^A-Za-z0-9:._]+", "-", table.label).strip("-") or "results"
        label = label if re.match("[A-Za-z]+:", label) else f"tab:{label}"
        seen[label] += 1
        yield label if seen[label] == 1 else f"{label}-{seen[label]}"


def _write_tabulars(
    document: Document, table: Table, layout: Layout, pieces: Sequence[Piece], blocks: Sequence[int]
) -> None:
    document.write(
        rf"{{\fontsize{{{layout.size}}}{{{leading(layout.size)}}}\selectfont",
        rf"\setlength{{\tabcolsep}}{{{layout.gap / 2:g}pt}}",
    )
    # The panels of a split table are stretched to one width.
    stretched = len(layout.panels) > 1
    width = max(each.width(layout.size, layout.gap) for each in layout.panels)
    name = "tabular*" if stretched else "tabular"
    opening = rf"{{{width:.1f}pt}}{{@{{\extracolsep{{\fill}}}}" if stretched else "{@{}"
    for place, piece in enumerate(pieces):
        panel = layout.panels[piece.panel]
        if place:
            document.write(r"\par\medskip")
        alignment = "".join("l" if each.of_names else "r" for each in panel.columns)
        document.write(
            rf"\begin{{{name}}}{opening}{alignment}@{{}}}}",
            r"\toprule",
            *_header(panel),
            r"\midrule",
        )
        for start, stop in pairwise([piece.start, *_rules(table, panel, piece), piece.stop]):
            if start > piece.start:
                document.parts.append(Text("\\midrule\n", unsorted=True))
            document.parts.append(Rows(blocks[piece.panel], start, stop))
        document.write(r"\bottomrule", rf"\end{{{name}}}")
    document.write(r"\par}")


def _rules(table: Table, panel: Panel, piece: Piece) -> Iterator[int]:
    """Those that have rows of this piece on both sides."""
    lines, last = panel.row_lines, piece.start
    for rule in table.rules:
        if last < rule < piece.stop and any(lines[last:rule]) and any(lines[rule : piece.stop]):
            yield (last := rule)


def _header(panel: Panel) -> list[str]:
    """The titles end on the same line."""
    last = panel.columns[-1]
    upwards = (each.title_source(each is last)[::-1] for each in panel.columns)
    return list(map(_line, zip_longest(*upwards, fillvalue="")))[::-1]


def _rows(panel: Panel) -> Iterator[str]:
    gap = f"[{panel.row_gap:g}pt]" if panel.row_gap else ""
    for place, count in enumerate(panel.row_lines):
        cells = (map(each.source, each.lines[place]) for each in panel.columns)
        yield "\n".join(map(_line, zip_longest(*cells, fillvalue=""))) + f"{gap}\n" if count else ""


def _line(cells: Iterable[str]) -> str:
    text = " & ".join(cells).strip()
    # The command before it would take these for its own option.
    return ("{}" if text.startswith(("[", "*")) else "") + text + r" \\"
