"""A comparison as plain-text tables that fit the terminal."""

import shutil
import textwrap
from collections.abc import Iterator, Mapping, Sequence

from harness.analysis.comparison import Answer, Comparison, Score
from harness.analysis.ranking import starred
from harness.report import glossary, wording
from harness.report.answer import leads
from harness.report.checks import unused_input_notes
from harness.report.length import brevity_table
from harness.report.plain import PlainAnswer
from harness.report.sweep_table import sweep_tables
from harness.report.tables import Table
from harness.report.wording import about_outputs

_GAP = "  "


def columns(header: Sequence[str], rows: Sequence[Sequence[str]], names: int = 1) -> str:
    """A table whose first `names` columns name its rows. One that is too wide continues below."""
    table, room = [header, *rows], _width()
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


def paragraph(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _width(), break_on_hyphens=False, subsequent_indent=indent)


def _width() -> int:
    return shutil.get_terminal_size((110, 24)).columns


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
    if terms := glossary.terms_of(systems):
        yield "\n".join(paragraph(f"{term}: {text}") for term, text in terms.items())
    answer = PlainAnswer(comparison, leads(comparison), list(comparison.failures))
    yield from _undecided(answer)
    if _is_cut_for_brevity(comparison) and (table := brevity_table(comparison)):
        yield table_text(table)
    if absent := [name for name in comparison.metrics if name not in metrics]:
        yield paragraph(f"{wording.ABSENT} for every system here: {', '.join(absent)}")
    label = comparison.headline_slice
    for value, part in systems[0].slices.get(label, {}).items():
        yield f"Only the {part.examples:,} {value} examples:"
        yield _scores({wording.tagged(each): each.slices[label][value].scores for each in systems})
    if checked := {wording.tagged(each): each.checks for each in systems if each.checks}:
        gains = any("context-gain" in each for each in checked.values())
        yield "Checks. A model that uses its input has gains above 0:" if gains else "Checks:"
        yield _scores(checked)
    yield from map(paragraph, unused_input_notes(systems))
    yield from map(table_text, sweep_tables(comparison))
    for each in systems:
        yield from about_outputs(each)
        yield from wording.about_usage(each)
    yield from map(paragraph, answer.other_notes)
    # Last, since the end is what a terminal leaves in view.
    stored = comparison.answer
    if stored and len(stored.systems) > len(systems):
        yield paragraph(
            f"From the report, which has all {len(stored.systems)} systems on these examples, and "
            "so corrects its tests for more pairs:"
        )
    yield _summary(stored or answer.sentences)


def _is_cut_for_brevity(comparison: Comparison) -> bool:
    """Whether a model loses a twentieth of its BLEU or more by being short."""
    scores = (
        e for system in comparison.systems if not system.floor for e in system.scores.values()
    )
    return any(e.brevity_penalty is not None and e.brevity_penalty <= 0.95 for e in scores)


def _summary(answer: Answer) -> str:
    parts = (paragraph(f"- {question} {text}", "  ") for question, text in answer.parts.items())
    return "\n".join([paragraph(f"{answer.verdict} {answer.measure}"), *parts])


def _undecided(answer: PlainAnswer) -> Iterator[str]:
    """Those of the headline's best system, where there are more than the summary gives."""
    lead = answer.top
    if not lead or len(gaps := [gap for gap in lead.gaps if not gap.significant]) < 2:
        return
    rows = [
        [answer.name(gap.b), wording.gap(gap), wording.verdict(gap), *wording.planning(gap)]
        for gap in gaps
    ]
    yield f"Undecided on {lead.metric}, where {answer.name(lead.system)} has the best score:"
    yield columns(["against", "difference", "verdict", *wording.PLANNING], rows)
    yield paragraph(wording.DETECTABLE_NOTE)


def _scores(rows: Mapping[str, Mapping[str, Score]]) -> str:
    metrics = list(dict.fromkeys(metric for scores in rows.values() for metric in scores))
    cells = [[name, *(wording.cell(rows[name].get(metric)) for metric in metrics)] for name in rows]
    return columns(["system", *metrics], cells)
