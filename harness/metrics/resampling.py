"""The bootstrap over conversations: intervals and paired tests from per-example rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.files import hash_value
from harness.metrics.metric import Numbers

DRAWS = 1000
SEED = 20240
CONFIDENCE = 0.95
_WEIGHTS_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class Estimate:
    """A score, and its value in each draw. Without `draws` it cannot be resampled."""

    value: float
    draws: Numbers | None
    units: int

    def __sub__(self, other: "Estimate") -> "Estimate":
        draws = None if self.draws is None or other.draws is None else self.draws - other.draws
        return Estimate(self.value - other.value, draws, self.units)

    @property
    def interval(self) -> tuple[float | None, float | None]:
        if self.draws is None:
            return None, None
        low, high = np.quantile(self.draws, [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        return float(low), float(high)

    @property
    def p(self) -> float | None:
        """Two-sided, that the true value is 0.

        Counting draws could give nothing under 1 / DRAWS, which a correction for many pairs would
        never pass. So this is Student's t on the draws' standard error.
        """
        from scipy.special import stdtr

        if self.draws is None:
            return None
        # The bootstrap understates a variance by (units - 1) / units.
        error = float(self.draws.std(ddof=1)) * (self.units / (self.units - 1)) ** 0.5
        if abs(self.value) < 1e-12:
            return 1.0
        return float(2 * stdtr(self.units - 1, -abs(self.value) / error)) if error else 0.0


def resampled_sums(tables: Sequence[Numbers], units: Sequence[str]) -> tuple[list[Numbers], int]:
    """Each table's column sums, [1 + DRAWS, columns], and the number of units.

    Tables are [examples, columns], and `units` names each example's conversation. Row 0 is the
    plain sum. The draws depend on the units alone, so they pair up across calls too.
    """
    numbers = {name: number for number, name in enumerate(sorted(set(units)))}
    count, owners = len(numbers), np.array([numbers[name] for name in units])
    columns = [column for table in tables for column in table.T]
    by_unit = np.column_stack([np.bincount(owners, column, count) for column in columns])
    random, sums = np.random.default_rng(SEED), [by_unit.sum(axis=0, keepdims=True)]
    block = max(1, _WEIGHTS_AT_ONCE // count)
    for start in range(0, DRAWS, block):
        picks = random.integers(count, size=(min(block, DRAWS - start), count))
        weights = np.array([np.bincount(row, minlength=count) for row in picks], np.float64)
        sums.append(weights @ by_unit)
    ends = np.cumsum([table.shape[1] for table in tables])
    return np.split(np.concatenate(sums), ends[:-1], axis=1), count


def draws_signature(units: int) -> str:
    """Stored draws pair up only where this is equal: NumPy does not promise the same stream."""
    return (
        f"{DRAWS}-{hash_value(np.random.default_rng(SEED).integers(units, size=64).tolist())[:8]}"
    )


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist()
