"""Choosing a sweep's winner from its grid's scores on validation."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from harness.analysis.estimator import Estimator, Mask, Measured
from harness.analysis.jackknife import ROUNDING
from harness.metrics.catalog import find_metric
from harness.runs.sweeps import LENGTH
from harness.split import Split
from harness.store.results import Result
from harness.store.store import Store
from harness.store.sweeps import GridPoint, Sweep


def decided(
    sweep: Sweep, outcomes: Sequence[list[Result] | str], store: Store, split: Split
) -> Sweep:
    """`outcomes` has each point's result for every seed, or else why it failed."""
    rows = {str(place): each for place, each in enumerate(outcomes) if not isinstance(each, str)}
    metrics = {name: find_metric(name) for name in (sweep.metric, LENGTH)}
    measured = Estimator(store, rows, metrics, split.examples).measure()
    scored = {int(row): own[sweep.metric] for row, own in measured.items() if sweep.metric in own}
    # A metric may not apply to some outputs, and no point is to win by leaving the hard ones out.
    shared = np.all([each.covered for each in scored.values()], axis=0)
    obstacle = _obstacle(sweep.metric, scored, shared)
    points = []
    for place, (point, outcome) in enumerate(zip(sweep.points, outcomes, strict=True)):
        if isinstance(outcome, str):
            points.append(replace(point, failure=outcome))
        elif obstacle or place not in scored:
            points.append(replace(point, failure=obstacle or f"it has no {sweep.metric}"))
        else:
            length = measured[str(place)].get(LENGTH)
            stages = sorted({name for result in outcome for name in result.all_stages})
            point = replace(point, length=length.score.value if length else None, stages=stages)
            points.append(_with_score(point, scored[place], shared))
    sign = 1 if sweep.better == "higher" else -1
    values = {n: sign * each.value for n, each in enumerate(points) if each.value is not None}
    if not values:
        return replace(sweep, points=points)
    best = max(values.values())
    winner, *tied = (n for n in values if best - values[n] <= ROUNDING * max(1, abs(best)))
    seeds = [each.info.seed for each in rows[str(winner)] if each.info.seed is not None]
    examples = int(shared.sum())
    return replace(sweep, points=points, examples=examples, seeds=seeds, winner=winner, tied=tied)


def _obstacle(metric: str, scored: Mapping[int, Measured], shared: Mask) -> str | None:
    if len({each.score.signature for each in scored.values()}) > 1:
        return f"{metric} has different signatures within the grid, so its scores do not compare"
    return None if shared.any() else f"no example has a {metric} at every point of the grid"


def _with_score(point: GridPoint, measured: Measured, shared: Mask) -> GridPoint:
    estimate = measured.on(shared)
    low, high = estimate.interval(*measured.metric.bounds)
    values = [each.value for each in estimate.runs]
    sd = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return replace(point, value=estimate.value, low=low, high=high, sd=sd)
