"""How much a score depends on the seed, and which of two systems' runs share a training."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.analysis.jackknife import ROUNDING
from harness.analysis.student import Variance


@dataclass(frozen=True)
class SeedValue:
    """One seed's value. `trainings` names the stages behind it that another seed would change."""

    value: float
    trainings: frozenset[str]

    def repeats(self, other: "SeedValue") -> bool:
        """Whether the two rest on the very same trainings.

        An edit to a model's file renames its stages, so equal contents and values count too.
        """
        contents = [{name.rpartition("-")[2] for name in run.trainings} for run in (self, other)]
        return self.trainings == other.trainings or (
            contents[0] == contents[1] and self.value == other.value
        )


def seed_variance(runs: Sequence[SeedValue]) -> list[Variance]:
    """Of the runs' mean. Nothing is known of it from one run."""
    return _scaled([run.value for run in runs], 1 / len(runs)) if runs else []


def paired_seed_variance(
    ours: Sequence[SeedValue], theirs: Sequence[SeedValue]
) -> list[Variance] | None:
    """Of the difference of two means. None if it rests on one training that is not shared.

    With m pairs among j and k runs, it is var(a - b) m / jk + var(a) (1/j - m/jk) + var(b) (1/k -
    m/jk): Welch's with no pairs, and the paired t-test's with nothing else.
    """
    if len(ours) == len(theirs) == 1 and ours[0].repeats(theirs[0]):
        return []
    if 1 in (len(ours), len(theirs)):
        return None
    if len(gaps := _paired_gaps(ours, theirs)) < 2:
        return seed_variance(ours) + seed_variance(theirs)
    shared = len(gaps) / (len(ours) * len(theirs))
    parts = _scaled(gaps, shared)
    for runs in (ours, theirs):
        parts += _scaled([run.value for run in runs], 1 / len(runs) - shared)
    return parts


def _paired_gaps(ours: Sequence[SeedValue], theirs: Sequence[SeedValue]) -> list[float]:
    """Equal seeds alone pair nothing: two designs draw different numbers from one seed."""
    gaps, free = [], list(theirs)
    for run in ours:
        sharing = (each for each in free if run.trainings & each.trainings or run.repeats(each))
        if partner := next(sharing, None):
            free.remove(partner)
            gaps.append(run.value - partner.value)
    return gaps


def _scaled(values: Sequence[float], weight: float) -> list[Variance]:
    if weight < ROUNDING or max(values) - min(values) <= ROUNDING * max(1, *map(abs, values)):
        return []
    return [Variance(float(np.var(values, ddof=1)) * weight, len(values) - 1)]
