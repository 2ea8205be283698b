"""Each example's own scores, with a row for each system and seed."""

import math
from typing import Any

import numpy as np

from harness.analysis.comparer import Comparer
from harness.metrics.metric import Numbers
from harness.report import wording
from harness.report.tables import Table
from harness.store.results import Result


def example_columns(comparer: Comparer) -> dict[str, Any]:
    """`id`, `conversation`, `system`, `seed`, an array for each metric, and `failed`."""
    examples = [comparer.split.examples[place] for place in comparer.chosen]
    runs = [(name, result) for name, seeds in comparer.rows.items() for result in seeds]
    return {
        "id": [each.id for each in examples] * len(runs),
        "conversation": [each.conversation for each in examples] * len(runs),
        "system": [name for name, _ in runs for _ in examples],
        "seed": [result.info.seed for _, result in runs for _ in examples],
        **{
            metric: np.concatenate([_values(comparer, result, metric) for _, result in runs])
            for metric in comparer.shown
        },
        "failed": [names for _, result in runs for names in _failed(comparer, result)],
    }


def examples_table(comparer: Comparer) -> Table:
    """`seed` and `failed` are columns only where some row needs them."""
    columns, names = example_columns(comparer), ["id", "system"]
    if any(len(seeds) > 1 for seeds in comparer.rows.values()):
        names.append("seed")
    for metric in comparer.shown:
        columns[metric] = [None if math.isnan(n) else n for n in columns[metric].tolist()]
    header = [*names, *comparer.shown]
    if any(columns["failed"]):
        header.append("failed")
    rows = list(zip(*map(columns.__getitem__, header), strict=True))
    return Table(
        "Each example's own scores. A cell is blank where the metric does not apply, or failed.",
        header,
        [list(map(_cell, row)) for row in rows],
        [dict(zip(header, row, strict=True)) for row in rows],
        names=len(names),
    )


def _has_values(comparer: Comparer, result: Result, metric: str) -> bool:
    """A metric that is not additive, such as distinct-1, has a value only for the whole split."""
    return metric in result.metrics and comparer.metrics[metric].additive


def _values(comparer: Comparer, result: Result, metric: str) -> Numbers:
    if not _has_values(comparer, result, metric):
        return np.full(len(comparer.chosen), np.nan)
    values = comparer.estimator.per_example(result, metric)
    if len(comparer.chosen) < len(values):
        values = values[comparer.chosen]
    return np.where(np.isfinite(values), values, np.nan)


def _failed(comparer: Comparer, result: Result) -> list[str | None]:
    """For each example, the metrics that failed on it."""
    found: dict[int, list[str]] = {}
    for metric in comparer.shown:
        if _has_values(comparer, result, metric):
            parts = map(comparer.estimator.measurements, result.metrics[metric])
            for place in {place for each in parts for place in each.failed}:
                found.setdefault(place, []).append(metric)
    return ["; ".join(found[place]) if place in found else None for place in comparer.chosen]


def _cell(value: object) -> str:
    if value is None:
        return ""
    return wording.number(value) if isinstance(value, float) else str(value)
