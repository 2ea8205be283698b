"""`harness run`: plan each system's stages, run what the store lacks, compare and report."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from harness.analysis.comparison import PlannedSystem, SystemsFailed
from harness.commands import sweep, working
from harness.commands.comparing import comparer_of
from harness.commands.framed import FramedComparison, framed
from harness.commands.rerun.recording import Recording
from harness.commands.store_report import with_report, write_store_report
from harness.files import write_json
from harness.human.published import add_study
from harness.progress import say
from harness.runs import reuse
from harness.runs.executor import Executor
from harness.runs.history import with_origin
from harness.runs.judging import drop_judges
from harness.runs.metric_plan import SystemRun
from harness.runs.options import RunOptions, run_options
from harness.runs.parallel.delegation import delegating
from harness.runs.pasting import pasting_run
from harness.runs.planning import Plan, plan_run
from harness.runs.recorded import RECORDED
from harness.runs.torchrun import follow, join_processes
from harness.store.failures import record_failure
from harness.store.results import Result, load_results
from harness.store.store import Store


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    with redirect_stdout(sys.stderr):
        yield


def run(
    suite: str | PathLike[str] | None = None,
    *,
    config: str | PathLike[str] | None = None,
    dry_run: bool = False,
    **options: Any,
) -> FramedComparison:
    """Train, generate and score, reusing what `out` holds, and write `report.html` there.

    `options` are the fields of `RunOptions`, such as `models` and `seeds`. If a system fails, the
    others finish, and then `SystemsFailed` is raised.
    """
    chosen = run_options({"suite": suite, **options}, Path(config) if config else None)
    recording = Recording(
        chosen.metrics, suite=chosen.suite, data=chosen.data, ids=chosen.ids, config=config
    )
    comparison = execute(chosen, dry_run)
    recording.save(comparison)
    if comparison.failures:
        raise SystemsFailed(comparison)
    return comparison


# Standard output is for results, whatever a user's model prints.
@_printing_to_stderr()
def execute(options: RunOptions, dry_run: bool, gpu_preset: str = "standard") -> FramedComparison:
    store, processes = Store(options.out), join_processes(options.device, options.executor_name)
    if options.sweep:
        plan, swept = sweep.plan_winners(options, dry_run, gpu_preset, store, processes)
    else:
        plan, swept = plan_run(options, gpu_preset), sweep.Swept()
    if not processes.is_main:
        return follow(processes, plan.stages)
    plan = _with_origins(plan, store)
    for system_run in plan.system_runs:
        if system_run.info.floor and not (options.models and system_run in plan.asked):
            drop_judges(system_run)
    if not dry_run:
        plan, swept = sweep.without_stand_ins(plan, swept, store)
    command = swept.command or reuse.command_of(plan, options, store)
    executor, work = working.prepare(plan, options, store, processes, command)
    if dry_run:
        forecast = map(sweep.as_forecast, plan.system_runs, work)
        comparison = FramedComparison.of(plan.asked[0].evaluation, plan=[*swept.work, *forecast])
    else:
        working.check_ready(plan, work, options, store)
        say("\n".join(["Plan:", *(f"  {system}" for system in work)]))
        store.create()
        _mark_outdated(plan, work, store)
        if (reuse.depends_on_outside(plan) or options.redo) and not store.read_only:
            command.begin()
        comparison = _carry_out(plan, work, options, executor, swept)
        if not (comparison.failures or store.read_only):
            command.finish()
    processes.gather(comparison)
    return comparison


def _mark_outdated(plan: Plan, work: Sequence[PlannedSystem], store: Store) -> None:
    """A killed run records nothing, and the gate must not take an older score for its result."""
    evaluation = plan.asked[0].evaluation
    earlier = [each for each in load_results(store) if each.evaluation == evaluation]
    for system_run, planned in zip(plan.system_runs, work, strict=True):
        if working.runs_a_model(planned):
            record_failure(store, evaluation, system_run.info, "it did not finish", earlier)


def _with_origins(plan: Plan, store: Store) -> Plan:
    """On a read-only store there will be no report, and so no need for the floors that it adds."""
    system_runs = {
        system_run: replace(system_run, info=with_origin(system_run.info, store))
        for system_run in plan.system_runs
        if system_run in plan.asked or not store.read_only
    }
    return replace(
        plan,
        asked=[system_runs[system_run] for system_run in plan.asked],
        system_runs=list(system_runs.values()),
        variants={system_runs[old]: v for old, v in plan.variants.items() if old in system_runs},
    )


def _carry_out(
    plan: Plan,
    work: list[PlannedSystem],
    options: RunOptions,
    executor: Executor,
    swept: sweep.Swept,
) -> FramedComparison:
    store, evaluation = executor.store, plan.asked[0].evaluation
    notes = swept.notes + working.kept_answers(plan, executor)
    results, failures = _finish_runs(plan, work, options, executor)
    work, failures = swept.work + work, swept.failures | failures
    if not store.read_only:
        failures |= _add_for_the_report(plan, list(results.values()), options, executor)
    finished = [results[system_run] for system_run in plan.asked if system_run in results]
    comparison = FramedComparison.of(evaluation)
    if finished:
        comparison = framed(comparer_of(store, finished, plan.examples))
    comparison = replace(comparison, plan=work, failures=failures, notes=comparison.notes + notes)
    if store.read_only:
        stored = {each.name for each in load_results(store)}
        if finished and all(each.name in stored for each in finished):
            comparison = with_report(comparison, store, evaluation, plan.examples)
        note = f"{store.root} is read-only, so its report and scores.json are as they were."
        return replace(comparison, notes=[*comparison.notes, note])
    if results or any(each.evaluation == evaluation for each in load_results(store)):
        comparison = with_report(comparison, store, evaluation, plan.examples)
    if finished or (store.root / "scores.json").exists():
        write_json(store.root / "scores.json", comparison.to_dict())
    return comparison


def _add_for_the_report(
    plan: Plan, results: Sequence[Result], options: RunOptions, executor: Executor
) -> dict[str, str]:
    """The data's own ratings, and the floor that pastes. Returns why any of its metrics failed."""
    store, target = executor.store, plan.target
    recorded = [each for each in results if each.info.system == RECORDED]
    if target.data.rated and recorded:
        add_study(store, target.data.rated, recorded, target.split)
    if options.floors and (floor := pasting_run(store, results, target.split, target.metric_plan)):
        floor.finish(executor)
        return floor.failures
    return {}


def _finish_runs(
    plan: Plan, work: list[PlannedSystem], options: RunOptions, executor: Executor
) -> tuple[dict[SystemRun, Result], dict[str, str]]:
    """Returns the results, and why any system or metric failed."""
    store, evaluation = executor.store, plan.asked[0].evaluation
    # Slurm's jobs have all ended before the first system is looked at.
    reports_progress = options.executor_name != "slurm" and not store.read_only
    results: dict[SystemRun, Result] = {}
    failures: dict[str, str] = {}
    stale = False
    with delegating(plan, options, executor) as wait_for:
        for system_run, planned in zip(plan.system_runs, work, strict=True):
            # Before each long wait, the report shows all that has finished.
            if stale and reports_progress and planned.to_run and not system_run.info.floor:
                say(f"Report so far: {write_store_report(store, evaluation, plan.examples)}")
                stale = False
            outcome = wait_for(system_run) or working.attempt(
                system_run, SystemRun.finish, executor
            )
            if isinstance(outcome, Result):
                results[system_run], stale = outcome, True
                failures |= system_run.failures
                continue
            failures[system_run.title] = outcome
            record_failure(store, evaluation, system_run.info, outcome)
            if system_run is not plan.system_runs[-1]:
                say(f"{system_run.title} failed, and the others go on: {outcome}")
    return results, failures
