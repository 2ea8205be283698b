"""Each row's scores on some of the examples, with their intervals."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from harness.analysis.estimate import Estimate
from harness.analysis.jackknife import Conversations
from harness.metrics.metric import Metric, Numbers
from harness.records import Example
from harness.report.rows import Rows
from harness.report.scores import Score
from harness.runs.lineage import trainings_behind
from harness.runs.results import Result
from harness.runs.scoring_stages import read_statistics
from harness.runs.store import Store

# The values that the built-in metrics can take, so that no interval leaves them.
_RANGES = {
    r"(doc-|sacre)?bleu(-\d)?|meteor(-1\.5)?|rouge-l|(grounding-|knowledge-)?(f1|em)": (0.0, 100.0),
    r"(doc-)?recall@\d+|mrr|entailment|unknown-rate": (0.0, 100.0),
    r"total": (0.0, 400.0),
    r"avg-len|bits-per-byte": (0.0, math.inf),
    r"(output-|shuffled-)?ppl": (1.0, math.inf),
}


@dataclass(frozen=True)
class Measured:
    score: Score
    estimate: Estimate


@dataclass(frozen=True, eq=False)
class _Sample:
    """The places of some examples, and their conversations."""

    places: NDArray[np.intp]
    conversations: Conversations


Sums = Callable[[_Sample, Result, str], Numbers]  # of a stage, [1 + conversations, columns]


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
        self._trainings_behind = cache(partial(trainings_behind, store))

    def per_example(self, result: Result, metric: str) -> Numbers:
        """The metric of each example on its own."""
        return self._metrics[metric].formula(*[self._tables[s] for s in result.metrics[metric]])

    def over(self, result: Result, metric: str, places: Sequence[int]) -> float:
        sums = [self._tables[stage][list(places)].sum(0) for stage in result.metrics[metric]]
        return float(self._metrics[metric].formula(*sums))

    def measure_own(self, name: str, masks: Sequence[NDArray[np.bool_]]) -> dict[str, Measured]:
        """One row's scores, on examples that may differ from seed to seed."""
        seeds, places = self._rows[name], np.flatnonzero(np.any(masks, axis=0))
        own = {result.entrant.seed: mask for result, mask in zip(seeds, masks, strict=True)}

        def sums(sample: _Sample, result: Result, stage: str) -> Numbers:
            kept = own[result.entrant.seed][sample.places, None]
            return sample.conversations.sums(self._tables[stage][sample.places] * kept)

        return self._row(seeds, sums, self._samples(places, whole=False))

    def measure(self, chosen: Sequence[int] | None = None) -> dict[str, dict[str, Measured]]:
        """By row and metric, on the examples at these positions or else on all of them."""
        places = np.arange(len(self._examples)) if chosen is None else np.array(chosen)
        samples = self._samples(places, whole=chosen is None)

        @lru_cache(maxsize=64)
        def sums(sample: _Sample, stage: str) -> Numbers:
            return sample.conversations.sums(self._tables[stage][sample.places])

        return {
            name: self._row(seeds, lambda sample, _, stage: sums(sample, stage), samples)
            for name, seeds in self._rows.items()
        }

    @cached_property
    def _exempt(self) -> dict[str, tuple[int, ...]]:
        """By metric, the places of the examples that it does not apply to."""
        examples = enumerate(self._examples)
        doubtful = [
            (n, each) for n, each in examples if not (each.grounding or each.context.document)
        ]
        return {
            name: tuple(place for place, each in doubtful if not metric.applies_to(each))
            for name, metric in self._metrics.items()
        }

    def _samples(self, places: NDArray[np.intp], whole: bool) -> dict[str, _Sample]:
        """For each metric that can be measured at these places, those that it applies to."""
        found = {}
        for exempt in set(self._exempt.values()):
            if len(kept := places[~np.isin(places, exempt)]):
                names = [self._examples[place].conversation for place in kept.tolist()]
                found[exempt] = _Sample(kept, Conversations.named(names))
        return {
            name: found[self._exempt[name]]
            for name, metric in self._metrics.items()
            if self._exempt[name] in found and (metric.additive or whole)
        }

    def _row(
        self, seeds: Sequence[Result], sums: Sums, samples: Mapping[str, _Sample]
    ) -> dict[str, Measured]:
        return {
            metric: found
            for metric, sample in samples.items()
            if (found := self._measure(metric, seeds, sums, sample))
        }

    def _measure(
        self, name: str, seeds: Sequence[Result], sums: Sums, sample: _Sample
    ) -> Measured | None:
        metric = self._metrics[name]
        having = [result for result in seeds if name in result.metrics]
        if not having:
            return None
        signature = self.signature(name, max(having, key=lambda result: result.time))
        having = [result for result in having if self.signature(name, result) == signature]
        summed = [[sums(sample, r, stage) for stage in r.metrics[name]] for r in having]
        values = [float(metric.formula(*[table[:1] for table in own])[0]) for own in summed]
        if not np.isfinite(values).all():
            return None
        trainings = [self._trainings(result, metric) for result in having]
        estimate = Estimate.of(
            metric.formula, summed, sample.conversations, trainings, metric.additive
        )
        each = {str(r.entrant.seed): value for r, value in zip(having, values, strict=True)}
        score = Score(
            estimate.value,
            *estimate.interval(*_range(name)),
            signature,
            sd=float(np.std(values, ddof=1)) if len(having) > 1 else None,
            seeds=each if len(seeds) > 1 else None,
            note=estimate.why_no_interval and f"no interval: {estimate.why_no_interval}",
        )
        return Measured(score, estimate)

    def _trainings(self, result: Result, metric: Metric) -> frozenset[str]:
        """Those behind this metric: recall owes nothing to the generator's training."""
        if result.entrant.seed is None:
            return frozenset()
        stages = {result.stages.get(each.source, result.output) for each in metric.statistics}
        found = frozenset[str]().union(*map(self._trainings_behind, stages))
        # A plug-in's own kind of stage may not say that it has a seed.
        return found or frozenset(stages & {result.output})

    def signature(self, name: str, result: Result) -> str:
        stages = (self._store.stage(stage) for stage in result.metrics[name])
        parts = dict.fromkeys(stage.manifest["facts"]["signature"] for stage in stages)
        return f"{name.partition(',')[0]}|{' + '.join(parts)}"


@cache
def _range(metric: str) -> tuple[float, float]:
    name = metric.partition(",")[0]
    known = (ends for pattern, ends in _RANGES.items() if re.fullmatch(pattern, name))
    return next(known, (-math.inf, math.inf))
