"""From `--sweep` to each model's grid, planned on validation and without the scored split."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any

from harness.credentials import hidden_settings
from harness.errors import InputError, unknown_name
from harness.files import hash_value
from harness.metrics.catalog import find_metrics
from harness.runs.metric_plan import ScoredSplit, SystemRun
from harness.runs.options import RunOptions
from harness.runs.planning import (
    Plan,
    Selection,
    choices_of,
    device_and_preset,
    in_order_of_work,
    system_run_of,
    variants_of,
)
from harness.settings import Affects
from harness.store.sweeps import GridPoint, Sweep
from harness.suites.catalog import find_suite
from harness.suites.suite import Dataset, Suite, split_name
from harness.systems.selection import Choice, require_used
from harness.systems.system import Variant

LENGTH = "avg-len"


@dataclass(frozen=True)
class Grid:
    """One model's. Each point of the `sweep` has its typed `settings`, and a run a seed."""

    sweep: Sweep
    settings: list[dict[str, Any]]
    runs: list[list[SystemRun]]

    def selection(self, sweep: Sweep) -> Selection:
        """Until there is a winner, the first point stands in for it."""
        return Selection(self.settings[sweep.winner or 0], sweep)


@dataclass(frozen=True)
class SweepPlan:
    """`grids` are by the model's label. The `others` have none of the keys, and wait for them."""

    plan: Plan
    grids: dict[str, Grid]
    others: list[Variant]


@dataclass(frozen=True)
class _Candidate:
    """A model at one combination of the values that were `typed`."""

    typed: dict[str, Any]
    choice: Choice
    variants: list[Variant]

    @cached_property
    def offered(self) -> dict[str, str]:
        """Its own name for each swept key that it has no value of its own for."""
        system = self.choice.system
        short = {key: key.removeprefix(f"{system.role}.") for key in self.typed}
        names = {key: system.setting_name(name) or name for key, name in short.items()}
        return {key: name for key, name in names.items() if name in self.choice.shared}

    @cached_property
    def keys(self) -> dict[str, str]:
        """Those of them that can change its outputs."""
        effective = self.variants[0].all_settings(Affects.NOTHING)
        return {key: name for key, name in self.offered.items() if name in effective}

    @cached_property
    def point(self) -> GridPoint:
        settings = self.variants[0].all_settings()
        return GridPoint(hidden_settings({name: settings[name] for name in self.keys.values()}))


def plan_sweep(options: RunOptions, gpu_preset: str) -> SweepPlan:
    suite = find_suite(options.suite)
    combinations = [
        dict(zip(options.sweep, v, strict=True)) for v in product(*options.sweep.values())
    ]
    chosen = [
        choices_of(options, suite, gpu_preset, {**options.settings, **c}) for c in combinations
    ]
    if not chosen[0]:
        raise InputError("there is no system to sweep; name one with --model")
    needs_device = any(choice.uses_device for choices in chosen for choice in choices)
    device, preset = device_and_preset(options, gpu_preset, needs_device)
    candidates: dict[str, list[_Candidate]] = {}
    for choices in zip(*chosen, strict=True):
        candidates[choices[0].label] = _distinct(
            _Candidate(typed, choice, variants_of(choice, preset, options.seeds, device, suite))
            for typed, choice in zip(combinations, choices, strict=True)
        )
    everyone = [each for own in candidates.values() for each in own]
    require_used([*options.settings, *options.sweep], (each.variants[0] for each in everyone))
    _require_effect(options.sweep, everyone)
    metric, better = _selecting_metric(options)
    target = _validation(options, suite)
    grids: dict[str, Grid] = {}
    runs: dict[SystemRun, Variant] = {}
    swept = {label: own for label, own in candidates.items() if any(each.keys for each in own)}
    for label, own in swept.items():
        sweep = Sweep(metric, better, target.split.name, [each.point for each in own])
        by_point = [dict(_runs(each, sweep, preset, target)) for each in own]
        grids[label] = Grid(sweep, [each.typed for each in own], [list(each) for each in by_point])
        runs |= {run: variant for each in by_point for run, variant in each.items()}
    ordered = in_order_of_work(runs, options.seeds)
    others = [own[0].variants[0] for label, own in candidates.items() if label not in swept]
    return SweepPlan(Plan(target, ordered, ordered, runs, device, preset, _plan), grids, others)


def _plan(options: RunOptions, gpu_preset: str) -> Plan:
    return plan_sweep(options, gpu_preset).plan


def _distinct(candidates: Iterable[_Candidate]) -> list[_Candidate]:
    """Points that differ only in keys which this model lacks, or has its own value for, are one."""
    found: dict[str, _Candidate] = {}
    for each in candidates:
        first = each.variants[0]
        components = [component.identity() for component in first.pipeline.values()]
        found.setdefault(hash_value([components, first.oracle]), each)
    return list(found.values())


def _require_effect(keys: Iterable[str], candidates: Sequence[_Candidate]) -> None:
    for key in keys:
        if any(key in each.keys for each in candidates):
            continue
        if any(key in each.offered for each in candidates):
            raise InputError(
                f"{key} changes no output, so there is nothing to select by sweeping it"
            )
        raise InputError(f"every model that has {key} is given its own value, so none can sweep it")


def _selecting_metric(options: RunOptions) -> tuple[str, str]:
    """Its name, and which way is better."""
    assert options.select
    found = find_metrics([options.select])
    directed = [(name, metric.better) for name, metric in found.items() if metric.better]
    if not directed:
        raise InputError(
            f"--select needs a metric that has a better way, and {', '.join(found)} has none"
        )
    if len(directed) > 1:
        raise InputError(f"--select takes one metric, and that stands for {', '.join(found)}")
    return directed[0]


def _validation(options: RunOptions, suite: Suite) -> ScoredSplit:
    """The mistakes that can be found without the scored split are found now, before the grid."""
    assert options.select
    find_metrics(options.metrics)
    if options.ids and not options.ids.is_file():
        raise InputError(f"{options.ids} is not a file")
    data = suite.load(options.data)
    split = _selection_split(data, split_name(options.split or suite.split))
    names = [options.select, LENGTH]
    return ScoredSplit.load(options.suite, suite, data, split, names, options.limit, checks=False)


def _selection_split(data: Dataset, scored: str) -> str:
    """That which chooses checkpoints, so that no reported split has chosen anything."""
    names = set(map(split_name, data.builders))
    holds_out = data.holds_out and "train" in names
    if holds_out:
        names |= {"fit", "heldout"}
    if scored not in names:
        raise unknown_name("split", scored, names)
    chosen = "heldout" if holds_out else "valid"
    if chosen not in names:
        raise InputError(
            "a sweep selects on a valid split, and this data has none; to see each setting's "
            "score instead, name the model once for each, as in --model NAME,KEY=A"
        )
    if scored == chosen or (holds_out and scored == "train"):
        raise InputError(
            f"a sweep selects on the {chosen} split, so the winner's score on {scored} would "
            "flatter it; score another --split. The report shows the grid's own scores"
        )
    return chosen


def _runs(
    candidate: _Candidate, sweep: Sweep, preset: str, target: ScoredSplit
) -> Iterator[tuple[SystemRun, Variant]]:
    for variant in candidate.variants:
        run = system_run_of(candidate.choice, variant, preset, target, sweep)
        if sweep.metric not in run.metrics:
            raise InputError(f"{run.info.label} has no {sweep.metric}; --select another metric")
        yield replace(run, point=candidate.point.name), variant
