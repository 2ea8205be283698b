"""The gate's absolute thresholds, such as a faithfulness of at least 85."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from harness.analysis.comparison import Score, SystemScores
from harness.analysis.usage import PERCENTILES
from harness.analysis.verdicts import Difference
from harness.errors import InputError, unknown_name
from harness.metrics.catalog import METRICS, find_metric, metric_names

Bound = Literal["at least", "at most"]
Limits = Mapping[str, float | str]

_LATENCIES = {f"latency-{name}": name for name in PERCENTILES}
# A value says too little of a system if more of its responses than this are lost to it.
_MOST_LOST = 0.1


@dataclass(frozen=True)
class ThresholdCheck:
    """`met` is None if that cannot be told, and `reason` then says why.

    `low` and `high` bound the value's 95% interval, and `examples` is the number behind it.
    """

    system: str
    metric: str
    bound: Bound
    limit: float
    met: bool | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    examples: int = 0
    reason: str | None = None

    def unchecked(self, reason: str) -> "ThresholdCheck":
        return replace(self, met=None, reason=reason)

    def as_difference(self) -> Difference:
        assert self.value is not None
        against, reason = f"{self.bound} {self.limit:g}", "a threshold is missed, not tested"
        return Difference(self.system, against, self.metric, self.value - self.limit, reason=reason)


@dataclass(frozen=True)
class Threshold:
    metric: str
    bound: Bound
    limit: float

    @property
    def is_latency(self) -> bool:
        return self.metric in _LATENCIES

    def check(self, system: SystemScores) -> ThresholdCheck:
        """The score itself is held to the limit, and not an end of its interval."""
        found = ThresholdCheck(system.name, self.metric, self.bound, self.limit)
        if not (score := self._score(system)):
            return found.unchecked(f"{system.name} has no {self.metric}")
        size = score.examples or system.examples
        met = score.value >= self.limit if self.bound == "at least" else score.value <= self.limit
        # Sums of shares are not exact, and 17 of 20 must be at least 85.
        met = met or math.isclose(score.value, self.limit)
        found = replace(
            found, met=met, value=score.value, low=score.low, high=score.high, examples=size
        )
        if met and (reason := self._doubt(system, score, system.examples - size)):
            return found.unchecked(reason)
        return found

    def _score(self, system: SystemScores) -> Score | None:
        if not self.is_latency:
            return system.scores.get(self.metric)
        if not (latency := system.latency):
            return None
        seconds = getattr(latency, _LATENCIES[self.metric])
        return Score(seconds, None, None, "", examples=latency.responses)

    def _doubt(self, system: SystemScores, score: Score, left_out: int) -> str | None:
        if score.failed:
            return f"{self.metric} failed on {score.failed:,} of {system.name}'s outputs"
        lost = left_out if self.is_latency else min(left_out, system.counts.get("empty", 0))
        if lost > _MOST_LOST * system.examples:
            kind = "have no time" if self.is_latency else "are empty"
            return f"{lost:,g} of {system.name}'s outputs {kind}, and {self.metric} leaves them out"
        return None


def thresholds_of(at_least: Limits, at_most: Limits) -> list[Threshold]:
    bounds: dict[Bound, Limits] = {"at least": at_least, "at most": at_most}
    return [
        _threshold(name, bound, limit)
        for bound, limits in bounds.items()
        for name, limit in limits.items()
    ]


def _threshold(typed: str, bound: Bound, given: float | str) -> Threshold:
    metric, text = _metric(typed), str(given).strip()
    try:
        limit = float(text.removesuffix("%"))
    except ValueError:
        limit = math.nan
    if not math.isfinite(limit):
        raise InputError(f"the threshold of {metric} is a number, and cannot be {text!r}")
    # Other tools score from 0 to 1, and such a threshold would pass every system here.
    is_ours = METRICS.is_built_in(metric.partition(",")[0]) or "@" in metric
    if bound == "at least" and is_ours and 0 < limit <= 1 and not text.endswith("%"):
        raise InputError(
            f"scores run to 100, not to 1: for {metric} write {100 * limit:g}, "
            f"or {limit:g}% if you do mean so little"
        )
    return Threshold(metric, bound, limit)


def _metric(typed: str) -> str:
    if typed.lower().startswith("latency") and ":" not in typed:
        if typed.lower() not in _LATENCIES:
            raise unknown_name("latency", typed, _LATENCIES)
        return typed.lower()
    name, *others = metric_names([typed])
    if others:
        raise InputError(f"{typed} is several metrics; give a threshold to one, such as {name}")
    find_metric(name)
    return name
