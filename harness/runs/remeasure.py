"""Measuring other metrics on a stored result, from its predictions alone."""

from collections.abc import Sequence
from dataclasses import replace

from harness.errors import HarnessError
from harness.metrics.catalog import find_metric, metric_names
from harness.runs.executor import Executor, Existing
from harness.runs.results import Result
from harness.runs.scorecard import Scorecard
from harness.runs.stage import Pipeline
from harness.runs.store import Store
from harness.suites.split import Split


def with_metrics(
    store: Store, result: Result, split: Split, metrics: Sequence[str], device: str = "auto"
) -> Result:
    """The store keeps the measurements, and no result of them, so later reports are as before.

    A metric that needs the training split cannot be measured here; its stored value stands.
    """
    names = metric_names(metrics)
    fixed = [name for name in names if name in result.shown and find_metric(name).needs_train]
    typed = [each for each in metrics if each.lower() not in fixed]
    stages = {role: Existing(name) for role, name in result.stages.items()}
    earlier = {role: Existing(name) for role, name in result.trainings.items()}
    pipeline = Pipeline(stages, earlier.pop("", None), earlier)
    entry = Scorecard(result.evaluation, split, typed).entry(result.entrant, pipeline)
    measured = entry.measure(Executor(store, device=device))
    for what, why in entry.failures.items():
        raise HarnessError(f"{what} failed: {why}")
    kept = {name: result.metrics[name] for name in fixed if name in result.metrics}
    return replace(measured, metrics=measured.metrics | kept, shown=names, time=result.time)
