"""How much a score depends on the choice of conversations, found by leaving out each in turn."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from harness.analysis.student import Variance
from harness.metrics.metric import Numbers

# Changes under this share of a score are rounding errors.
ROUNDING = 1e-11
_FLIPPED_EXACTLY = 12
_NORMAL_QUANTILE = 1.96


@dataclass(frozen=True, eq=False)
class Conversations:
    """`owners` numbers each example's conversation, in the order of the conversations' names."""

    owners: NDArray[np.intp]

    @classmethod
    def named(cls, names: Sequence[str]) -> Self:
        numbers = {name: number for number, name in enumerate(sorted(set(names)))}
        return cls(np.array([numbers[name] for name in names]))

    @classmethod
    def sized(cls, sizes: Sequence[int] | NDArray[np.integer]) -> Self:
        return cls(np.repeat(np.arange(len(sizes)), sizes))

    @cached_property
    def sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.owners)

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def informative(self) -> int:
        """How many of them a verdict can rest on."""
        return len(self)

    @cached_property
    def shares(self) -> Numbers:
        return self.sizes / len(self.owners)

    @cached_property
    def freedom(self) -> float:
        """One fewer than their number if they are of one size, and near 1 if one dominates.

        This is Satterthwaite's tr(M)² / tr(M²), for the covariance M of the jackknife's changes
        where a conversation's turns all score alike: M[i, j] = g[i] g[j] (δ[i, j] + h[i] + h[j]).
        """
        shares = self.shares
        g2, h = (shares / (1 - shares)) ** 2, (shares @ shares) / 2 - shares
        diagonal = g2 * (1 + 2 * h)
        squares = g2**2 @ (1 + 4 * h) + 2 * g2.sum() * (g2 @ h**2) + 2 * (g2 @ h) ** 2
        return max(1.0, float(diagonal.sum() ** 2 / squares)) if len(self) > 2 else 1.0

    def sums(self, table: Numbers) -> Numbers:
        """From [examples, columns] to `left_out_sums`."""
        by_conversation = [np.bincount(self.owners, column) for column in table.T]
        return left_out_sums(np.column_stack(by_conversation))


def left_out_sums(by_conversation: Numbers) -> Numbers:
    """[1 + conversations, columns]: the sums of all, and then without each conversation."""
    whole = by_conversation.sum(axis=0, keepdims=True)
    return np.concatenate([whole, whole - by_conversation])


def support(formula: Callable[[Numbers], Numbers], sums: Numbers) -> int | None:
    """The fewest conversations whose counts keep a score above 0, from its `left_out_sums`.

    For BLEU-4, they are those with a matching 4-gram. None if no column of counts does that.
    """
    with np.errstate(all="ignore"):
        needed = formula(sums[0] * (1 - np.eye(sums.shape[1]))) == 0
    counts = (sums[1:] != sums[0]).sum(axis=0)[needed]
    return int(counts.min()) if len(counts) else None


@dataclass(frozen=True, eq=False)
class Jackknife:
    """`changes` is a value less what it would be without each conversation."""

    changes: Numbers
    conversations: Conversations

    @cached_property
    def variance(self) -> Variance:
        count, squares = len(self.changes), self.changes**2
        if not (summed := float(squares.sum())):
            return Variance(0, 1)
        # A variance that comes from a few conversations, as with rare events, is less certain.
        excess = float(squares @ squares) / summed**2 - 1 / count
        freedom = min(count - 1, 2 / excess if excess > 0 else math.inf)
        return Variance(summed * (count - 1) / count, freedom)

    @property
    def cautious_variance(self) -> Variance:
        """For intervals, which have no sign flips to guard them where sizes are uneven."""
        return Variance(self.variance.value, min(self.variance.freedom, self.conversations.freedom))

    @cached_property
    def skew(self) -> float:
        """How far a score interval's centre lies from the value. For rare events it is Wilson's."""
        squares = self.changes**2
        if not (summed := float(squares.sum())):
            return 0.0
        return _NORMAL_QUANTILE**2 * float(squares @ self.changes) / (2 * summed)

    def sign_flip_p(self, difference: float) -> float:
        """The chance of so large a difference if each conversation could favour either side.

        The largest parts are flipped in every way, and the sum of the rest is taken as normal.
        """
        from scipy.special import ndtr

        shares = self.conversations.shares
        parts = shares * difference + (1 - shares) * self.changes
        # A corpus metric is not quite the sum of its parts.
        observed, sizes = abs(float(parts.sum())), np.sort(np.abs(parts))
        largest, rest = sizes[-_FLIPPED_EXACTLY:], sizes[:-_FLIPPED_EXACTLY]
        flipped, slack = _signs(len(largest)) @ largest, 1e-4 * float(sizes[-1])
        if (spread := math.sqrt(rest @ rest)) <= slack:
            return float(np.mean(np.abs(flipped) >= observed - slack))
        return min(1.0, 2 * float(ndtr((flipped - observed) / spread).mean()))


@cache
def _signs(count: int) -> Numbers:
    """[2^count, count]: every pattern of signs."""
    return 1.0 - 2 * ((np.arange(1 << count)[:, None] >> np.arange(count)) & 1)
