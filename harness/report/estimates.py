"""Each row's scores on some of the examples, all from the same bootstrap draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from harness.metrics.metric import Metric, Numbers
from harness.metrics.resampling import Estimate, resampled_sums
from harness.records import Example
from harness.report.rows import Rows
from harness.report.scores import Score
from harness.runs.results import Result
from harness.runs.scoring_stages import read_statistics
from harness.runs.store import Store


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

    def measure(self, chosen: Sequence[int] | None = None) -> dict[str, dict[str, Measured]]:
        """By row and metric, on the examples at these positions or else on all of them."""
        if not self._tables:
            return {name: {} for name in self._rows}
        places = np.arange(len(self._examples)) if chosen is None else np.array(chosen)
        units = [self._examples[place].conversation for place in places.tolist()]
        resampled, count = resampled_sums([table[places] for table in self._tables.values()], units)
        sums = dict(zip(self._tables, resampled, strict=True))
        return {
            name: {
                metric: found
                for metric, definition in self._metrics.items()
                if (definition.additive or chosen is None)
                and (found := self._measure(metric, seeds, sums, count))
            }
            for name, seeds in self._rows.items()
        }

    def _measure(
        self, name: str, seeds: Sequence[Result], sums: Mapping[str, Numbers], units: int
    ) -> Measured | None:
        metric = self._metrics[name]
        having = [result for result in seeds if name in result.metrics]
        if not having:
            return None
        signature = self._signature(name, max(having, key=lambda result: result.time))
        having = [result for result in having if self._signature(name, result) == signature]
        values = np.array(
            [metric.formula(*[sums[stage] for stage in result.metrics[name]]) for result in having]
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

    def _signature(self, name: str, result: Result) -> str:
        stages = (self._store.stage(stage) for stage in result.metrics[name])
        parts = dict.fromkeys(stage.manifest["facts"]["signature"] for stage in stages)
        return f"{name.partition(',')[0]}|{' + '.join(parts)}"
