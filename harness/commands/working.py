"""What a run and its sweep share: listing a plan's work, checking it, and attempting it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.analysis.comparison import PlannedSystem
from harness.credentials import has_hidden
from harness.errors import HarnessError, InputError, describe
from harness.files import hash_value
from harness.process_group import ProcessGroup
from harness.runs import reuse
from harness.runs.executor import Executor
from harness.runs.freshness import Command
from harness.runs.judging import forecasts, prepare_judges
from harness.runs.metric_plan import SystemRun
from harness.runs.model_stages import ScoreReferences, release_model
from harness.runs.options import RunOptions
from harness.runs.planning import Plan
from harness.runs.scoring_stages import Measure
from harness.store.failures import explain_failure, record_failure
from harness.store.results import Result
from harness.store.store import MARKER, Store
from harness.systems.system import Variant


def prepare(
    plan: Plan, options: RunOptions, store: Store, processes: ProcessGroup, command: Command
) -> tuple[Executor, list[PlannedSystem]]:
    """Also gives the work of each of the plan's `system_runs`."""
    prepare_judges(plan.system_runs, store)
    freshness = reuse.freshness_of(plan, options, store, command)
    executor = Executor(store, processes, freshness, _metrics_device(options))
    costs = zip(plan.system_runs, forecasts(plan.system_runs, executor), strict=True)
    return executor, [_planned(system_run, executor, cost) for system_run, cost in costs]


def runs_a_model(planned: PlannedSystem) -> bool:
    """For its responses, so that what the store has of them is out of date."""
    return bool(set(planned.to_run) - {Measure.kind, ScoreReferences.kind})


def kept_answers(plan: Plan, executor: Executor) -> list[str]:
    return [f"{e.title} {note}." for e in plan.asked for note in reuse.kept_answers(e, executor)]


def attempt(
    system_run: SystemRun, work: Callable[[SystemRun, Executor], Result], executor: Executor
) -> Result | str:
    """Its result, or else why it failed."""
    try:
        return work(system_run, executor)
    except Exception as error:
        store = executor.store
        why = explain_failure(error, store.root / "logs" / f"{system_run.info.recipe}.txt")
        if executor.processes.size > 1:  # the others may be waiting within the stage
            record_failure(store, system_run.evaluation, system_run.info, why)
            raise HarnessError(f"{system_run.title} failed: {why}") from error
        return why
    finally:
        release_model()


def check_ready(
    plan: Plan, work: Sequence[PlannedSystem], options: RunOptions, store: Store
) -> None:
    """A backbone that will not load must stop the run now, not after hours of other training."""
    checked: set[str] = set()
    for system_run, planned in zip(plan.system_runs, work, strict=True):
        if not (stages := [each for each in planned.to_run if each != Measure.kind]):
            continue
        if store.read_only:
            raise InputError(
                f"{store.root} is read-only, and {system_run.title} needs to {' and '.join(stages)}"
                + "".join(f" ({note})" for note in planned.notes[-1:])
                + "; copy the store, or give another --out"
            )
        if options.executor_name == "slurm" and has_hidden(system_run.info.overrides):
            raise InputError(
                f"a job's options are saved to disk, and {system_run.title} has a secret among "
                "them; have the model read it from the environment"
            )
        if system_run not in plan.variants:
            continue
        try:
            check_variant(plan.variants[system_run], options, checked)
        except HarnessError as error:
            if (store.root / MARKER).exists():
                record_failure(store, system_run.evaluation, system_run.info, describe(error))
            raise


def check_variant(variant: Variant, options: RunOptions, checked: set[str]) -> None:
    """And its components, but for those among the `checked`, to which they are added."""
    here = options.executor_name in ("auto", "local")
    for each in variant.pipeline.values():
        if (name := hash_value(each.identity() | {"seed": None})) not in checked:
            checked.add(name)
            _check_model(each if here else replace(each, device="cpu"))


def _check_model(variant: Variant) -> None:
    try:
        variant.system.check_ready(variant)
    except (HarnessError, OSError):
        raise
    except Exception as error:
        raise InputError(f"{variant.name} cannot be built: {describe(error)}") from error


def _metrics_device(options: RunOptions) -> str:
    """Metrics run in this process, which under Slurm may have none of the jobs' GPUs."""
    on_a_login_node = options.executor_name == "slurm" and options.device != "cpu"
    return "auto" if on_a_login_node else options.device


def _planned(system_run: SystemRun, executor: Executor, forecast: list[str]) -> PlannedSystem:
    stages = [each for each in system_run.all_stages if each is not system_run.stages["examples"]]
    to_run = dict.fromkeys(stage.title for stage in stages if not executor.stored(stage))
    stored = dict.fromkeys(stage.title for stage in stages if stage.title not in to_run)
    about = system_run.title, system_run.info.preset, system_run.info.source
    notes = reuse.plan_notes(system_run, executor) + forecast
    return PlannedSystem(*about, list(to_run), list(stored), notes)
