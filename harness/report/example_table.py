"""Each example's own scores, with a row for each system and seed."""

import math
from collections.abc import Iterator
from typing import Any

from harness.analysis.comparer import Comparer
from harness.report import wording
from harness.report.tables import Table
from harness.store.results import Result


def examples_table(comparer: Comparer) -> Table:
    """`seed` and `failed` are columns only where some row needs them."""
    records = [
        record
        for name, seeds in comparer.rows.items()
        for result in seeds
        for record in _records(comparer, name, result)
    ]
    names = ["id", "system"]
    if any(len(seeds) > 1 for seeds in comparer.rows.values()):
        names.append("seed")
    header = [*names, *comparer.shown]
    if any(record["failed"] for record in records):
        header.append("failed")
    return Table(
        "Each example's own scores. A cell is blank where the metric does not apply, or failed.",
        header,
        [[_cell(record.get(name)) for name in header] for record in records],
        [{name: record.get(name) for name in header} for record in records],
        names=len(names),
    )


def _records(comparer: Comparer, system: str, result: Result) -> Iterator[dict[str, Any]]:
    estimator = comparer.estimator
    # A metric that is not additive, such as distinct-1, has a value only for the whole split.
    metrics = [n for n in comparer.shown if n in result.metrics and comparer.metrics[n].additive]
    values = {name: estimator.per_example(result, name).tolist() for name in metrics}
    failed = {
        name: {n for stage in result.metrics[name] for n in estimator.measurements(stage).failed}
        for name in metrics
    }
    for place, example in enumerate(comparer.split.examples):
        yield {name: own[place] for name, own in values.items() if math.isfinite(own[place])} | {
            "id": example.id,
            "system": system,
            "seed": result.info.seed,
            "failed": "; ".join(name for name in metrics if place in failed[name]),
        }


def _cell(value: object) -> str:
    if value is None:
        return ""
    return wording.number(value) if isinstance(value, float) else str(value)
