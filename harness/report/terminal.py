"""A comparison as plain-text tables that fit the terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from harness.analysis.comparison import Comparison, Score
from harness.analysis.ranking import starred
from harness.report import wording
from harness.report.answer import leads
from harness.report.tables import Table
from harness.report.wording import about_outputs

_GAP = "  "


def columns(header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> str:
    """A table whose first `names` columns name its rows. One that is too wide continues below."""
    table, room = [header, *rows], shutil.get_terminal_size((110, 24)).columns
    widths = [max(len(row[place]) for row in table) for place in range(len(header))]
    blocks = [list(range(names))]
    for place in range(names, len(header)):
        needed = sum(widths[each] + len(_GAP) for each in blocks[-1]) + widths[place]
        if needed > room and len(blocks[-1]) > names:
            blocks.append(list(range(names)))
        blocks[-1].append(place)
    return "\n\n".join(
        "\n".join(
            _GAP.join(f"{row[p]:{'>' if p >= names else '<'}{widths[p]}}" for p in block).rstrip()
            for row in table
        )
        for block in blocks
    )


def table_text(table: Table) -> str:
    return f"{paragraph(table.caption)}\n\n{columns(table.header, table.rows, table.names)}"


def paragraph(text: str) -> str:
    return textwrap.fill(text, shutil.get_terminal_size((110, 24)).columns)


def render(comparison: Comparison) -> str:
    return "\n\n".join(_parts(comparison))


def _parts(comparison: Comparison) -> Iterator[str]:
    systems = comparison.systems
    metrics = [name for name in comparison.metrics if any(name in each.scores for each in systems)]
    yield paragraph(f"{wording.title(comparison)}: {wording.method(comparison)}")
    leaders = starred(comparison)
    cells = [
        [wording.tagged(each)]
        + [
            ("*" if each.name in leaders[m] else "") + wording.cell(each.scores.get(m))
            for m in metrics
        ]
        for each in systems
    ]
    yield columns(["system", *metrics], cells)
    if any(leaders.values()):
        yield wording.STAR_NOTE
    yield from _undecided(comparison)
    if absent := [name for name in comparison.metrics if name not in metrics]:
        yield paragraph(f"{wording.ABSENT} for every system here: {', '.join(absent)}")
    label = comparison.headline_slice
    for value, part in systems[0].slices.get(label, {}).items():
        yield f"Only the {part.examples:,} {value} examples:"
        yield _scores({wording.tagged(each): each.slices[label][value].scores for each in systems})
    if checked := {wording.tagged(each): each.checks for each in systems if each.checks}:
        yield "Checks on ppl. A model that uses its context has a context-gain above 0:"
        yield _scores(checked)
    for each in systems:
        yield from about_outputs(each)
        yield from wording.about_usage(each)
    yield from map(paragraph, comparison.notes)


def _undecided(comparison: Comparison) -> Iterator[str]:
    """Those of the headline metric's best system. The report and the JSON have every pair."""
    lead = next(iter(leads(comparison, [])), None)
    if not (lead and (gaps := [gap for gap in lead.gaps if not gap.significant])):
        return
    names = {each.name: wording.named(each) for each in comparison.systems}
    rows = [
        [names[gap.b], wording.gap(gap), wording.verdict(gap), *wording.planning(gap)]
        for gap in gaps
    ]
    yield f"Undecided on {lead.metric}, where {names[lead.system]} has the best score:"
    yield columns(["against", "difference", "verdict", *wording.PLANNING], rows)
    yield paragraph(wording.DETECTABLE_NOTE)


def _scores(rows: Mapping[str, Mapping[str, Score]]) -> str:
    metrics = list(dict.fromkeys(metric for scores in rows.values() for metric in scores))
    cells = [[name, *(wording.cell(rows[name].get(metric)) for metric in metrics)] for name in rows]
    return columns(["system", *metrics], cells)
