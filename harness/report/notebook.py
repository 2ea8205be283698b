"""Results as a fragment of HTML, for a notebook's cell. It has no script and no style sheet."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from harness.analysis.comparison import Comparison
from harness.analysis.ranking import starred
from harness.analysis.thresholds import ThresholdCheck
from harness.analysis.verdicts import Difference
from harness.report import wording
from harness.report.html import render
from harness.report.length import length_sentences, sentences_of
from harness.report.tables import Table

_MET = {True: "met", False: "MISSED", None: "not checked"}


def comparison_fragment(comparison: Comparison) -> str:
    notes = [f"{what} failed: {why}" for what, why in comparison.failures.items()]
    if not comparison.systems:
        return _fragment(comparison, [_plan(comparison)], notes)
    leaders = starred(comparison)
    if any(leaders.values()):
        notes.append(wording.STAR_NOTE)
    notes += [*length_sentences(comparison), *comparison.notes]
    return _fragment(comparison, [_scores(comparison, leaders)], notes)


def changes_fragment(
    sides: Comparison,
    drops: Sequence[Difference],
    thresholds: Sequence[ThresholdCheck],
    notes: Sequence[str],
) -> str:
    """A drop that is no tested difference, such as more empty outputs, gets a row too."""
    missed = [each.as_difference() for each in thresholds if each.met is False]
    gaps = dict.fromkeys([*sides.comparisons, *(each for each in drops if each not in missed)])
    differences = Table(
        "NEW less BASE, with the 95% interval. p has Holm's correction over every metric that can "
        "get worse.",
        ["metric", "NEW", "BASE", "difference", "verdict"],
        [[g.metric, g.a, g.b, wording.gap(g), _verdict(g, dropped=g in drops)] for g in gaps],
        names=3,
    )
    limits = Table(
        "Thresholds.",
        ["system", "metric", "score", "threshold", "verdict"],
        [
            [t.system, t.metric, wording.number(t.value), f"{t.bound} {t.limit:g}", _MET[t.met]]
            for t in thresholds
        ],
        names=2,
    )
    of_length = sentences_of([[gap] for gap in sides.comparisons if gap.from_length])
    return _fragment(sides, [_scores(sides, {}), differences, limits], [*of_length, *notes])


def _verdict(gap: Difference, dropped: bool) -> str:
    return f"DROP, {wording.verdict(gap)}" if dropped else wording.verdict(gap)


def _fragment(comparison: Comparison, tables: Iterable[Table], notes: Sequence[str]) -> str:
    remarks = [each for system in comparison.systems for each in wording.about_outputs(system)]
    shown = [table for table in tables if table.rows]
    notes = [*notes, *remarks]
    return render("notebook.html", answer=comparison.answer, tables=shown, notes=notes)


def _scores(comparison: Comparison, leaders: Mapping[str, Collection[str]]) -> Table:
    rows = [
        [wording.tagged(system)]
        + [
            ("*" if system.name in leaders.get(metric, ()) else "")
            + wording.cell(system.scores.get(metric))
            for metric in comparison.metrics
        ]
        for system in comparison.systems
    ]
    caption = f"{wording.title(comparison)}: {wording.method(comparison)}"
    return Table(caption, ["system", *comparison.metrics], rows)


def _plan(comparison: Comparison) -> Table:
    rows = [
        [each.name, ", ".join(each.to_run), ", ".join(each.stored), "; ".join(each.notes)]
        for each in comparison.plan
    ]
    caption = f"{wording.title(comparison)}: the plan."
    return Table(caption, ["system", "to run", "stored", "notes"], rows, names=4)
