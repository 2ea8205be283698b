"""From a run's options to the stages of each system, before any of them is run."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.errors import InputError
from harness.files import hash_value
from harness.report.scores import PlannedSystem
from harness.runs.executor import Executor, in_order
from harness.runs.failed_runs import record_load_failure
from harness.runs.options import RunOptions
from harness.runs.results import Entrant
from harness.runs.scorecard import Entry
from harness.runs.stage import Stage
from harness.runs.store import Store
from harness.runs.target import Target
from harness.suites.catalog import find_suite
from harness.suites.split import Split
from harness.systems.selection import Choice, choose, require_used
from harness.systems.settings import Affects
from harness.systems.system import NetworkSystem, Variant

DEFAULT_SEEDS = (1, 2, 3)
# `smoke` only tests a set-up, and `paper` repeats a published run.
_PRESETS_WITH_ONE_SEED = ("smoke", "paper")


@dataclass(frozen=True)
class Plan:
    """`entries` is the order of work: what was `asked` for, and the floors that the report adds."""

    examples: Split
    asked: list[Entry]
    entries: list[Entry]
    variants: dict[Entry, Variant]
    device: str | None
    preset: str

    @property
    def stages(self) -> dict[str, Stage]:
        """By recipe."""
        targets = (target for entry in self.entries for target in entry.targets)
        return {stage.recipe: stage for target in targets for stage in in_order(target)}


def plan_run(options: RunOptions, gpu_preset: str) -> Plan:
    suite = find_suite(options.suite)
    floors = suite.floors if options.floors else ()
    models = suite.models
    if not options.models and suite.quick_models:
        models = (
            suite.quick_models if device_and_preset(options, gpu_preset)[1] == "quick" else models
        )
    try:
        asked = choose(options.models or (*floors, *models), options.settings)
    except InputError:
        _record_broken_code(options)
        raise
    if not asked:
        raise InputError("there is no system to run; name one with --model")
    taken = {name for choice in asked for name in (choice.name, choice.label)}
    only_floors = all(choice.system.floor for choice in asked)
    added = [] if only_floors else choose([name for name in floors if name not in taken], {})
    needs_device = any(choice.uses_device for choice in asked)
    device, preset = device_and_preset(options, gpu_preset, needs_device)
    seeds = list(dict.fromkeys(options.seeds))
    # Settings are resolved first, so that a mistake in them never waits for a download.
    groups = [
        [
            (choice, each)
            for choice in group
            for each in _variants(choice, preset, seeds, device, suite.retriever)
        ]
        for group in (asked, added)
    ]
    require_used(options.settings, [variant for _, variant in groups[0]])
    target = Target.load(
        options.suite, suite, options.data, options.split, options.metrics, options.limit
    )
    if "train" not in target.data.builders:
        groups[1] = [pair for pair in groups[1] if not pair[0].system.can("fit")]
    wanted, extra = (
        {_entry(choice, variant, preset, target): variant for choice, variant in group}
        for group in groups
    )
    # Every system's first seed comes before any second one, so the first report is soon whole.
    turns: dict[int | None, int] = {seed: turn for turn, seed in enumerate(seeds or DEFAULT_SEEDS)}
    entries = sorted(
        wanted | extra, key=lambda each: (not each.entrant.floor, turns.get(each.entrant.seed, 0))
    )
    return Plan(target.split, list(wanted), entries, wanted | extra, device, preset)


def _record_broken_code(options: RunOptions) -> None:
    """Otherwise the gate would take such a system's older score for its present one."""
    for spec in options.models:
        name = spec.partition(",")[0].rpartition("=")[2].strip()
        try:
            choose([name], {})
        except InputError as error:
            record_load_failure(Store(options.out), name, str(error))


def _variants(
    choice: Choice, preset: str, seeds: Sequence[int], device: str | None, retriever: str | None
) -> list[Variant]:
    """By default only from-scratch networks get several seeds, as pretrained ones take hours."""
    (first,) = choice.variants(preset, (seeds or DEFAULT_SEEDS)[:1], device, retriever)
    seeded = (each.system for each in (first, *first.parts.values()) if each.seed is not None)
    from_scratch = all(isinstance(system, NetworkSystem) for system in seeded)
    if seeds or (from_scratch and preset not in _PRESETS_WITH_ONE_SEED):
        return choice.variants(preset, seeds or DEFAULT_SEEDS, device, retriever)
    return [first]


def device_and_preset(
    options: RunOptions, gpu_preset: str, needs_device: bool = True
) -> tuple[str | None, str]:
    device = None
    if needs_device and options.executor_choice.name == "slurm":
        device = "cpu" if options.device == "cpu" else "cuda"
    elif needs_device:
        from harness.engine.devices import choose_device

        device = choose_device(options.device)
    return device, options.preset or (gpu_preset if device and device != "cpu" else "quick")


def _entry(choice: Choice, variant: Variant, preset: str, target: Target) -> Entry:
    system, stages = choice.system, [variant, *variant.parts.values()]
    pipeline = system.pipeline(variant, target.data, target.split)
    learns = any(each.system.learns(each.settings) for each in stages)
    learns_from = target.data.split("train").fingerprint if learns else None
    own, *earlier = (each.identity() | {"seed": None} for each in stages)
    settings, effective = variant.all_settings(), variant.all_settings(Affects.NOTHING)
    entrant = Entrant(
        label=choice.label,
        system=choice.name,
        description=system.description,
        recipe=hash_value([own, learns_from, *earlier, *filter(None, [variant.oracle])])[:16],
        source=system.source,
        floor=system.floor,
        preset=preset if any(each.system.presets for each in stages) else None,
        seed=next((each.seed for each in stages if each.seed is not None), None),
        overrides={key: settings[key] for key in choice.overrides if key in effective},
        settings=settings,
    )
    return target.scorecard.entry(entrant, pipeline)


def remaining_work(entry: Entry, executor: Executor) -> PlannedSystem:
    stages = dict.fromkeys(each for target in entry.targets for each in in_order(target))
    stages.pop(entry.stages["examples"])
    to_run = [stage.title for stage in stages if not executor.stored(stage)]
    stored = [stage.title for stage in stages if stage.title not in to_run]
    return PlannedSystem(
        entry.title,
        entry.entrant.preset,
        entry.entrant.source,
        list(dict.fromkeys(to_run)),
        list(dict.fromkeys(stored)),
    )
