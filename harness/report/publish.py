"""`harness report`: choose results from a store, and write them as a page or a table."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from harness.errors import InputError
from harness.files import write_bytes
from harness.metrics.catalog import find_metric, metric_names
from harness.report import tables
from harness.report.compare import compare
from harness.report.rows import named_rows
from harness.runs.executor import Executor, Existing
from harness.runs.results import Evaluation, Result
from harness.runs.scorecard import Scorecard
from harness.runs.stage import Pipeline
from harness.runs.store import Store
from harness.runs.stored import Stored
from harness.specs import listed
from harness.suites.split import Split

_TABLES = {".md": tables.markdown, ".tex": tables.latex, ".csv": tables.spreadsheet}
_FORMS = (".html", *_TABLES)


def write_report(
    store: str | PathLike[str] = "runs",
    *,
    suite: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    models: Sequence[str] = (),
    metrics: Sequence[str] = (),
    output: str | PathLike[str] | None = None,
) -> Path:
    """Write a report of one split's results, and return its path. It needs no data or weights.

    Of the splits that match, it takes the last one scored, and a whole one before a partial one.
    `metrics` replaces the stored list, and any that are new are measured from the predictions.
    """
    path = Path(output) if output else Path(store, "report.html")
    if path.suffix.lower() not in _FORMS:
        raise InputError(f"cannot tell the form of {path}; end it with one of {', '.join(_FORMS)}")
    stored = Stored.open(store, suite, split, limit)
    wanted = stored.named(listed(models)) if models else stored.rows
    results = [
        result
        for name, seeds in stored.rows.items()
        for result in seeds
        if name in wanted or result.entrant.floor
    ]
    if metrics:
        results = [
            _with_metrics(stored.store, each, stored.examples, listed(metrics)) for each in results
        ]
    _write(stored.store, results, stored.examples, path)
    return path


def write_store_report(store: Store, evaluation: Evaluation, split: Split) -> Path:
    """The report that `run` leaves: every system in the store that was scored on these examples."""
    path = store.root / "report.html"
    _write(store, Stored.of(store, evaluation).results, split, path)
    return path


def _write(store: Store, results: Sequence[Result], split: Split, path: Path) -> None:
    comparison = compare(store, results, split)
    if table := _TABLES.get(path.suffix.lower()):
        text = table(comparison)
    else:
        from harness.report.page import render_page

        text = render_page(store, named_rows(results), split, comparison)
    write_bytes(path, text.encode())


def _with_metrics(store: Store, result: Result, split: Split, metrics: Sequence[str]) -> Result:
    """A metric that needs the training split cannot be measured here; its stored value stands."""
    names = metric_names(metrics)
    kept = {
        name: result.metrics[name]
        for name in names
        if name in result.metrics and find_metric(name).needs_train
    }
    scorecard = Scorecard(result.evaluation, split, [name for name in names if name not in kept])
    stages = {role: Existing(name) for role, name in result.stages.items()}
    earlier = {role: Existing(name) for role, name in result.trainings.items()}
    entry = scorecard.entry(result.entrant, Pipeline(stages, earlier.pop("", None), earlier))
    measured = entry.finish(Executor(store))
    return replace(measured, metrics=measured.metrics | kept, shown=names)
