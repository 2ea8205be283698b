"""From a run's options to the stages of each system, before any of them is run."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from harness.errors import InputError
from harness.files import hash_value
from harness.runs.graph import build_pipeline
from harness.runs.metric_plan import ScoredSplit, SystemRun
from harness.runs.options import RunOptions
from harness.runs.recorded import recorded_runs
from harness.runs.stage import Stage
from harness.settings import Affects
from harness.split import Split
from harness.store.failures import record_load_failure
from harness.store.results import SystemInfo
from harness.store.store import Store
from harness.store.sweeps import Sweep
from harness.suites.catalog import find_suite
from harness.suites.suite import Dataset, Suite
from harness.systems.selection import Choice, choose, require_used
from harness.systems.system import NetworkSystem, Variant
from harness.userfiles.predictions import read_by_id

DEFAULT_SEEDS = (1, 2, 3)
# `smoke` only tests a set-up, and `paper` repeats a published run.
_PRESETS_WITH_ONE_SEED = ("smoke", "paper")


# From the options, and the preset to use on a GPU if they name none.
Planner = Callable[[RunOptions, str], "Plan"]


@dataclass(frozen=True)
class Selection:
    """The settings that a sweep selected for a model, as they were typed, and its record."""

    settings: dict[str, Any]
    sweep: Sweep


@dataclass(frozen=True)
class Plan:
    """`system_runs` is in the order of work: those `asked` for, and the report's floors.

    Systems whose responses come with the data have no entry in `variants`. With `planner`,
    another process makes the same plan.
    """

    target: ScoredSplit
    asked: list[SystemRun]
    system_runs: list[SystemRun]
    variants: dict[SystemRun, Variant]
    device: str | None
    preset: str
    planner: Planner

    @property
    def is_grid(self) -> bool:
        return any(each.point for each in self.system_runs)

    @property
    def examples(self) -> Split:
        return self.target.split

    @property
    def stages(self) -> dict[str, Stage]:
        """By recipe."""
        return {stage.recipe: stage for each in self.system_runs for stage in each.all_stages}


def plan_run(
    options: RunOptions,
    gpu_preset: str,
    selections: Mapping[str, Selection] | None = None,
    data: Dataset | None = None,
) -> Plan:
    """After a sweep, `selections` has its winners by label, and `data` is what it loaded."""
    suite, selected = find_suite(options.suite), selections or {}
    floors = suite.floors if options.floors else ()
    asked = _with_winners(options, suite, gpu_preset, selected)
    taken = {name for choice in asked for name in (choice.name, choice.label)}
    only_floors = all(choice.system.floor for choice in asked)
    added = [] if only_floors else choose([name for name in floors if name not in taken], {})
    needs_device = any(choice.uses_device for choice in asked)
    device, preset = device_and_preset(options, gpu_preset, needs_device)
    # Settings are resolved first, so that a mistake in them never waits for a download.
    groups = [
        [
            (choice, each)
            for choice in group
            for each in variants_of(choice, preset, options.seeds, device, suite)
        ]
        for group in (asked, added)
    ]
    if not selected:  # a sweep has checked this, and its winner need not have every component
        require_used(options.settings, [variant for _, variant in groups[0]])
    part = list(read_by_id(options.ids)) if options.ids else options.limit
    has_contexts = any(each.system.finds_contexts(each.settings) for _, each in groups[0])
    source = data or options.data
    target = ScoredSplit.load(
        options.suite, suite, source, options.split, options.metrics, part, has_contexts
    )
    if options.ids:
        target.metric_plan.evaluation = replace(target.metric_plan.evaluation, by_ids=True)
    if "train" not in target.data.builders:
        groups[1] = [pair for pair in groups[1] if not pair[0].system.can("fit")]
    sweeps = {label: each.sweep for label, each in selected.items()}
    wanted, extra = (
        {system_run_of(c, v, preset, target, sweeps.get(c.label)): v for c, v in group}
        for group in groups
    )
    recorded = recorded_runs(target)
    if not (asked or recorded):
        raise InputError("there is no system to run; name one with --model")
    system_runs = in_order_of_work([*wanted, *extra, *recorded], options.seeds)
    planner = partial(plan_run, selections=selections)
    return Plan(target, [*wanted, *recorded], system_runs, wanted | extra, device, preset, planner)


def choices_of(
    options: RunOptions, suite: Suite, gpu_preset: str, settings: Mapping[str, Any]
) -> list[Choice]:
    """The models that the options name, or else the suite's."""
    floors, models = suite.floors if options.floors else (), suite.models
    if not options.models and suite.quick_models:
        on_a_cpu = device_and_preset(options, gpu_preset)[1] in ("quick", "small")
        models = suite.quick_models if on_a_cpu else models
    try:
        return choose(options.models or (*floors, *models), settings)
    except InputError:
        _record_broken_code(options)
        raise


def _with_winners(
    options: RunOptions, suite: Suite, gpu_preset: str, selected: Mapping[str, Selection]
) -> list[Choice]:
    """Each is chosen just as it was in its grid, since a setting may make it another system."""
    if not selected:
        return choices_of(options, suite, gpu_preset, options.settings)
    at_winner = {
        label: choices_of(options, suite, gpu_preset, {**options.settings, **each.settings})
        for label, each in selected.items()
    }
    # A model without a grid is the same at every point.
    anywhere = next(iter(at_winner.values()))
    return [at_winner.get(each.label, anywhere)[place] for place, each in enumerate(anywhere)]


def in_order_of_work(system_runs: Iterable[SystemRun], seeds: Sequence[int]) -> list[SystemRun]:
    """Every system's first seed comes before any second one, so the first report is soon whole."""
    order = dict.fromkeys(seeds or DEFAULT_SEEDS)
    turns: dict[int | None, int] = {seed: turn for turn, seed in enumerate(order)}
    return sorted(system_runs, key=lambda each: (not each.info.floor, turns.get(each.info.seed, 0)))


def _record_broken_code(options: RunOptions) -> None:
    """Otherwise the gate would take such a system's older score for its present one."""
    for spec in options.models:
        name = spec.partition(",")[0].rpartition("=")[2].strip()
        try:
            choose([name], {})
        except InputError as error:
            record_load_failure(Store(options.out), name, str(error))


def variants_of(
    choice: Choice, preset: str, seeds: Sequence[int], device: str | None, suite: Suite
) -> list[Variant]:
    """By default only from-scratch networks get several seeds, as pretrained ones take hours."""
    seeds, retriever = list(dict.fromkeys(seeds)), suite.retriever
    (first,) = choice.variants(preset, (seeds or DEFAULT_SEEDS)[:1], device, retriever)
    seeded = (each.system for each in first.pipeline.values() if each.seed is not None)
    from_scratch = all(isinstance(system, NetworkSystem) for system in seeded)
    if seeds or (from_scratch and preset not in _PRESETS_WITH_ONE_SEED):
        return choice.variants(preset, seeds or DEFAULT_SEEDS, device, retriever)
    return [first]


def device_and_preset(
    options: RunOptions, gpu_preset: str, needs_device: bool = True
) -> tuple[str | None, str]:
    device = None
    if needs_device and options.executor_name == "slurm":
        device = "cpu" if options.device == "cpu" else "cuda"
    elif needs_device:
        from harness.engine.devices import choose_device

        device = choose_device(options.device)
    return device, options.preset or (gpu_preset if device and device != "cpu" else "quick")


def system_run_of(
    choice: Choice, variant: Variant, preset: str, target: ScoredSplit, sweep: Sweep | None
) -> SystemRun:
    system, stages = choice.system, [variant, *variant.components.values()]
    pipeline = build_pipeline(variant, target.data, target.split)
    learns = any(each.system.learns(each.settings) for each in stages)
    learns_from = target.data.split("train").fingerprint if learns else None
    own, *earlier = (each.identity() | {"seed": None} for each in stages)
    settings, effective = variant.all_settings(), variant.all_settings(Affects.NOTHING)
    info = SystemInfo(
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
        sweep=sweep,
    )
    return target.metric_plan.system_run(info, pipeline)
