"""`harness run`: plan each system's stages, run what the store lacks, compare and report."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from harness.credentials import has_hidden
from harness.errors import HarnessError, InputError, describe
from harness.files import hash_value, write_json
from harness.progress import say
from harness.report.compare import compare
from harness.report.publish import write_store_report
from harness.report.scores import Comparison, PlannedSystem
from harness.runs.executor import Executor
from harness.runs.failed_runs import record_failure
from harness.runs.failures import SystemsFailed, explain_failure
from harness.runs.history import with_origin
from harness.runs.model_stages import release_model
from harness.runs.options import RunOptions
from harness.runs.parallel.delegation import delegating
from harness.runs.planning import Plan, plan_run, remaining_work
from harness.runs.results import Result, load_results
from harness.runs.reuse import (
    command_of,
    depends_on_outside,
    freshness_of,
    kept_answers,
    plan_notes,
)
from harness.runs.scorecard import Entry
from harness.runs.scoring_stages import Measure
from harness.runs.store import MARKER, Store
from harness.runs.torchrun import follow, join_team
from harness.systems.system import Variant


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    with redirect_stdout(sys.stderr):
        yield


def run(
    suite: str | PathLike[str] | None = None,
    *,
    models: Sequence[str] = (),
    preset: str | None = None,
    seeds: Sequence[int] = (),
    settings: Mapping[str, Any] | None = None,
    data: str | PathLike[str] | None = None,
    split: str | None = None,
    metrics: Sequence[str] = (),
    limit: int | None = None,
    device: str | None = None,
    executor: str | None = None,
    out: str | PathLike[str] | None = None,
    floors: bool | None = None,
    reuse: bool | None = None,
    redo: Sequence[str] = (),
    config: str | PathLike[str] | None = None,
    dry_run: bool = False,
) -> Comparison:
    """Train, generate and score, reusing what `out` holds, and write `report.html` there.

    The arguments are the options of `harness run`. If a system fails, the others finish, and then
    `SystemsFailed` is raised.
    """
    given = {name: value for name, value in locals().items() if name in RunOptions.model_fields}
    options = RunOptions.of(given, Path(config) if config else None)
    comparison = execute(options, dry_run)
    if comparison.failures:
        raise SystemsFailed(comparison)
    return comparison


# Standard output is for results, whatever a user's model prints.
@_printing_to_stderr()
def execute(options: RunOptions, dry_run: bool, gpu_preset: str = "standard") -> Comparison:
    store, team = Store(options.out), join_team(options.device, options.executor_choice.name)
    plan = plan_run(options, gpu_preset)
    if not team.leads:
        return follow(team, plan.stages)
    plan = _with_origins(plan, store)
    command = command_of(plan, options, store)
    executor = Executor(
        store, team, freshness_of(plan, options, store, command), _metrics_device(options)
    )
    work = [_planned(entry, executor) for entry in plan.entries]
    if dry_run:
        comparison = Comparison.of(plan.asked[0].evaluation, plan=work)
    else:
        _check_ready(plan, work, options, store)
        say("\n".join(["Plan:", *(f"  {system}" for system in work)]))
        store.create()
        if (depends_on_outside(plan) or options.redo) and not store.read_only:
            command.begin()
        comparison = _carry_out(plan, work, options, executor)
        if not (comparison.failures or store.read_only):
            command.finish()
    team.gather(comparison)
    return comparison


def _with_origins(plan: Plan, store: Store) -> Plan:
    """On a read-only store there will be no report, and so no need for the floors that it adds."""
    entries = {
        entry: replace(entry, entrant=with_origin(entry.entrant, store))
        for entry in plan.entries
        if entry in plan.asked or not store.read_only
    }
    return replace(
        plan,
        asked=[entries[entry] for entry in plan.asked],
        entries=list(entries.values()),
        variants={new: plan.variants[old] for old, new in entries.items()},
    )


def _metrics_device(options: RunOptions) -> str:
    """Metrics run in this process, which under Slurm may have none of the jobs' GPUs."""
    on_a_login_node = options.executor_choice.name == "slurm" and options.device != "cpu"
    return "auto" if on_a_login_node else options.device


def _planned(entry: Entry, executor: Executor) -> PlannedSystem:
    return replace(remaining_work(entry, executor), notes=plan_notes(entry, executor))


def _carry_out(
    plan: Plan, work: list[PlannedSystem], options: RunOptions, executor: Executor
) -> Comparison:
    store, evaluation = executor.store, plan.asked[0].evaluation
    notes = [f"{e.title} {note}." for e in plan.asked for note in kept_answers(e, executor)]
    results, failures = _finish_entries(plan, work, options, executor)
    finished = [results[entry] for entry in plan.asked if entry in results]
    comparison = compare(store, finished, plan.examples) if finished else Comparison.of(evaluation)
    comparison = replace(comparison, plan=work, failures=failures, notes=comparison.notes + notes)
    if store.read_only:
        note = f"{store.root} is read-only, so its report and scores.json are as they were."
        return replace(comparison, notes=[*comparison.notes, note])
    if results or any(each.evaluation == evaluation for each in load_results(store)):
        page = write_store_report(store, evaluation, plan.examples)
        comparison = replace(comparison, report=str(page))
    if finished or (store.root / "scores.json").exists():
        write_json(store.root / "scores.json", comparison.to_dict())
    return comparison


def _finish_entries(
    plan: Plan, work: list[PlannedSystem], options: RunOptions, executor: Executor
) -> tuple[dict[Entry, Result], dict[str, str]]:
    """Returns the results, and why any system or metric failed."""
    store, evaluation = executor.store, plan.asked[0].evaluation
    # Slurm's jobs have all ended before the first entry is looked at.
    reports_progress = options.executor_choice.name != "slurm" and not store.read_only
    results: dict[Entry, Result] = {}
    failures, stale = {}, False
    with delegating(plan, options, executor) as wait_for:
        for entry, planned in zip(plan.entries, work, strict=True):
            # Before each long wait, the report shows all that has finished.
            if stale and reports_progress and planned.to_run and not entry.entrant.floor:
                say(f"Report so far: {write_store_report(store, evaluation, plan.examples)}")
                stale = False
            if why := wait_for(entry):
                failures[entry.title] = why
                record_failure(store, evaluation, entry.entrant, why)
                continue
            try:
                results[entry] = entry.finish(executor)
                failures |= entry.failures
                stale = True
            except Exception as error:
                log = store.root / "logs" / f"{entry.entrant.recipe}.txt"
                failures[entry.title] = why = explain_failure(error, log)
                record_failure(store, evaluation, entry.entrant, why)
                if executor.team.size > 1:  # the others may be waiting in the middle of the stage
                    raise HarnessError(f"{entry.title} failed: {why}") from error
                if entry is not plan.entries[-1]:
                    say(f"{entry.title} failed, and the others go on: {why}")
            finally:
                release_model()
    return results, failures


def _check_ready(
    plan: Plan, work: Sequence[PlannedSystem], options: RunOptions, store: Store
) -> None:
    """A backbone that will not load must stop the run now, not after hours of other training."""
    executor, checked = options.executor_choice.name, set()
    for entry, planned in zip(plan.entries, work, strict=True):
        if not (stages := [each for each in planned.to_run if each != Measure.kind]):
            continue
        if store.read_only:
            raise InputError(
                f"{store.root} is read-only, and {entry.title} needs to {' and '.join(stages)}"
                + "".join(f" ({note})" for note in planned.notes[-1:])
                + "; copy the store, or give another --out"
            )
        if executor == "slurm" and has_hidden(entry.entrant.overrides):
            raise InputError(
                f"a job's options are saved to disk, and {entry.title} has a secret among them; "
                "have the model read it from the environment"
            )
        for variant in (*plan.variants[entry].parts.values(), plan.variants[entry]):
            if (name := hash_value(variant.identity() | {"seed": None})) in checked:
                continue
            checked.add(name)
            try:
                here = executor in ("auto", "local")
                _check_variant(variant if here else replace(variant, device="cpu"))
            except HarnessError as error:
                if (store.root / MARKER).exists():
                    record_failure(store, entry.evaluation, entry.entrant, describe(error))
                raise


def _check_variant(variant: Variant) -> None:
    try:
        variant.system.check_ready(variant)
    except (HarnessError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{variant.name} cannot be built: {describe(error)}") from error
