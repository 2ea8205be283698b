"""Each example's own scores, for finding where one system beats another."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.analysis.ranking import headline_first
from harness.metrics.metric import Numbers
from harness.report.contents import Contents
from harness.store.results import Result

# Scores that agree to this many digits differ only by the order of their arithmetic.
_EXACT_DIGITS = 12
_FEWER_DIGITS = (8, 5, 3)


def example_scores(
    contents: Contents, results: Sequence[Result], places: list[int]
) -> list[dict[str, Any]]:
    """For each metric, `values` and `signatures` by system. Both are None where it has no score."""
    found = []
    names = headline_first(contents.shown, contents.evaluation.headline)
    # The first is the default, and single examples mostly score 0 on BLEU.
    for name in sorted(names, key=lambda each: "bleu" in each):
        metric, estimator = contents.metrics[name], contents.estimator
        having = [n for n, result in enumerate(results) if name in result.metrics]
        if not having:
            continue
        values: dict[int, Numbers] = {}
        if metric.additive:
            exact = np.array([estimator.per_example(results[n], name)[places] for n in having])
            values = dict(zip(having, shortened(exact), strict=True))
        signatures = {n: estimator.signature(name, results[n]) for n in having}
        kinds = list(dict.fromkeys(signatures.values()))
        found.append(
            {
                "name": name,
                "better": metric.better,
                "additive": metric.additive,
                "values": [values.get(n) for n in range(len(results))],
                "signatures": {str(n): kinds.index(each) for n, each in signatures.items()},
            }
        )
    return found


def shortened(scores: Numbers) -> Numbers:
    """[systems, examples], each example with as few digits as keep its systems' order and ties.

    Whole floats would take most of a page's room.
    """
    exact = _rounded(np.where(np.isfinite(scores), scores, np.nan), _EXACT_DIGITS)
    found, steps = exact, _steps(exact)
    for digits in _FEWER_DIGITS:
        shorter = _rounded(exact, digits)
        found = np.where(_steps(shorter) == steps, shorter, found)
    return found


def _rounded(values: Numbers, digits: int) -> Numbers:
    sizes = np.log10(np.abs(values), out=np.zeros_like(values), where=np.abs(values) > 1e-200)
    places = digits - 1 - np.floor(sizes)
    # Dividing by a whole power of ten gives the float that prints as the short decimal.
    up, down = 10.0 ** np.maximum(places, 0), 10.0 ** np.maximum(-places, 0)
    rounded: Numbers = np.round(values * up / down) * down / up
    return rounded


def _steps(scores: Numbers) -> Any:
    """For each example, its number of different scores, less one."""
    return (np.diff(np.sort(scores, axis=0), axis=0) > 0).sum(axis=0)
