"""A score, or the difference of two, with its uncertainty from conversations and from seeds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from harness.analysis.jackknife import ROUNDING, Conversations, Jackknife, support
from harness.analysis.seeds import SeedValue, paired_seed_variance, seed_variance
from harness.analysis.student import SIGNIFICANCE, Variance, total
from harness.metrics.metric import Numbers

Interval = tuple[float | None, float | None]

ONE_CONVERSATION = "there is only one conversation"
WHOLE_SPLIT = "it is defined only on the whole split"
NO_SPREAD = "every conversation scores the same"
_UNDEFINED = "it is undefined without one of the conversations"


@dataclass(frozen=True)
class Estimate:
    """`value` is the mean of the `runs`, of which a system that no seed changes has none.

    Where there is no `jackknife`, `obstacle` says why. For `support`, see the function.
    """

    value: float
    jackknife: Jackknife | None
    runs: Sequence[SeedValue] = ()
    obstacle: str | None = None
    support: int | None = None

    @classmethod
    def of(
        cls,
        formula: Callable[..., Numbers],
        sums: Sequence[Sequence[Numbers]],
        conversations: Conversations,
        trainings: Sequence[frozenset[str]] = (),
        additive: bool = True,
    ) -> Self:
        """`sums` has, for each seed, the `left_out_sums` of each of the formula's statistics."""
        values = np.array([formula(*each) for each in sums])
        mean, runs = values.mean(axis=0), []
        if any(trainings):
            runs = [SeedValue(*each) for each in zip(values[:, 0].tolist(), trainings, strict=True)]
        value = float(mean[0])
        if not additive:
            return cls(value, None, runs, WHOLE_SPLIT)
        if len(conversations) < 2:
            return cls(value, None, runs, ONE_CONVERSATION)
        if not np.isfinite(mean).all():
            return cls(value, None, runs, _UNDEFINED)
        jackknife = Jackknife(_rounded(value - mean[1:], value), conversations)
        fewest = support(formula, np.sum(sums, axis=0)[0]) if len(sums[0]) == 1 else None
        return cls(value, jackknife, runs, support=fewest)

    @property
    def why_no_interval(self) -> str | None:
        # No event in 50 examples does not show that there would be none in the next 50.
        return NO_SPREAD if self.jackknife and not self.jackknife.variance.value else self.obstacle

    @property
    def note(self) -> str | None:
        return self.why_no_interval and f"no interval: {self.why_no_interval}"

    def interval(self, least: float = -math.inf, most: float = math.inf) -> Interval:
        """Within the metric's range. Of a single run, it covers the conversations alone."""
        if self.why_no_interval or not self.jackknife:
            return None, None
        variance = total([self.jackknife.cautious_variance, *seed_variance(self.runs)])
        assert variance
        low, high = _around(self.value, variance, self.jackknife.skew)
        return max(low, min(least, self.value)), min(high, max(most, self.value))

    def __sub__(self, other: "Estimate") -> "Gap":
        scale = max(abs(self.value), abs(other.value))
        value = float(_rounded(np.array(self.value - other.value), scale))
        seeds = paired_seed_variance(self.runs, other.runs)
        if not (self.jackknife and other.jackknife):
            return Gap(value, None, obstacle=self.obstacle or other.obstacle)
        changes = _rounded(self.jackknife.changes - other.jackknife.changes, scale)
        jackknife = Jackknife(changes, self.jackknife.conversations)
        gap = Gap.of(value, jackknife, seeds)
        for zero, rest in ((self, other), (other, self)):
            # Unsmoothed BLEU jumps from 0 at its first match, which no jackknife can see. Chance
            # alone gives one side all of m conversations with a match 2 times in 2^m.
            if not zero.value and rest.support:
                gap = replace(gap, sign_flip_p=max(gap.sign_flip_p, 2.0 ** (1 - rest.support)))
        return gap


@dataclass(frozen=True)
class Gap:
    """A paired difference. `seeds` is None where it rests on one training that is not shared.

    Where there is no variance over `conversations`, `obstacle` says why.
    """

    value: float
    conversations: Variance | None
    seeds: Sequence[Variance] | None = ()
    jackknife: Jackknife | None = None
    sign_flip_p: float = 0.0
    obstacle: str | None = None
    examples: int | None = None

    @classmethod
    def of(cls, value: float, jackknife: Jackknife, seeds: Sequence[Variance] | None) -> Self:
        return cls(value, jackknife.variance, seeds, jackknife, jackknife.sign_flip_p(value))

    @property
    def variance(self) -> Variance | None:
        return total([self.conversations, *(self.seeds or ())]) if self.conversations else None

    @property
    def p(self) -> float | None:
        """That the two designs are equal."""
        return None if self.seeds is None else self._p(self.seeds)

    @property
    def p_this_run(self) -> float | None:
        """That these very weights are equal."""
        return self._p(())

    def _p(self, seeds: Sequence[Variance]) -> float | None:
        """Student's t is too bold for few or coarse values, where flipping signs is exact."""
        if not self.conversations:
            return None
        if not self.value:
            return 1.0
        variance = total([self.conversations, *seeds])
        return max(self.sign_flip_p, variance.p(self.value) if variance else 0.0)

    @property
    def interval(self) -> Interval:
        """It holds 0 just where the uncorrected p is not significant."""
        if not (self.conversations and self.conversations.value and (variance := self.variance)):
            return None, None
        tested = _around(self.value, variance, 0)
        if not self.jackknife:
            return tested
        skew = self.jackknife.skew if self.jackknife.skew * self.value > 0 else 0
        cautious = total([self.jackknife.cautious_variance, *(self.seeds or ())]) or variance
        low, high = _around(self.value, cautious, skew)
        if self.sign_flip_p >= SIGNIFICANCE:
            return min(low, 0.0), max(high, 0.0)
        # The longer interval must not cross 0 where the test says that the difference is real.
        if low <= 0 < tested[0]:
            low = tested[0]
        if tested[1] < 0 <= high:
            high = tested[1]
        return low, high


def _around(value: float, variance: Variance, skew: float) -> tuple[float, float]:
    """Student's interval, lengthened on the side of the long tail."""
    half = variance.half_width()
    longer = abs(skew) + math.hypot(half, skew)
    return (value - half, value + longer) if skew > 0 else (value - longer, value + half)


def _rounded(changes: Numbers, scale: float) -> Numbers:
    return np.where(np.abs(changes) > ROUNDING * max(1.0, abs(scale)), changes, 0.0)
