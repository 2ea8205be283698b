"""`harness run`: plan each system's stages, run what the store lacks, compare and report."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, InputError, describe
from harness.files import hash_value, write_json
from harness.progress import say
from harness.report.compare import compare
from harness.report.publish import write_store_report
from harness.report.scores import Comparison, PlannedSystem
from harness.runs.executor import Executor
from harness.runs.failures import SystemsFailed, explain_failure
from harness.runs.model_stages import release_model
from harness.runs.options import RunOptions
from harness.runs.planning import Plan, plan_run, remaining_work
from harness.runs.results import Result
from harness.runs.scorecard import Entry
from harness.runs.scoring_stages import Measure
from harness.runs.store import Store
from harness.runs.torchrun import follow, join_team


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
    comparison = _carry_out(plan, options, Executor(store, team), dry_run)
    team.gather(comparison)
    return comparison


def _carry_out(plan: Plan, options: RunOptions, executor: Executor, dry_run: bool) -> Comparison:
    store, elsewhere = executor.store, options.executor_choice.name != "local"
    work = [remaining_work(entry, executor) for entry in plan.entries]
    evaluation = plan.asked[0].evaluation
    if dry_run:
        return Comparison.of(evaluation, plan=work)
    _check_ready(plan, work, elsewhere)
    say("\n".join(["Plan:", *(f"  {system}" for system in work)]))
    store.create()
    results: dict[Entry, Result] = {}
    failed = _run_elsewhere(plan, options, executor) if elsewhere else {}
    failures, stale = {entry.title: why for entry, why in failed.items()}, False
    for entry, planned in zip(plan.entries, work, strict=True):
        if entry in failed:
            continue
        # Before each long wait, the report shows all that has finished.
        if stale and planned.to_run and not (entry.entrant.floor or elsewhere):
            say(f"Report so far: {write_store_report(store, evaluation, plan.examples)}")
            stale = False
        try:
            results[entry] = entry.finish(executor)
            failures |= entry.failures
            stale = True
        except Exception as error:
            failures[entry.title] = explain_failure(
                error, store.root / "logs" / f"{entry.entrant.recipe}.txt"
            )
            if executor.team.size > 1:  # the others may be waiting in the middle of the stage
                raise HarnessError(f"{entry.title} failed: {failures[entry.title]}") from error
            if entry is not plan.entries[-1]:
                say(f"{entry.title} failed, and the others go on: {failures[entry.title]}")
        finally:
            release_model()
    finished = [results[entry] for entry in plan.asked if entry in results]
    comparison = compare(store, finished, plan.examples) if finished else Comparison.of(evaluation)
    page = str(write_store_report(store, evaluation, plan.examples)) if results else None
    comparison = replace(comparison, plan=work, failures=failures, report=page)
    if finished:
        write_json(store.root / "scores.json", comparison.to_dict())
    return comparison


def _run_elsewhere(plan: Plan, options: RunOptions, executor: Executor) -> dict[Entry, str]:
    """Have other processes store every model's stages. Returns why any entry could not finish."""
    from harness.runs.parallel import machine, slurm, tasks

    board, (name, given) = tasks.Board(plan, options, executor), options.executor_choice
    if name == "slurm":
        slurm.run_on_slurm(board, given, gpu=options.device != "cpu")
    else:
        machine.run_here(board, int(given.get("workers", 0)))
    return board.failures()


def _check_ready(plan: Plan, work: Sequence[PlannedSystem], on_cpu: bool) -> None:
    """A backbone that will not load must stop the run now, not after hours of other training."""
    variants = {
        hash_value(each.identity() | {"seed": None}): each
        for entry, planned in zip(plan.entries, work, strict=True)
        if set(planned.to_run) - {Measure.kind}
        for each in (*plan.variants[entry].parts.values(), plan.variants[entry])
    }
    for variant in variants.values():
        try:
            variant.system.check_ready(replace(variant, device="cpu") if on_cpu else variant)
        except (HarnessError, OSError):
            raise
        except Exception as error:
            raise InputError(f"{variant.name} cannot be built: {describe(error)}") from error
