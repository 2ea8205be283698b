"""`harness report`: choose results from a store, and write them as a page, a table or a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from pydantic import ValidationError

from harness.commands.report_target import Target
from harness.errors import InputError, explain, unknown_name
from harness.files import write_bytes
from harness.progress import say
from harness.report.captions import sentences
from harness.report.contents import TABLES, Contents
from harness.report.figures import FigureChoice
from harness.report.page_size import width_in_points
from harness.report.public import (
    LEFT_OUT,
    PathShortener,
    public_table,
    publishing,
    without_data_names,
)
from harness.report.tables import FORMS, Table
from harness.report.tables.latex_text import OTHER_SCRIPT
from harness.report.view import View, display_names
from harness.runs.metric_plan import with_metrics
from harness.runs.pasting import pasting_results
from harness.settings import Prices
from harness.specs import check_device, listed
from harness.store.failures import open_failures
from harness.store.results import Result, named_rows
from harness.store.selection import StoredResults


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
    figure: str | None = None,
    cost: str | None = None,
    floors: bool = True,
    names: Mapping[str, str] | Sequence[str] = (),
    baseline: str | None = None,
    intervals: bool = False,
    by: str | None = None,
    width: str | None = None,
    caption: str | None = None,
    label: str | None = None,
) -> Path:
    """Write a report of one split's results, and return its path. It needs no data or weights.

    Of the splits that match, it takes the last one scored, and a whole one before a partial one.
    `models` keeps those rows, in that order, after the floors.
    `metrics` replaces the stored list, and any that are new are measured from the predictions.
    `table` or `figure` chooses what a file that is not a page holds, and `cost` the axis of the
    figure of that name. Without `text`, which is the default for a figure and for a table other
    than `examples`, it is fit to publish: it has no examples, no names from a user's data and no
    folders. `prices`, such as `input_price`, replace those of the systems' settings; one for a
    single system is `NAME:input_price`.

    For a paper, `names` are the display names of systems and metrics. `baseline` adds each system's
    difference from that one, and `by` keeps one label's slices. `width` is `column`, `page` or a
    length such as `5.5in`. `caption` comes before the method, and `label` is LaTeX's.
    """
    path = Path(output) if output else Path(store, "report.html")
    target = Target.of(path, table, figure)
    target.check_options(
        baseline=baseline,
        intervals=intervals,
        by=by,
        cost=cost,
        width=width,
        caption=caption,
        label=label,
    )
    if table == "examples" and text is False:
        raise InputError("the examples table names each example by its id; leave out --no-text")
    points = width_in_points(width) if width else None
    stored = StoredResults.open(store, suite, split, limit)
    asked = _asked_rows(stored, listed(models), baseline, floors)
    results = _measured(stored, asked, listed(metrics), check_device(device))
    if floors:
        results += pasting_results(stored.store, results, stored.examples, listed(metrics), device)
    results = _priced(results, stored, prices or {})
    view = _view(stored, asked, results, names, baseline)
    if view.metrics and target.kind == "page":
        raise InputError("a page calls metrics by their own names; --name renames only its systems")
    examples, shortener = stored.examples, None
    text = (target.kind == "page" or table == "examples") if text is None else text
    if not text:
        results, examples = without_data_names(results, examples)
        failures = open_failures(stored.store, results[-1].evaluation)
        shortener = PathShortener(results, [each.label for each in failures])
        if LEFT_OUT in results[-1].evaluation.notes and target.has_slices:
            say(LEFT_OUT)
    # A study has an order of its own, which holds unless another is asked for.
    order = view.order if models or baseline else ()
    view = replace(view, order=order, intervals=intervals, slice=by)
    contents = Contents(stored.store, results, examples, view=view)
    with publishing(shortener):
        if target.kind == "page":
            return _write_page(contents, path, text)
        if target.kind == "figure":
            choice = FigureChoice(target.name, bool(metrics), cost, points)
            return _write_figure(contents, choice, path, target.form)
        tables = [public_table(each) for each in TABLES[target.name](contents) if each.rows]
    if not tables:
        raise InputError(f"these results have no {target.name} table")
    tables = [
        replace(
            each,
            caption=sentences([caption or "", each.caption]),
            label=label or each.label or target.name,
            width=points,
        )
        for each in tables
    ]
    return _write_tables(tables, path, target.form)


def _write_figure(contents: Contents, choice: FigureChoice, path: Path, form: str) -> Path:
    from harness.report.figures.drawing import figure_file

    file = figure_file(contents, choice, form)
    write_bytes(path, file.content)
    for message in (*file.notes, f"Caption: {file.caption}"):
        say(message)
    return path


def _write_tables(tables: Sequence[Table], path: Path, form: str) -> Path:
    content = FORMS[form](tables)
    write_bytes(path, content.encode())
    if form == ".tex":
        # A paper does not print the notes, and its author should still see them.
        for note in dict.fromkeys(note for each in tables for note in each.notes):
            say(note)
        if OTHER_SCRIPT in content:
            say(
                "pdflatex has no glyph for some of this text, and prints its code points. Use "
                "--name, or XeLaTeX or LuaLaTeX with a font for that script."
            )
    return path


def _write_page(contents: Contents, path: Path, text: bool) -> Path:
    from harness.report.page import render_page

    write_bytes(path, render_page(contents, text).encode())
    return path


def chosen_results(
    stored: StoredResults, models: Sequence[str], metrics: Sequence[str], device: str
) -> list[Result]:
    """The rows with these names or labels, and the floors."""
    return _measured(stored, _asked_rows(stored, models), metrics, device)


def _asked_rows(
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


def _measured(
    stored: StoredResults, rows: Sequence[str], metrics: Sequence[str], device: str
) -> list[Result]:
    return [
        with_metrics(stored.store, result, stored.examples, metrics, device) if metrics else result
        for name, seeds in stored.rows.items()
        for result in seeds
        if name in rows
    ]


def _view(
    stored: StoredResults,
    asked: Sequence[str],
    results: Sequence[Result],
    names: Mapping[str, str] | Sequence[str],
    baseline: str | None,
) -> View:
    # A row's name says how it differs from its namesakes, so it is shorter where they are left out.
    by_row = {seeds[0].info.row: name for name, seeds in named_rows(results).items()}
    shown = {name: by_row[stored.rows[name][0].info.row] for name in asked}
    metrics = dict.fromkeys(name for each in results for name in each.shown)
    typed = names if isinstance(names, Mapping) else listed(names)
    of_systems, of_metrics = display_names(typed, shown, metrics)
    systems = {shown[name]: text for name, text in of_systems.items()}
    if baseline:
        if len(asked) < 2:
            raise InputError(f"there is no other system to compare with {baseline}")
        row = shown[_row_of(stored, baseline)]
        baseline = systems.get(row, row)
    return View(list(shown.values()), systems, of_metrics, baseline)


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
