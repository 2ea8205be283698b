"""How well each automatic metric follows a study's ratings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from harness.analysis.comparer import Comparer
from harness.human.agreement import spearman
from harness.human.outcomes import Outcomes
from harness.human.study import Study
from harness.metrics.judge.names import parse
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


class RatedScores:
    """The stored metrics of the very outputs that were rated, even if a system has run again.

    `unsaved` results have metrics that were measured for one report.
    """

    def __init__(
        self, store: Store, study: Study, split: Split, unsaved: Sequence[Result] = ()
    ) -> None:
        self.split, self.results = split, _results([*load_results(store), *unsaved], study)
        self.places = {each.id: place for place, each in enumerate(split.examples)}
        self.metrics: list[str] = []
        if self.results:
            comparer = Comparer(store, list(self.results.values()), split)
            self.estimator = comparer.estimator
            self.metrics = [name for name in comparer.shown if comparer.metrics[name].additive]

    def of(self, metric: str) -> dict[str, Numbers]:
        """Each system's values by example, or none unless they have one signature."""
        results = self.results if metric in self.metrics else {}
        having = {name: result for name, result in results.items() if metric in result.metrics}
        scores = {name: self.estimator.per_example(each, metric) for name, each in having.items()}
        scores = {name: each for name, each in scores.items() if np.isfinite(each).any()}
        signatures = {self.estimator.signature(metric, having[name]) for name in scores}
        return scores if len(signatures) == 1 else {}

    def metrics_for(self, criterion: str) -> list[str]:
        """The model judges of this criterion."""
        names = {name: found for name in self.metrics if (found := parse(name))}
        return [n for n, e in names.items() if e.criterion == criterion and e.kind != "flips"]

    def in_order(self, values: Mapping[str, float]) -> Numbers:
        return np.array([values.get(name, np.nan) for name in self.places])


def correlations(
    study: Study, stored: RatedScores, outcomes: Mapping[str, Outcomes]
) -> Iterator[Correlation]:
    place, having = stored.places, stored.results
    for metric in stored.metrics:
        if not (scores := stored.of(metric)):
            continue
        for criterion, found in outcomes.items():
            human, automatic = _points(study, found, scores, place)
            rated = {name: found.values[name] for name in scores if found.values[name]}
            means = [fmean(values.values()) for values in rated.values()]
            totals = [
                stored.estimator.over(having[name], metric, [place[each] for each in values])
                for name, values in rated.items()
            ]
            by_response, by_system = spearman(human, automatic), spearman(means, totals)
            yield Correlation(metric, criterion, by_response, len(human), by_system, len(rated))


def _results(results: Sequence[Result], study: Study) -> dict[str, Result]:
    stored = [each for each in results if each.evaluation == study.evaluation]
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
