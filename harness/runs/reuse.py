"""What a run may take from its store, and the notes in its plan that say so."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.credentials import has_hidden
from harness.errors import unknown_name
from harness.files import hash_value
from harness.runs.executor import Executor, in_order
from harness.runs.freshness import Command, Freshness, remoteness, utc_minute
from harness.runs.model_stages import ModelStage
from harness.runs.options import RunOptions
from harness.runs.planning import Plan
from harness.runs.results import current, load_results
from harness.runs.scorecard import Entry
from harness.runs.stage import Stage
from harness.runs.store import Store
from harness.usercode import without_folders


def command_of(plan: Plan, options: RunOptions, store: Store) -> Command:
    """Metrics, code and settings of speed are left out: they are what one mends before a repeat."""
    systems = sorted((entry.title, entry.entrant.row) for entry in plan.asked)
    name = hash_value([plan.examples.fingerprint, systems, sorted(options.redo)])[:16]
    return Command(store, name)


def freshness_of(plan: Plan, options: RunOptions, store: Store, command: Command) -> Freshness:
    freshness = Freshness(command.id, options.reuse, _recipes_to_redo(plan, options.redo))
    if not options.reuse:
        return freshness
    evaluation = plan.asked[0].evaluation
    latest = {
        (result.entrant.row, result.entrant.seed): frozenset(result.stages.values())
        for result in current(r for r in load_results(store) if r.evaluation == evaluation)
    }
    shown = {e.title: latest.get((e.entrant.row, e.entrant.seed), frozenset()) for e in plan.asked}
    return replace(freshness, shown=shown)


def depends_on_outside(plan: Plan) -> bool:
    return any(stage.code or stage.remote for entry in plan.asked for stage in _stages(entry))


def plan_notes(entry: Entry, executor: Executor) -> list[str]:
    stages, notes = _stages(entry), []
    for stage in stages:
        if isinstance(stage, ModelStage):
            notes += stage.model.system.notes(stage.model.settings)
            notes += [f"its own {key} wins over that of --set" for key in stage.model.overruled]
        if why := executor.why_again(stage):
            notes.append(f"{stage.title} runs again: {why}")
    if secret := [name for name, value in entry.entrant.settings.items() if has_hidden(value)]:
        notes.append(f"not stored or shown, as it may be secret: {', '.join(secret)}")
    return list(dict.fromkeys([*notes, *kept_answers(entry, executor)]))


def kept_answers(entry: Entry, executor: Executor) -> Iterator[str]:
    """A remote system's answers may be out of date, so any that are kept get their date."""
    again = f"--redo {entry.entrant.label} asks again"
    for stage in _stages(entry):
        if not stage.asks_model:
            continue
        if found := executor.stored(stage, entry.title):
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
    for entry in plan.entries:
        variant, label = plan.variants[entry], entry.entrant.label
        for stage in _stages(entry):
            if not isinstance(stage, ModelStage):
                continue
            aliases = [stage.model.name, without_folders(stage.model.name)]
            if stage.model is variant or stage.code:
                aliases += [label, label.partition(",")[0], variant.name]
            for alias in aliases:
                known.setdefault(alias, []).append(stage)
        for metric, measures in entry.metrics.items():
            known.setdefault(metric, []).extend(measures)
    recipes = set()
    for name in names:
        if not (stages := known.get(name) or known.get(without_folders(name))):
            raise unknown_name("system or metric to redo:", name, known)
        recipes |= {stage.recipe for stage in stages}
    return frozenset(recipes)


def _stages(entry: Entry) -> list[Stage]:
    return list(dict.fromkeys(each for target in entry.targets for each in in_order(target)))
