"""One metric in the groups of one label."""

from collections.abc import Sequence
from dataclasses import replace

from harness.analysis.comparison import Score, SystemScores
from harness.analysis.slices import BINS, GOLD_PASSAGE
from harness.errors import InputError
from harness.report import wording
from harness.report.captions import Method, sentences
from harness.report.figures.canvas import BLUE, GREEN, VERMILION, Drawing, Symbol
from harness.report.figures.dots import Dot, DotPlot, Panel, symbol_of
from harness.report.score_tables import slice_groups

# Up to three groups share a system's row.
_SYMBOLS = (("o", BLUE, 4.0, True), ("s", VERMILION, 3.6, False), ("^", GREEN, 4.2, True))
_MOST_GROUPS_AS_PANELS = 6


def slices_figure(method: Method, width: float | None) -> Drawing:
    comparison, (metric,) = method.comparison, method.metrics
    if not (labels := slice_groups(comparison, method.view)):
        raise InputError("these results have no slices to draw")
    others = sorted(labels, key=lambda each: (each == GOLD_PASSAGE, len(labels[each]) < 2))
    label = comparison.headline_slice if comparison.headline_slice in labels else others[0]
    scores = {
        (system.name, group): part.scores[metric]
        for system in comparison.systems
        for group, part in system.slices.get(label, {}).items()
        if metric in part.scores
    }
    if not scores:
        raise InputError(f"{metric} has no slices by {label}; choose another --metric")
    systems = [s for s in comparison.systems if any((s.name, g) in scores for g in labels[label])]
    groups = [g for g in labels[label] if any((s.name, g) in scores for s in systems)]
    table = [[scores.get((each.name, group)) for group in groups] for each in systems]
    names = [f"{method.name(each)} {method.sign(metric, each)}" for each in systems]
    titles = [_with_size(systems, label, group) for group in groups]
    by = wording.slice_title(label, groups)
    ordered = set(groups) <= set(BINS)
    plot = replace(_plot(systems, names, titles, table, method.title(metric), ordered), title=by)
    caption = sentences(
        [method.data(f"{method.view.title(metric)} {by[0].lower()}{by[1:]},")],
        [method.training("mean over"), f"Lines: the {method.intervals()}."],
        ["n: a group's examples." if titles != groups else "Each system has its own groups."],
        ["Nothing is tested within a group."],
        method.terms(),
        method.signatures(),
    )
    remedy = "choose fewer systems with --model, or another label with --by"
    return Drawing(plot.draw(width, remedy), caption, method.notes())


def _with_size(systems: Sequence[SystemScores], label: str, group: str) -> str:
    parts = (each.slices[label].get(group) for each in systems)
    sizes = {part.examples for part in parts if part}
    return f"{group} (n={sizes.pop():,})" if len(sizes) == 1 else group


def _plot(
    systems: Sequence[SystemScores],
    names: Sequence[str],
    groups: Sequence[str],
    table: Sequence[Sequence[Score | None]],
    metric: str,
    ordered: bool,
) -> DotPlot:
    """`table` is by system and group. `ordered` groups are rows, so that a trend shows."""
    cells = [
        (system, group, score)
        for system, scores in enumerate(table)
        for group, score in enumerate(scores)
        if score
    ]
    floors = [row for row, each in enumerate(systems) if each.floor]

    def dot(row: int, score: Score, symbol: Symbol, place: int = 0) -> Dot:
        return Dot(row, score.value, score.low, score.high, symbol, place=place)

    if len(groups) <= len(_SYMBOLS):
        symbols = [Symbol(group, *looks) for group, looks in zip(groups, _SYMBOLS, strict=False)]
        dots = [dot(system, score, symbols[group], group) for system, group, score in cells]
        return DotPlot(names, [Panel("", dots)], symbols, floors, metric)
    if len(groups) <= _MOST_GROUPS_AS_PANELS and not ordered:
        panels = [
            Panel(title, [dot(s, score, symbol_of(systems[s])) for s, g, score in cells if g == n])
            for n, title in enumerate(groups)
        ]
        return DotPlot(names, panels, [], floors, metric)
    panels = [
        Panel(name, [dot(g, score, symbol_of(systems[s])) for s, g, score in cells if s == n])
        for n, name in enumerate(names)
    ]
    return DotPlot(groups, panels, [], axis_title=metric)
