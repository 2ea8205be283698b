"""How well each automatic metric follows a study's ratings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from harness.analysis.comparer import Comparer
from harness.human.agreement import spearman
from harness.human.outcomes import Outcomes
from harness.human.study import Study
from harness.metrics.metric import Numbers
from harness.split import Split
from harness.store.results import Result, current, load_results
from harness.store.store import Store


@dataclass(frozen=True)
class Correlation:
    """Spearman's, over single responses and over whole systems. The human reference is left out.

    In a study of pairs, a response's point is a preference against the difference in the metric.
    """

    metric: str
    criterion: str
    by_response: float | None
    responses: int
    by_system: float | None
    systems: int


def correlations(
    store: Store, study: Study, split: Split, outcomes: Mapping[str, Outcomes]
) -> Iterator[Correlation]:
    if not (results := _results(store, study)):
        return
    comparer = Comparer(store, list(results.values()), split)
    estimator, place = comparer.estimator, {each.id: n for n, each in enumerate(split.examples)}
    for metric in (name for name in comparer.shown if comparer.metrics[name].additive):
        having = {name: result for name, result in results.items() if metric in result.metrics}
        scores = {name: estimator.per_example(result, metric) for name, result in having.items()}
        scores = {name: each for name, each in scores.items() if np.isfinite(each).any()}
        if len({estimator.signature(metric, having[name]) for name in scores}) != 1:
            continue
        for criterion, found in outcomes.items():
            human, automatic = _points(study, found, scores, place)
            rated = {name: found.values[name] for name in scores if found.values[name]}
            means = [fmean(values.values()) for values in rated.values()]
            totals = [
                estimator.over(having[name], metric, [place[each] for each in values])
                for name, values in rated.items()
            ]
            by_response, by_system = spearman(human, automatic), spearman(means, totals)
            yield Correlation(metric, criterion, by_response, len(human), by_system, len(rated))


def _results(store: Store, study: Study) -> dict[str, Result]:
    """The scores of the very outputs that were rated, even if a system has been run again."""
    stored = [each for each in load_results(store) if each.evaluation == study.evaluation]
    found = {
        name: current(r for r in stored if r.output == stage)
        for name, stage in study.systems.items()
    }
    return {name: results[-1] for name, results in found.items() if results}


def _points(
    study: Study, found: Outcomes, scores: Mapping[str, Numbers], place: Mapping[str, int]
) -> tuple[list[float], list[float]]:
    if study.mode == "pairs":
        series = [
            (gaps, scores[a] - scores[b])
            for (a, b), gaps in found.gaps.items()
            if a in scores and b in scores
        ]
    else:
        series = [(found.values[name], each) for name, each in scores.items()]
    points = [(values[n], float(own[place[n]])) for values, own in series for n in values]
    known = [point for point in points if np.isfinite(point[1])]
    return [human for human, _ in known], [automatic for _, automatic in known]
