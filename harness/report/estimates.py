"""Each row's scores on some of the examples, all from the same bootstrap draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from harness.metrics.metric import Metric, Numbers
from harness.metrics.resampling import Estimate, resampled_sums
from harness.records import Example
from harness.report.rows import Rows
from harness.report.scores import Score
from harness.runs.results import Result
from harness.runs.scoring_stages import read_statistics
from harness.runs.store import Store

Key = TypeVar("Key")
Sums = Callable[[Result, str], Numbers]  # of a result's stage, [1 + draws, columns]


@dataclass(frozen=True)
class Measured:
    score: Score
    estimate: Estimate


class Estimator:
    def __init__(
        self, store: Store, rows: Rows, metrics: Mapping[str, Metric], examples: Sequence[Example]
    ) -> None:
        self._store, self._rows, self._metrics, self._examples = store, rows, metrics, examples
        stages = {
            stage
            for seeds in rows.values()
            for result in seeds
            for metric in metrics
            for stage in result.metrics.get(metric, ())
        }
        self._tables = {name: read_statistics(store.stage(name).folder) for name in sorted(stages)}

    def per_example(self, result: Result, metric: str) -> Numbers:
        """The metric of each example on its own."""
        return self._metrics[metric].formula(*[self._tables[s] for s in result.metrics[metric]])

    def over(self, result: Result, metric: str, places: Sequence[int]) -> float:
        sums = [self._tables[stage][list(places)].sum(0) for stage in result.metrics[metric]]
        return float(self._metrics[metric].formula(*sums))

    def measure_own(self, name: str, masks: Sequence[NDArray[np.bool_]]) -> dict[str, Measured]:
        """One row's scores, on examples that may differ from seed to seed."""
        seeds, places = self._rows[name], np.flatnonzero(np.any(masks, axis=0))
        tables = {
            (result.entrant.seed, stage): self._tables[stage][places] * mask[places, None]
            for result, mask in zip(seeds, masks, strict=True)
            for metric in self._metrics
            for stage in result.metrics.get(metric, ())
        }
        sums, units = self._resampled(tables, places)
        return self._row(
            seeds, lambda result, stage: sums[result.entrant.seed, stage], units, False
        )

    def measure(self, chosen: Sequence[int] | None = None) -> dict[str, dict[str, Measured]]:
        """By row and metric, on the examples at these positions or else on all of them."""
        places = np.arange(len(self._examples)) if chosen is None else np.array(chosen)
        sums, units = self._resampled({n: t[places] for n, t in self._tables.items()}, places)
        return {
            name: self._row(seeds, lambda _, stage: sums[stage], units, whole=chosen is None)
            for name, seeds in self._rows.items()
        }

    def _resampled(
        self, tables: Mapping[Key, Numbers], places: NDArray[np.intp]
    ) -> tuple[dict[Key, Numbers], int]:
        if not tables:
            return {}, 0
        units = [self._examples[place].conversation for place in places.tolist()]
        sums, count = resampled_sums(list(tables.values()), units)
        return dict(zip(tables, sums, strict=True)), count

    def _row(
        self, seeds: Sequence[Result], sums: Sums, units: int, whole: bool
    ) -> dict[str, Measured]:
        return {
            metric: found
            for metric, definition in self._metrics.items()
            if (definition.additive or whole)
            and (found := self._measure(metric, seeds, sums, units))
        }

    def _measure(
        self, name: str, seeds: Sequence[Result], sums: Sums, units: int
    ) -> Measured | None:
        metric = self._metrics[name]
        having = [result for result in seeds if name in result.metrics]
        if not having:
            return None
        signature = self.signature(name, max(having, key=lambda result: result.time))
        having = [result for result in having if self.signature(name, result) == signature]
        values = np.array(
            [
                metric.formula(*[sums(result, stage) for stage in result.metrics[name]])
                for result in having
            ]
        )
        if not np.isfinite(values[:, 0]).all():
            return None
        mean, note = values.mean(axis=0), None
        if not metric.additive:
            note = "no interval: it is defined only on the whole split"
        elif units < 2:
            note = "no interval: there is only one conversation to resample"
        estimate = Estimate(float(mean[0]), None if note else mean[1:], units)
        each = {str(r.entrant.seed): v for r, v in zip(having, values[:, 0].tolist(), strict=True)}
        score = Score(
            estimate.value,
            *estimate.interval,
            signature,
            sd=float(values[:, 0].std(ddof=1)) if len(having) > 1 else None,
            seeds=each if len(seeds) > 1 else None,
            note=note,
        )
        return Measured(score, estimate)

    def signature(self, name: str, result: Result) -> str:
        stages = (self._store.stage(stage) for stage in result.metrics[name])
        parts = dict.fromkeys(stage.manifest["facts"]["signature"] for stage in stages)
        return f"{name.partition(',')[0]}|{' + '.join(parts)}"
