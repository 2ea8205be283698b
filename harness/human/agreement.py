"""How far annotators agree: all together, and each with the rest."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from harness.metrics.rubric import Level

# By item and annotator.
Judgements = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class AnnotatorAgreement:
    """One annotator against the others on the items that they share.

    `exact` is the percentage of the others' ratings that equal theirs. `correlation` is Spearman's
    with the others' mean, and `offset` how far above that mean they rate.
    """

    shared: int
    exact: float | None
    correlation: float | None
    offset: float | None


def krippendorff_alpha(units: Iterable[Iterable[float]], level: Level) -> float | None:
    """A unit is one item's ratings. None without an item rated twice, or without any variation."""
    counted = [counts for counts in map(Counter, units) if counts.total() > 1]
    values = np.array(sorted({value for counts in counted for value in counts}))
    if len(values) < 2:
        return None
    table = np.array([[counts[value] for value in values.tolist()] for counts in counted], float)
    # An item's pairs of a rating with itself are in here too, but at distance 0.
    coincidences = (table / (table.sum(1, keepdims=True) - 1)).T @ table
    totals = table.sum(0)
    places = np.cumsum(totals) - totals / 2 if level == "ordinal" else values
    gaps = places[:, None] - places
    distances = gaps != 0 if level == "nominal" else gaps**2
    expected = np.outer(totals, totals) / (totals.sum() - 1)
    return float(1 - (coincidences * distances).sum() / (expected * distances).sum())


def standing(annotator: str, judgements: Judgements) -> AnnotatorAgreement:
    shared = [
        (given[annotator], [value for name, value in given.items() if name != annotator])
        for given in judgements.values()
        if annotator in given and len(given) > 1
    ]
    if not shared:
        return AnnotatorAgreement(0, None, None, None)
    own, rest = [value for value, _ in shared], [fmean(others) for _, others in shared]
    exact = 100 * fmean([value == other for value, others in shared for other in others])
    return AnnotatorAgreement(len(shared), exact, spearman(own, rest), fmean(own) - fmean(rest))


def spearman(a: Sequence[float], b: Sequence[float]) -> float | None:
    """None for fewer than three pairs, or where one side never varies."""
    if len(a) < 3 or len(set(a)) < 2 or len(set(b)) < 2:
        return None
    return float(np.corrcoef(_ranks(a), _ranks(b))[0, 1])


def _ranks(values: Sequence[float]) -> np.ndarray:
    # scipy.stats has this, but takes longer to import than a report takes to build.
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - (counts - 1) / 2)[places]
