"""`harness reproduce`: run what a published table needs, and set our values beside its own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.reproduction import (
    Reproduction,
    Subject,
    data_differences,
    run_differences,
    set_side_by_side,
)
from harness.analysis.slices import positions
from harness.commands.run import execute
from harness.errors import InputError, unknown_name
from harness.human.rating_file import import_ratings, read_rating_file
from harness.human.ratings import mean_ratings
from harness.human.study import ratings_on_the_papers_scale
from harness.metrics.catalog import find_metric
from harness.notes import collected_notes
from harness.report import wording
from harness.runs.options import RunOptions, run_options
from harness.runs.planning import device_and_preset
from harness.split import Split
from harness.store.store import Store
from harness.suites.catalog import find_suite
from harness.suites.inspection import count_split, data_stats, load_suite
from harness.suites.published import TABLES, Counterpart, PublishedTable

OurSide = tuple[dict[str, Subject], list[str], Comparison | None]


def reproduce(
    table: str,
    *,
    ratings: str | PathLike[str] | None = None,
    config: str | PathLike[str] | None = None,
    dry_run: bool = False,
    **options: Any,
) -> Reproduction:
    """`options` are those of `run`; `models` keeps only some of the table's rows.

    `ratings` is a file of human ratings to import first. A system that fails is left out, and is
    named in the result's `comparison.failures`.
    """
    published = TABLES.get(table)
    if ratings and published.kind != "ratings":
        raise InputError(f"{table} is not a table of human ratings; leave out --ratings")
    chosen = run_options(options, Path(config) if config else None, suite=published.suite)
    published, chosen = _at_its_size(published, chosen)
    measures = {name: list(map(_installed, each)) for name, each in published.columns.items()}
    metrics = [measure.metric for column in measures.values() for measure in column]
    if published.kind == "counts":
        ours, notes, comparison = _counts(published, chosen, metrics)
    elif published.kind == "ratings":
        ours, notes, comparison = _ratings(published, chosen, metrics, ratings, dry_run)
    else:
        ours, notes, comparison = _scores(published, chosen, metrics, dry_run)
    cells = set_side_by_side(published, measures, ours)
    protocol = " ".join(filter(None, [published.protocol, published.ours, published.note]))
    about = published.description, published.citation, protocol
    return Reproduction(table, *about, cells, notes, comparison)


def _at_its_size(table: PublishedTable, options: RunOptions) -> tuple[PublishedTable, RunOptions]:
    """At paper size, a row and a `--model` that names it become the row's `paper_size`."""
    specs = {row.name: row.paper_size for row in table.rows if row.paper_size}
    if not specs or device_and_preset(options, table.preset)[1] in ("smoke", "quick", "small"):
        return table, options
    rows = [replace(row, name=specs.get(row.name, row.name)) for row in table.rows]
    models = tuple(specs.get(name, name) for name in options.models)
    return replace(table, rows=rows), replace(options, models=models)


def _installed(measure: Counterpart) -> Counterpart:
    if not measure.instead:
        return measure
    try:
        for statistic in find_metric(measure.metric).statistics:
            statistic.check_installed()
    except InputError as error:
        return replace(measure.instead, differs=f"{measure.instead.differs} ({error})")
    return measure


def _counts(table: PublishedTable, options: RunOptions, metrics: list[str]) -> OurSide:
    data = load_suite(options.suite, options.data)
    counts, ours = data_stats(data), {}
    everything = [talk for name in counts for talk in data.split(name).conversations]
    blank = sum(data.blank_messages.values())
    counts["total"] = count_split(Split("total", tuple(everything)), blank)
    for name, each in counts.items():
        values = vars(each) | {
            "utterances_per_conversation": each.utterances / max(each.conversations, 1)
        }
        scores = {each: Score(values[each], None, None, f"{each}|count") for each in metrics}
        ours[name] = Subject(scores, differs=data_differences(table, options.suite, data.variant))
    return ours, list(data.notes), None


def _systems(table: PublishedTable, options: RunOptions) -> list[str]:
    names = list(dict.fromkeys(row.name for row in table.rows))
    for name in set(options.models) - set(names):
        raise unknown_name("system of this table:", name, names)
    return [name for name in names if name in (options.models or names)]


def _run(
    table: PublishedTable,
    options: RunOptions,
    models: Sequence[str],
    metrics: Sequence[str],
    dry_run: bool,
) -> Comparison:
    needed = replace(options, models=tuple(models), metrics=(*metrics, *options.metrics))
    return execute(needed, dry_run, gpu_preset=table.preset)


def _subject(
    table: PublishedTable,
    run: Comparison,
    system: SystemScores,
    scores: Mapping[str, Score],
    parts: Mapping[str, Mapping[str, Score]],
) -> Subject:
    return Subject(scores, parts, run_differences(table, run, system), system.source, system.floor)


def _scores(
    table: PublishedTable, options: RunOptions, metrics: list[str], dry_run: bool
) -> OurSide:
    floors = find_suite(options.suite).floors if options.floors else ()
    run = _run(table, options, [*floors, *_systems(table, options)], metrics, dry_run)
    ours = {}
    for system in run.systems:
        parts = {k: part.scores for k, part in system.slices.get(run.headline_slice, {}).items()}
        ours[system.name] = _subject(table, run, system, system.scores, parts)
    return ours, [wording.method(run), *run.notes] if run.systems else [], run


def _ratings(
    table: PublishedTable,
    options: RunOptions,
    criteria: list[str],
    file: str | PathLike[str] | None,
    dry_run: bool,
) -> OurSide:
    names = _systems(table, options)
    with collected_notes() as about_the_file:
        rated = read_rating_file(Path(file), criteria) if file else []
    for each in rated:
        if each.system not in names:
            raise InputError(f"{each.place}: {unknown_name('system', each.system, names)}")
    # Only the lowest seed is rated, so no others are trained unless they are asked for.
    options = replace(options, seeds=options.seeds or (1,))
    run = _run(table, options, names, ["avg-len"], dry_run)
    if not run.systems:
        return {}, [], run
    store = Store(options.out)
    stages = {system.name: Path(system.folders["predictions"]).name for system in run.systems}
    import_ratings(store, [each for each in rated if each.system in stages], stages)
    examples = Split.load("", Path(run.systems[0].folders["examples"])).examples
    groups = positions(examples, run.headline_slice)
    ours, notes = {}, []
    for system in run.systems:
        given = ratings_on_the_papers_scale(store, stages[system.name])
        means = mean_ratings(given, examples)
        parts = {name: mean_ratings(given, [examples[n] for n in groups[name]]) for name in groups}
        ours[system.name] = _subject(table, run, system, means, parts)
        notes += [f"{system.name}: {mean.note}." for mean in list(means.values())[:1]]
    if len(notes) < len(ours):
        notes.append(
            "n/a: no ratings of these outputs are stored. Collect them with `harness human`, "
            "or import them with --ratings FILE."
        )
    return ours, about_the_file + notes + run.notes, run
