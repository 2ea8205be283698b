"""From a run's options to the stages of each system, before any of them is run."""

from dataclasses import dataclass

from harness.files import hash_value
from harness.report.scores import PlannedSystem
from harness.runs.executor import Executor, in_order
from harness.runs.options import RunOptions
from harness.runs.results import Entrant
from harness.runs.scorecard import Entry
from harness.runs.target import Target
from harness.suites.catalog import SUITES
from harness.suites.split import Split
from harness.systems.selection import Choice, choose
from harness.systems.system import Variant


@dataclass(frozen=True)
class Plan:
    """`entries` is the order of work: what was `asked` for, and the floors that the report adds."""

    examples: Split
    asked: list[Entry]
    entries: list[Entry]


def plan_run(options: RunOptions, gpu_preset: str) -> Plan:
    suite = SUITES.get(options.suite)
    floors = suite.floors if options.floors else ()
    asked = choose(options.models or (*floors, *suite.models), options.settings)
    taken = {name for choice in asked for name in (choice.name, choice.label)}
    only_floors = all(choice.system.floor for choice in asked)
    added = [] if only_floors else choose([name for name in floors if name not in taken], {})
    device = None
    if any(choice.system.uses_device for choice in asked):
        from harness.engine.devices import choose_device

        device = choose_device(options.device)
    preset = options.preset or (gpu_preset if device and device != "cpu" else "quick")
    seeds = list(dict.fromkeys(options.seeds)) or [1]
    # Settings are resolved first, so that a mistake in them never waits for a download.
    groups = [
        [(choice, each) for choice in group for each in choice.variants(preset, seeds, device)]
        for group in (asked, added)
    ]
    target = Target.load(options.suite, options.data, options.split, options.metrics, options.limit)
    wanted, extra = ([_entry(*pair, preset, target) for pair in group] for group in groups)
    return Plan(
        target.split, wanted, sorted(wanted + extra, key=lambda each: not each.entrant.floor)
    )


def _entry(choice: Choice, variant: Variant, preset: str, target: Target) -> Entry:
    system = choice.system
    learns_from = target.data.split("train").fingerprint if system.can("fit") else None
    settings = variant.settings.model_dump(mode="json")
    effective = variant.settings.keyed(decoding=True)
    entrant = Entrant(
        label=choice.label,
        system=choice.name,
        description=system.description,
        recipe=hash_value([variant.identity() | {"seed": None}, learns_from])[:16],
        source=system.source,
        floor=system.floor,
        preset=preset if system.presets else None,
        seed=variant.seed,
        overrides={key: settings[key] for key in choice.overrides if key in effective},
        settings=settings,
    )
    return target.scorecard.entry(entrant, system.pipeline(variant, target.data, target.split))


def remaining_work(entry: Entry, executor: Executor) -> PlannedSystem:
    stages = dict.fromkeys(each for target in entry.targets for each in in_order(target))
    stages.pop(entry.stages["examples"])
    to_run = [stage.kind for stage in stages if not executor.stored(stage)]
    stored = [stage.kind for stage in stages if stage.kind not in to_run]
    return PlannedSystem(
        entry.title,
        entry.entrant.preset,
        entry.entrant.source,
        list(dict.fromkeys(to_run)),
        list(dict.fromkeys(stored)),
    )
