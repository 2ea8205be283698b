"""Which of a store's rows a report has, in what order, and under what names and prices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pydantic import ValidationError

from harness.errors import InputError, explain, unknown_name
from harness.report.view import View, display_names
from harness.runs.metric_plan import with_metrics
from harness.settings import Prices
from harness.specs import listed
from harness.store.results import Result, named_rows
from harness.store.selection import StoredResults


def chosen_results(
    stored: StoredResults, models: Sequence[str], metrics: Sequence[str], device: str
) -> list[Result]:
    """The rows with these names or labels, and the floors."""
    return measured(stored, asked_rows(stored, models), metrics, device)


def asked_rows(
    stored: StoredResults, models: Sequence[str], baseline: str | None = None, floors: bool = True
) -> list[str]:
    """In the order to show them: the floors and the baseline, if not named, and then the rest."""
    is_floor = {name: seeds[0].info.floor for name, seeds in stored.rows.items()}
    named = [name for model in models for name in stored.named([model])]
    if not models:
        named = [name for name in stored.rows if not is_floor[name]]
    first = [name for name in stored.rows if is_floor[name]] if floors else []
    if baseline:
        first.append(_row_of(stored, baseline))
    if models:
        first = [name for name in first if name not in named]
    if not (rows := list(dict.fromkeys([*first, *named]))):
        raise InputError("only floors have been scored on these examples; leave out --no-floors")
    return rows


def _row_of(stored: StoredResults, model: str) -> str:
    row = stored.one(model).info.row
    return next(name for name, seeds in stored.rows.items() if seeds[0].info.row == row)


def measured(
    stored: StoredResults, rows: Sequence[str], metrics: Sequence[str], device: str
) -> list[Result]:
    return [
        with_metrics(stored.store, result, stored.examples, metrics, device) if metrics else result
        for name, seeds in stored.rows.items()
        for result in seeds
        if name in rows
    ]


def view_of(
    stored: StoredResults,
    asked: Sequence[str],
    results: Sequence[Result],
    names: Mapping[str, str] | Sequence[str],
    baseline: str | None,
) -> View:
    # A row's name says how it differs from its namesakes, so it is shorter where they are left out.
    by_row = {seeds[0].info.row: name for name, seeds in named_rows(results).items()}
    shown = {name: by_row[stored.rows[name][0].info.row] for name in asked}
    # A floor that was added for this report's metrics comes first.
    shown = {name: name for name in by_row.values() if name not in shown.values()} | shown
    metrics = dict.fromkeys(name for each in results for name in each.shown)
    typed = names if isinstance(names, Mapping) else listed(names)
    of_systems, of_metrics = display_names(typed, shown, metrics)
    systems = {shown[name]: text for name, text in of_systems.items()}
    if baseline:
        if len(shown) < 2:
            raise InputError(f"there is no other system to compare with {baseline}")
        row = shown[_row_of(stored, baseline)]
        baseline = systems.get(row, row)
    return View(list(shown.values()), systems, of_metrics, baseline)


def priced(
    results: Sequence[Result], stored: StoredResults, prices: Mapping[str, float | str]
) -> list[Result]:
    """A price without a system's name is for all but the floors. The store is not changed."""
    by_row: dict[str, dict[str, float | str]] = {}
    for typed in sorted(prices, key=lambda each: ":" in each):
        name, _, key = typed.rpartition(":")
        if key not in Prices.model_fields:
            raise unknown_name("price", key, Prices.model_fields)
        infos = [stored.one(name).info] if name else [r.info for r in results if not r.info.floor]
        for info in infos:
            by_row.setdefault(info.row, {})[key] = prices[typed]
    try:
        checked = {row: dict(Prices.model_validate(each)) for row, each in by_row.items()}
    except ValidationError as error:
        raise InputError(explain(error)) from None
    return [
        replace(r, info=replace(r.info, settings=r.info.settings | checked.get(r.info.row, {})))
        for r in results
    ]
