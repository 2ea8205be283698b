"""Each row's scores on some of the examples, with their intervals."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from harness.analysis.comparison import Score
from harness.analysis.estimate import Estimate, Gap
from harness.analysis.jackknife import Conversations
from harness.analysis.markers import COUNTED, counted_markers
from harness.metrics.metric import Metric, Numbers
from harness.metrics.ngrams import brevity_penalty, length_ratio
from harness.records import Example
from harness.store.outputs import read_measurements
from harness.store.results import Result, Rows
from harness.store.store import Store, trainings_behind

Mask = NDArray[np.bool_]  # [examples]


@dataclass(frozen=True)
class Measured:
    """`covered` marks the examples behind the score, and `on` gives its estimate on fewer.

    `tables` has, by seed, each statistic's rows.
    """

    metric: Metric
    score: Score
    estimate: Estimate
    covered: Mask
    on: Callable[[Mask], Estimate]
    tables: Mapping[int | None, list[Numbers]]
    conversations: Callable[[Mask], Conversations]

    def __sub__(self, other: "Measured") -> Gap:
        """Over the examples that both cover."""
        if not (both := self.covered & other.covered).any():
            return Gap(self.score.value - other.score.value, None, obstacle="they share no example")
        ours, theirs = (
            e.on(both) if (e.covered != both).any() else e.estimate for e in (self, other)
        )
        return replace(ours - theirs, examples=None if both.all() else int(both.sum()))


class Estimator:
    def __init__(
        self, store: Store, rows: Rows, metrics: Mapping[str, Metric], examples: Sequence[Example]
    ) -> None:
        self._store, self._rows, self._metrics, self._examples = store, rows, metrics, examples
        self.measurements = cache(lambda stage: read_measurements(store.stage(stage).folder))
        self._trainings_behind = cache(partial(trainings_behind, store))
        self._markers: dict[tuple[str, str], bool] = {}
        # Systems mostly share their examples, and metrics their statistics. A mask goes as bytes.
        self._conversations = lru_cache(maxsize=16)(self._find_conversations)
        self._sums = lru_cache(maxsize=64)(self._find_sums)

    def per_example(self, result: Result, metric: str) -> Numbers:
        """The metric of each example on its own, or NaN where it has none."""
        parts = list(map(self.measurements, result.metrics[metric]))
        values = self._metrics[metric].formula(*[each.table for each in parts])
        return np.where(np.all([each.covered for each in parts], axis=0), values, np.nan)

    def over(self, result: Result, metric: str, places: Sequence[int]) -> float:
        sums = [self.measurements(s).table[list(places)].sum(0) for s in result.metrics[metric]]
        return float(self._metrics[metric].formula(*sums))

    def measure(self, chosen: Sequence[int] | None = None) -> dict[str, dict[str, Measured]]:
        """By row and metric, on the examples at these positions or else on all of them."""
        mask = np.zeros(len(self._examples), bool)
        mask[slice(None) if chosen is None else chosen] = True
        return {row: self.measure_own(row, [mask] * len(self._rows[row])) for row in self._rows}

    def measure_own(self, row: str, masks: Sequence[Mask]) -> dict[str, Measured]:
        """One row's scores, on examples that may differ from seed to seed."""
        seeds, whole = list(zip(self._rows[row], masks, strict=True)), np.all(masks)
        names = (name for name, metric in self._metrics.items() if metric.additive or whole)
        return {name: found for name in names if (found := self._measure(name, seeds))}

    def _measure(self, name: str, seeds: Sequence[tuple[Result, Mask]]) -> Measured | None:
        metric = self._metrics[name]
        if not (having := [(result, mask) for result, mask in seeds if name in result.metrics]):
            return None
        signature = self.signature(name, max((r for r, _ in having), key=lambda r: r.time))
        having = [each for each in having if self.signature(name, each[0]) == signature]
        parts = [self.measurements(stage) for result, _ in having for stage in result.metrics[name]]
        asked = np.any([mask for _, mask in having], axis=0)
        # Seeds compare only on the examples that the metric has for them all.
        if not (covered := asked & np.all([each.covered for each in parts], axis=0)).any():
            return None
        trainings = [self._trainings(result, metric) for result, _ in having]

        def sums_on(sample: Mask) -> list[list[Numbers]]:
            return [
                [self._sums(s, sample.tobytes(), mask.tobytes()) for s in result.metrics[name]]
                for result, mask in having
            ]

        def conversations(sample: Mask) -> Conversations:
            return self._conversations(sample.tobytes())

        def on(sample: Mask) -> Estimate:
            return Estimate.of(
                metric.formula, sums_on(sample), conversations(sample), trainings, metric.additive
            )

        values = [float(metric.formula(*[t[:1] for t in own])[0]) for own in sums_on(covered)]
        if not np.isfinite(values).all():
            return None
        estimate = on(covered)
        by_seed = {str(r.info.seed): value for (r, _), value in zip(having, values, strict=True)}
        score = Score(
            estimate.value,
            *estimate.interval(*metric.bounds),
            signature,
            sd=float(np.std(values, ddof=1)) if len(having) > 1 else None,
            seeds=by_seed if len(seeds) > 1 else None,
            note=estimate.note,
            examples=int(covered.sum()) if (covered != asked).any() else None,
            failed=len({place for each in parts for place in each.failed if asked[place]}),
        )
        if metric.without_brevity:
            sums = np.array([own[0][0] for own in sums_on(covered)])
            penalty, ratio = float(brevity_penalty(sums).mean()), float(length_ratio(sums).mean())
            score = replace(score, brevity_penalty=penalty, length_ratio=ratio)
        tables = {
            result.info.seed: [self.measurements(stage).table for stage in result.metrics[name]]
            for result, _ in having
        }
        return Measured(metric, score, estimate, covered, on, tables, conversations)

    def _find_conversations(self, sample: bytes) -> Conversations:
        places = np.flatnonzero(np.frombuffer(sample, bool)).tolist()
        return Conversations.named([self._examples[place].conversation for place in places])

    def _find_sums(self, stage: str, sample: bytes, counted: bytes) -> Numbers:
        """[1 + conversations, columns], over the sample's examples that are `counted`."""
        rows, kept = (np.frombuffer(each, bool) for each in (sample, counted))
        table = self.measurements(stage).table[rows] * kept[rows, None]
        return self._conversations(sample).sums(table)

    def _trainings(self, result: Result, metric: Metric) -> frozenset[str]:
        """Those behind this metric: recall owes nothing to the generator's training."""
        if result.info.seed is None:
            return frozenset()
        stages = {result.stages.get(each.source, result.output) for each in metric.statistics}
        return frozenset[str]().union(*map(self._trainings_behind, stages))

    def signature(self, name: str, result: Result) -> str:
        store, stages = self._store, result.metrics[name]
        parts = dict.fromkeys(store.stage(each).manifest["facts"]["signature"] for each in stages)
        signature = f"{name.partition(',')[0]}|{' + '.join(parts)}"
        if (name, stages[0]) not in self._markers:
            statistic = self._metrics[name].statistics[0]
            counted = counted_markers(store, result, statistic, stages[0], self._examples)
            self._markers[name, stages[0]] = counted
        return f"{signature}|{COUNTED}" if self._markers[name, stages[0]] else signature
