"""`harness run --sweep`: score each model's grid on validation, and select its winner."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from harness.analysis.comparison import PlannedSystem
from harness.analysis.sweeps import decided
from harness.commands import working
from harness.process_group import ProcessGroup
from harness.progress import say
from harness.runs import reuse
from harness.runs.executor import Executor
from harness.runs.freshness import Command
from harness.runs.history import with_origin
from harness.runs.metric_plan import SystemRun
from harness.runs.model_stages import Train
from harness.runs.options import RunOptions
from harness.runs.parallel.delegation import delegating
from harness.runs.planning import Plan, Selection, plan_run
from harness.runs.sweeps import SweepPlan, plan_sweep
from harness.runs.torchrun import follow
from harness.store.failures import record_failure
from harness.store.results import Result, load_results
from harness.store.store import Store
from harness.suites.catalog import find_suite
from harness.suites.suite import split_name


@dataclass(frozen=True)
class Swept:
    """What the grids leave for the rest of the run, which is part of the same `command`."""

    command: Command | None = None
    work: list[PlannedSystem] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def plan_winners(
    options: RunOptions, dry_run: bool, gpu_preset: str, store: Store, processes: ProcessGroup
) -> tuple[Plan, Swept]:
    """Run the grids, and only then load the scored split, to plan the winners and all the rest."""
    search = plan_sweep(options, gpu_preset)
    if processes.is_main:
        selections, swept = _select(search, options, dry_run, store, processes)
        processes.gather(selections)
    else:
        selections, swept = follow(processes, search.plan.stages), Swept()
    options = replace(options, preset=search.plan.preset)  # type: ignore[arg-type]
    return plan_run(options, gpu_preset, selections, search.plan.target.data), swept


def _select(
    search: SweepPlan, options: RunOptions, dry_run: bool, store: Store, processes: ProcessGroup
) -> tuple[dict[str, Selection], Swept]:
    plan, grids = search.plan, search.grids
    rest = [options.split, str(options.ids), *(each.name for each in search.others)]
    command = reuse.command_of(plan, options, store, rest)
    executor, work = working.prepare(plan, options, store, processes, command)
    work = _without_repeats(plan, work)
    if dry_run:
        stand_ins = {label: grid.selection(grid.sweep) for label, grid in grids.items()}
        return stand_ins, Swept(command, work)
    if any(map(working.runs_a_model, work)):
        _mark_outdated(plan, options, store)
        for variant in search.others:
            working.check_variant(variant, options, set())
    working.check_ready(plan, work, options, store)
    title = f"Sweep, on {len(plan.examples.examples):,} examples of the {plan.examples.name} split:"
    say("\n".join([title, *(f"  {each}" for each in work)]))
    store.create()
    if (reuse.depends_on_outside(plan) or options.redo) and not store.read_only:
        command.begin()
    notes = working.kept_answers(plan, executor)
    results, failed = _measure(search, options, executor)
    selections: dict[str, Selection] = {}
    failures: dict[str, str] = {}
    for label, grid in grids.items():
        outcomes = [
            next((failed[run] for run in runs if run in failed), None) or [results[r] for r in runs]
            for runs in grid.runs
        ]
        sweep = decided(grid.sweep, outcomes, store, plan.examples)
        selections[label] = grid.selection(sweep)
        if sweep.winner is not None:
            say(f"{label}: {sweep.summary}")
            failures |= {f"{label} [{p.name}]": p.failure for p in sweep.points if p.failure}
    return selections, Swept(command, work, failures, notes)


def _measure(
    search: SweepPlan, options: RunOptions, executor: Executor
) -> tuple[dict[SystemRun, Result], dict[SystemRun, str]]:
    """No result is saved, or a report would take the grid for systems that were asked for."""
    seeds = {run: runs for grid in search.grids.values() for runs in grid.runs for run in runs}
    results: dict[SystemRun, Result] = {}
    failed: dict[SystemRun, str] = {}
    with delegating(search.plan, options, executor) as wait_for:
        for run in search.plan.system_runs:
            # A mean of the seeds that survive would flatter a point, so one failure ends it.
            if any(each in failed for each in seeds[run]):
                continue
            outcome = wait_for(run) or working.attempt(run, SystemRun.measure, executor)
            if isinstance(outcome, Result) and not run.failures:
                results[run] = outcome
                continue
            of_metrics = "; ".join(f"{what} failed: {why}" for what, why in run.failures.items())
            failed[run] = outcome if isinstance(outcome, str) else of_metrics
            say(f"{run.title} failed, and cannot win: {failed[run]}")
    return results, failed


def _without_repeats(plan: Plan, work: Sequence[PlannedSystem]) -> list[PlannedSystem]:
    """A training that several points share is listed for the first, so the plan shows the cost."""
    seen: set[str] = set()
    listed = []
    for run, planned in zip(plan.system_runs, work, strict=True):
        trainings = {each.title: each.recipe for each in run.all_stages if isinstance(each, Train)}
        to_run = [each for each in planned.to_run if trainings.get(each) not in seen]
        seen.update(trainings.values())
        listed.append(replace(planned, to_run=to_run))
    return listed


def _mark_outdated(plan: Plan, options: RunOptions, store: Store) -> None:
    """If the grid is killed, the gate must not take an earlier winner's score for its result."""
    rows, ours = {with_origin(e.info, store).row for e in plan.asked}, plan.asked[0].evaluation
    split = split_name(options.split or find_suite(options.suite).split)
    for result in load_results(store):
        its = result.evaluation
        same_part = its.by_ids if options.ids else its.limit == options.limit and not its.by_ids
        same_data = (its.suite, its.variant) == (ours.suite, ours.variant)
        if (
            result.info.row in rows
            and same_data
            and same_part
            and split_name(its.split or "") == split
        ):
            unknown = replace(result.info, recipe="", seed=None)
            record_failure(store, its, unknown, "its sweep did not finish")


def without_stand_ins(plan: Plan, swept: Swept, store: Store) -> tuple[Plan, Swept]:
    """A model whose grid has no winner has failed, and nothing of it is scored."""
    system_runs, failures = [], dict(swept.failures)
    for run in plan.system_runs:
        if (sweep := run.info.sweep) and sweep.winner is None:
            first = sweep.points[0]
            why = f"no point of its grid has a score; at {first.name}, {first.failure}"
            failures[run.info.label] = why
            record_failure(store, run.evaluation, run.info, why)
        else:
            system_runs.append(run)
    return replace(plan, system_runs=system_runs), replace(swept, failures=failures)


def as_forecast(run: SystemRun, planned: PlannedSystem) -> PlannedSystem:
    """A dry run cannot know the winner, which its grid will have trained."""
    if not run.info.sweep:
        return planned
    stages = (each for each in run.all_stages if each is not run.stages["examples"])
    to_run = list(dict.fromkeys(each.title for each in stages if not isinstance(each, Train)))
    return replace(planned, name=replace(run, point="the winner").title, to_run=to_run, stored=[])
