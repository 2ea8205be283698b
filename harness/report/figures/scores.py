"""Scores with their intervals, or their differences from a baseline."""

from collections.abc import Sequence

from harness.analysis.comparison import SystemScores
from harness.analysis.verdicts import Difference
from harness.errors import InputError
from harness.report.captions import Method, sentences
from harness.report.figures.canvas import BLUE, GREY, VERMILION, Drawing, Symbol
from harness.report.figures.dots import BEST, TIED, Dot, DotPlot, Panel, symbol_of

_SIGNIFICANT = Symbol("significant", "o", VERMILION)
_NOT_SIGNIFICANT = Symbol("not significant", "o", BLUE, filled=False)
_NO_VERDICT = Symbol("no verdict", "x", GREY)
_REMEDY = "choose fewer systems with --model, or fewer metrics with --metric"


def scores_figure(method: Method, width: float | None) -> Drawing:
    if method.view.baseline:
        return _differences(method, method.view.baseline, width)
    systems = [each for each in method.comparison.systems if each.scores.keys() & {*method.metrics}]
    panels = [
        Panel(
            method.title(metric),
            [_score(method, row, s, metric) for row, s in enumerate(systems) if metric in s.scores],
        )
        for metric in method.metrics
    ]
    plot = DotPlot(list(map(method.name, systems)), panels, [BEST, TIED], _floors(systems))
    caption = sentences(
        [method.data(), method.training("mean over"), f"Lines: the {method.intervals()}."],
        method.figure_marks(),
        method.remarks(),
    )
    return Drawing(plot.draw(width, _REMEDY), caption, method.notes())


def _score(method: Method, row: int, system: SystemScores, metric: str) -> Dot:
    score = system.scores[metric]
    symbol = symbol_of(system, method.marks[metric].get(system.name))
    text = f"{method.sign(metric, system)} {score.value:z.2f}".strip().replace("-", "−")
    seeds = list(score.seeds.values()) if score.seeds and len(score.seeds) > 1 else []
    return Dot(row, score.value, score.low, score.high, symbol, text, seeds)


def _differences(method: Method, baseline: str, width: float | None) -> Drawing:
    gaps = method.from_baseline
    compared = {name for name, _ in gaps}
    if not (systems := [each for each in method.comparison.systems if each.name in compared]):
        raise InputError(
            f"no system can be compared with {baseline} on {', '.join(method.metrics)}; "
            "choose another --metric"
        )
    panels = []
    for metric in method.metrics:
        found = ((row, gaps.get((each.name, metric))) for row, each in enumerate(systems))
        if dots := [_difference(row, gap) for row, gap in found if gap]:
            panels.append(Panel(f"{method.title(metric)}: difference from {baseline}", dots))
    symbols = [_SIGNIFICANT, _NOT_SIGNIFICANT, _NO_VERDICT]
    plot = DotPlot(list(map(method.name, systems)), panels, symbols, _floors(systems), reference=0)
    caption = sentences(
        [method.data(f"Differences from {baseline}"), method.training("mean over")],
        [f"Lines: the {method.intervals()}, with no correction.", method.test()],
        ["One training gives no verdict."] if any(gap.one_run for gap in gaps.values()) else [],
        method.remarks(),
    )
    return Drawing(plot.draw(width, _REMEDY), caption, method.notes())


def _difference(row: int, gap: Difference) -> Dot:
    symbol = _SIGNIFICANT if gap.significant else _NO_VERDICT if gap.p is None else _NOT_SIGNIFICANT
    return Dot(row, gap.delta, gap.low, gap.high, symbol, f"{gap.delta:+z.2f}".replace("-", "−"))


def _floors(systems: Sequence[SystemScores]) -> list[int]:
    return [row for row, each in enumerate(systems) if each.floor]
