"""`harness report`: choose results from a store, and write them as a page or a table."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from harness.errors import InputError, unknown_name
from harness.files import write_bytes
from harness.metrics.catalog import find_metric
from harness.progress import say
from harness.report import tables
from harness.report.compare import compare
from harness.report.rows import named_rows
from harness.runs.executor import Executor, Existing
from harness.runs.results import Evaluation, Result, current, load_results
from harness.runs.scorecard import Scorecard
from harness.runs.stage import Pipeline
from harness.runs.store import Store
from harness.specs import listed
from harness.suites.split import Split
from harness.suites.suite import split_name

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
    opened = Store.existing(Path(store))
    path = Path(output) if output else opened.root / "report.html"
    if path.suffix.lower() not in _FORMS:
        raise InputError(f"cannot tell the form of {path}; end it with one of {', '.join(_FORMS)}")
    stored = load_results(opened)
    evaluation = _choose_evaluation(opened, stored, suite, split and split_name(split), limit)
    results = _choose_rows(_results_of(stored, evaluation), listed(models))
    examples = Split.load(
        evaluation.split or "", opened.stage(results[0].stages["examples"]).folder
    )
    if metrics:
        results = [_with_metrics(opened, each, examples, listed(metrics)) for each in results]
    _write(opened, results, examples, path)
    return path


def write_store_report(store: Store, evaluation: Evaluation, split: Split) -> Path:
    """The report that `run` leaves: every system in the store that was scored on these examples."""
    path = store.root / "report.html"
    _write(store, _results_of(load_results(store), evaluation), split, path)
    return path


def _write(store: Store, results: Sequence[Result], split: Split, path: Path) -> None:
    comparison = compare(store, results, split)
    if table := _TABLES.get(path.suffix.lower()):
        text = table(comparison)
    else:
        from harness.report.page import render_page

        text = render_page(store, named_rows(results), split, comparison)
    write_bytes(path, text.encode())


def _results_of(stored: Sequence[Result], evaluation: Evaluation) -> list[Result]:
    results = current(each for each in stored if each.evaluation == evaluation)
    return sorted(results, key=lambda each: (not each.entrant.floor, each.entrant.label))


def _choose_evaluation(
    store: Store, stored: Sequence[Result], suite: str | None, split: str | None, limit: int | None
) -> Evaluation:
    if not stored:
        raise InputError(f"{store.root} has no results yet; `harness run` or `score` adds them")
    every = list(dict.fromkeys(result.evaluation for result in reversed(stored)))
    matching = [
        each
        for each in every
        if suite in (None, each.suite)
        and split in (None, each.split)
        and limit in (None, each.limit)
    ]
    if not matching:
        raise InputError(f"{store.root} has no such results; it has {_list(every)}")
    chosen = min(matching, key=lambda each: each.limit is not None)
    if others := [each for each in matching if each != chosen]:
        say(f"Reporting {_list([chosen])}. The store also has {_list(others)}.")
    return chosen


def _list(evaluations: Sequence[Evaluation]) -> str:
    return "; ".join(
        f"--suite {each.suite} --split {each.split}"
        + (f" --limit {each.limit}" if each.limit else "")
        if each.suite
        else f"predictions with their own references ({each.fingerprint})"
        for each in evaluations
    )


def _choose_rows(results: list[Result], models: Sequence[str]) -> list[Result]:
    """The rows with these names or labels, and the floors."""
    if not models:
        return results
    rows = named_rows(results)
    known = {*rows, *(result.entrant.label for result in results)}
    for model in set(models) - known:
        raise unknown_name("stored model", model, known)
    return [
        result
        for name, seeds in rows.items()
        for result in seeds
        if result.entrant.floor or name in models or result.entrant.label in models
    ]


def _with_metrics(store: Store, result: Result, split: Split, metrics: Sequence[str]) -> Result:
    """A metric that needs the training split cannot be measured here; its stored value stands."""
    names = [name.lower() for name in metrics]
    kept = {
        name: result.metrics[name]
        for name in names
        if name in result.metrics and find_metric(name).needs_train
    }
    scorecard = Scorecard(result.evaluation, split, [name for name in names if name not in kept])
    stages = {role: Existing(name) for role, name in result.stages.items()}
    entry = scorecard.entry(result.entrant, Pipeline(stages, stages.get("training")))
    measured = entry.finish(Executor(store))
    return replace(measured, metrics=measured.metrics | kept, shown=names)
