"""`harness report`: choose results from a store, and write them as a page or a table."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from harness.errors import InputError, explain, unknown_name
from harness.files import write_bytes
from harness.progress import say
from harness.report.contents import TABLES, Contents
from harness.report.public import (
    LEFT_OUT,
    PathShortener,
    public_table,
    publishing,
    without_data_names,
)
from harness.report.tables import FORMS
from harness.runs.metric_plan import with_metrics
from harness.settings import Prices
from harness.specs import check_device, listed
from harness.split import Split
from harness.store.failures import open_failures
from harness.store.results import Evaluation, Result
from harness.store.selection import StoredResults
from harness.store.store import Store

_PAGE = ".html"


def write_report(
    store: str | PathLike[str] = "runs",
    *,
    suite: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    models: Sequence[str] = (),
    metrics: Sequence[str] = (),
    output: str | PathLike[str] | None = None,
    table: str | None = None,
    text: bool | None = None,
    device: str = "auto",
    prices: Mapping[str, float | str] | None = None,
) -> Path:
    """Write a report of one split's results, and return its path. It needs no data or weights.

    Of the splits that match, it takes the last one scored, and a whole one before a partial one.
    `metrics` replaces the stored list, and any that are new are measured from the predictions.
    `table` chooses what a file that is not a page holds. Without `text`, which is the default for
    a table other than `examples`, it is fit to publish: it has no examples, no names from a user's
    data and no folders. `prices`, such as `input_price`, replace those of the systems' settings;
    one for a single system is `NAME:input_price`.
    """
    path = Path(output) if output else Path(store, "report.html")
    form = path.suffix.lower()
    if form not in (_PAGE, *FORMS):
        raise InputError(
            f"cannot tell the form of {path}; end it with one of {_PAGE}, {', '.join(FORMS)}"
        )
    if table and table not in TABLES:
        raise unknown_name("table", table, TABLES)
    if table and form == _PAGE:
        raise InputError(f"a page has every table; for one, end -o with one of {', '.join(FORMS)}")
    if table == "examples" and text is False:
        raise InputError("the examples table names each example by its id; leave out --no-text")
    stored = StoredResults.open(store, suite, split, limit)
    results = _chosen(stored, listed(models), listed(metrics), check_device(device))
    results = _priced(results, stored, prices or {})
    examples, shortener = stored.examples, None
    text = (form == _PAGE or table == "examples") if text is None else text
    if not text:
        results, examples = without_data_names(results, examples)
        failures = open_failures(stored.store, results[-1].evaluation)
        shortener = PathShortener(results, [each.label for each in failures])
        if LEFT_OUT in results[-1].evaluation.notes and (form == _PAGE or table == "slices"):
            say(LEFT_OUT)
    contents = Contents(stored.store, results, examples)
    with publishing(shortener):
        if form == _PAGE:
            return _write_page(contents, path, text)
        tables = [public_table(each) for each in TABLES[table or "scores"](contents) if each.rows]
    if not tables:
        raise InputError(f"these results have no {table} table")
    write_bytes(path, FORMS[form](tables).encode())
    return path


def write_store_report(store: Store, evaluation: Evaluation, split: Split) -> Path:
    """The report that `run` leaves: every system in the store that was scored on these examples."""
    contents = Contents(store, StoredResults.of(store, evaluation).results, split)
    return _write_page(contents, store.root / "report.html", text=True)


def _write_page(contents: Contents, path: Path, text: bool) -> Path:
    from harness.report.page import render_page

    write_bytes(path, render_page(contents, text).encode())
    return path


def _chosen(
    stored: StoredResults, models: Sequence[str], metrics: Sequence[str], device: str
) -> list[Result]:
    """The rows with these names or labels, and the floors."""
    wanted = stored.named(models) if models else stored.rows
    return [
        with_metrics(stored.store, result, stored.examples, metrics, device) if metrics else result
        for name, seeds in stored.rows.items()
        for result in seeds
        if name in wanted or result.info.floor
    ]


def _priced(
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
