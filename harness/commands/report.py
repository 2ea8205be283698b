"""`harness report`: choose results from a store, and write them as a page, a table or a figure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from harness.commands.report_rows import asked_rows, measured, priced, view_of
from harness.commands.report_target import Target
from harness.errors import InputError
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
from harness.runs.pasting import pasting_results
from harness.specs import check_device, listed
from harness.store.failures import open_failures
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
    asked = asked_rows(stored, listed(models), baseline, floors)
    results = measured(stored, asked, listed(metrics), check_device(device))
    if floors:
        results += pasting_results(stored.store, results, stored.examples, listed(metrics), device)
    results = priced(results, stored, prices or {})
    view = view_of(stored, asked, results, names, baseline)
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
    view = replace(view, orders_studies=bool(models), intervals=intervals, slice=by)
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
