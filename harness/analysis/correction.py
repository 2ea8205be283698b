"""A mean rating from a few ratings and a score of every response.

This is prediction-powered inference (Angelopoulos et al., 2023): the mean of the ratings, moved by
how far the rated responses' scores lie from all the scores. Whatever bias the score has is on both
sides of that difference, so it can narrow the interval but cannot favour a system.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from harness.analysis.estimate import Estimate, Gap
from harness.analysis.jackknife import Conversations
from harness.analysis.student import Variance
from harness.metrics.metric import Numbers, divide

# With fewer, leaving one out leaves too little to fit the score's weight on.
FEWEST_RATED_CONVERSATIONS = 3


@dataclass(frozen=True, eq=False)
class _PartlyRated(Conversations):
    """Most of the variance is known only from the `rated` ones."""

    rated: Conversations

    @cached_property
    def freedom(self) -> float:
        return self.rated.freedom

    @property
    def informative(self) -> int:
        return len(self.rated)


def corrected_mean(
    ratings: Numbers, scores: Numbers, weights: Numbers, conversations: Conversations
) -> Estimate | None:
    """The first three are by example, and NaN stands for no rating or no score.

    A rating's weight is the number of its conversation's examples that it stands for.
    """
    is_rated, is_scored = np.isfinite(ratings), np.isfinite(scores)
    rated = Conversations(np.unique(conversations.owners[is_rated], return_inverse=True)[1])
    if len(rated) < FEWEST_RATED_CONVERSATIONS:
        return None
    known = scores[is_scored] if is_scored.any() else np.zeros(1)
    score = np.where(is_scored, (scores - known.mean()) / (known.std() or 1), 0)
    rating, weight = np.nan_to_num(ratings), weights * is_rated
    both = weight * is_scored
    columns = [weight, weight * rating, is_scored, score, score**2]
    columns += [both, both * rating, both * score, both * score**2, both * score * rating]
    sums = conversations.sums(np.column_stack(columns))
    estimate = Estimate.of(_corrected, [[sums]], _PartlyRated(conversations.owners, rated))
    return replace(estimate, support=None)


def _corrected(sums: Numbers) -> Numbers:
    """The slope is fitted again for each conversation left out, so the interval pays for it."""
    rated, rating, scored, score, square, both, *moments = np.moveaxis(sums, -1, 0)
    own_rating, own_score, own_square, product = (divide(each, both) for each in moments)
    mean_score = divide(score, scored)
    # The larger spread, or rated scores that happen to be alike would be extrapolated wildly.
    spread = np.maximum(own_square - own_score**2, divide(square, scored) - mean_score**2)
    slope = divide(product - own_score * own_rating, np.where(spread > 1e-9, spread, 0))
    # Responses without a score count by their ratings alone.
    return divide(rating, rated) + divide(both, rated) * slope * (mean_score - own_score)


def corrected_gap(a: Estimate, b: Estimate) -> Gap:
    """A test is no more certain than the rated conversations allow."""
    gap = a - b
    if not (gap.conversations and a.jackknife and b.jackknife):
        return gap
    count = min(a.jackknife.conversations.informative, b.jackknife.conversations.informative)
    variance = Variance(gap.conversations.value, min(gap.conversations.freedom, count - 1))
    return replace(gap, conversations=variance, sign_flip_p=max(gap.sign_flip_p, 2 ** (1 - count)))
