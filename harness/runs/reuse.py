"""What a run may take from its store, and the notes in its plan that say so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.credentials import has_hidden
from harness.errors import unknown_name
from harness.files import hash_value
from harness.runs.executor import Executor
from harness.runs.freshness import Command, Freshness, remoteness
from harness.runs.metric_plan import SystemRun
from harness.runs.model_stages import ModelStage
from harness.runs.options import RunOptions
from harness.runs.planning import Plan
from harness.runs.stage import Stage
from harness.store.results import current, load_results
from harness.store.store import Store, utc_minute
from harness.usercode import without_folders


def command_of(
    plan: Plan, options: RunOptions, store: Store, rest: Sequence[object] = ()
) -> Command:
    """Metrics, code and settings of speed are left out: they are what one mends before a repeat.

    `rest` is what a sweep's command asks for beside its grid.
    """
    systems = sorted((system_run.title, system_run.info.row) for system_run in plan.asked)
    name = hash_value([plan.examples.fingerprint, systems, sorted(options.redo), *rest])[:16]
    return Command(store, name)


def freshness_of(plan: Plan, options: RunOptions, store: Store, command: Command) -> Freshness:
    freshness = Freshness(command.id, options.reuse, _recipes_to_redo(plan, options.redo))
    if not options.reuse:
        return freshness
    evaluation = plan.asked[0].evaluation
    latest = {
        (result.info.row, result.info.seed): frozenset(result.stages.values())
        for result in current(r for r in load_results(store) if r.evaluation == evaluation)
    }
    shown = {e.title: latest.get((e.info.row, e.info.seed), frozenset()) for e in plan.asked}
    return replace(freshness, shown=shown)


def depends_on_outside(plan: Plan) -> bool:
    return any(stage.code or stage.remote for each in plan.asked for stage in each.all_stages)


def plan_notes(system_run: SystemRun, executor: Executor) -> list[str]:
    notes = []
    for stage in system_run.all_stages:
        if isinstance(stage, ModelStage):
            notes += stage.model.system.notes(stage.model.settings)
            notes += [f"its own {key} wins over that of --set" for key in stage.model.overruled]
        if why := executor.why_again(stage):
            notes.append(f"{stage.title} runs again: {why}")
    if secret := [name for name, value in system_run.info.settings.items() if has_hidden(value)]:
        notes.append(f"not stored or shown, as it may be secret: {', '.join(secret)}")
    return list(dict.fromkeys([*notes, *kept_answers(system_run, executor)]))


def kept_answers(system_run: SystemRun, executor: Executor) -> Iterator[str]:
    """A remote system's answers may be out of date, so any that are kept get their date."""
    again = f"--redo {system_run.info.label} asks again"
    for stage in system_run.all_stages:
        if not stage.asks_model:
            continue
        if found := executor.stored(stage, system_run.title):
            if remoteness(stage, found.manifest):
                why = "--reuse" if executor.freshness.reuse else "resuming an unfinished command"
                date = utc_minute(found.manifest["finished"])
                yield f"keeps its answers of {date} ({why}); {again}"
        elif (attempt := executor.unfinished(stage)) and remoteness(stage, attempt):
            date = utc_minute(attempt["began"])
            yield f"keeps any answers of the unfinished run of {date}; {again}"


def _recipes_to_redo(plan: Plan, names: Sequence[str]) -> frozenset[str]:
    """A system's name stands for its own stages and for those of the user's code before it."""
    if not names:
        return frozenset()
    known: dict[str, list[Stage]] = {}
    for system_run in plan.system_runs:
        variant, label = plan.variants.get(system_run), system_run.info.label
        for stage in system_run.all_stages:
            if not isinstance(stage, ModelStage):
                continue
            aliases = [stage.model.name, without_folders(stage.model.name)]
            if variant and (stage.model is variant or stage.code):
                aliases += [label, label.partition(",")[0], variant.name]
            for alias in aliases:
                known.setdefault(alias, []).append(stage)
        for metric, measures in system_run.metrics.items():
            known.setdefault(metric, []).extend(measures)
    recipes = set()
    for name in names:
        if not (stages := known.get(name) or known.get(without_folders(name))):
            if plan.is_grid:  # it may be of the rest of the command
                continue
            raise unknown_name("system or metric to redo:", name, known)
        recipes |= {stage.recipe for stage in stages}
    return frozenset(recipes)
