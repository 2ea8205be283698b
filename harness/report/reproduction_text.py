"""A reproduced table as text, one block for each of our measures of each printed column."""

from collections.abc import Iterator, Sequence

from harness.analysis.ranking import starred
from harness.analysis.reproduction import Cell, Reproduction
from harness.report import wording
from harness.report.terminal import columns, paragraph


def render(reproduction: Reproduction) -> str:
    return "\n\n".join(_parts(reproduction))


def _parts(reproduction: Reproduction) -> Iterator[str]:
    yield f"{reproduction.table}: {reproduction.title}"
    yield paragraph(f"{reproduction.citation}. {reproduction.protocol}")
    if run := reproduction.comparison:
        yield f"Ours are of {wording.title(run)}."
    leaders = starred(run) if run else {}
    reasons = list(dict.fromkeys(reason for cell in reproduction.cells for reason in cell.differs))
    blocks: dict[tuple[str, str], list[Cell]] = {}
    for cell in reproduction.cells:
        blocks.setdefault((cell.column, cell.metric), []).append(cell)
    for (column, metric), cells in blocks.items():
        parts = list(dict.fromkeys(part for cell in cells for part in cell.parts))
        rows = [_line(cell, parts, reasons, cell.name in leaders.get(metric, ())) for cell in cells]
        header = ["", "published", "ours", "difference", *parts]
        yield f"{column}, beside our {metric}\n{columns(header, rows)}"
    if any(leaders.get(metric) for _, metric in blocks):
        yield wording.STAR_NOTE
    if reasons:
        lines = (paragraph(f"({number}) {reason}") for number, reason in enumerate(reasons, 1))
        yield "\n".join(["Not compared, because:", *lines])
    if any(cell.source == wording.RECONSTRUCTION for cell in reproduction.cells):
        yield wording.RECONSTRUCTION_NOTE
    yield from map(paragraph, reproduction.notes)


def _line(cell: Cell, parts: Sequence[str], reasons: list[str], leads: bool) -> list[str]:
    whole = isinstance(cell.published, int)
    difference = "" if cell.difference is None else f"{cell.difference:+z.{0 if whole else 2}f}"
    if cell.differs:
        difference = f"see ({','.join(str(reasons.index(each) + 1) for each in cell.differs)})"
    ours = f"{cell.ours.value:,.0f}" if cell.ours and whole else wording.cell(cell.ours)
    return [
        wording.marked(cell.name, cell.source),
        "" if cell.published is None else f"{cell.published:,.{0 if whole else 2}f}",
        f"*{ours}" if leads else ours,
        difference,
        *(wording.cell(cell.parts.get(part)) for part in parts),
    ]
