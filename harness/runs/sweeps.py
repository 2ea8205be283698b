"""From `--sweep` to each model's grid, planned on validation and without the scored split."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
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
    """One model's. For each of the `sweep`'s points, it has the `overrides` and a run a seed."""

    sweep: Sweep
    overrides: list[dict[str, Any]]
    runs: list[list[SystemRun]]

    def selection(self, sweep: Sweep) -> Selection:
        """Until there is a winner, the first point stands in for it."""
        return Selection(self.overrides[sweep.winner or 0], sweep)


@dataclass(frozen=True)
class SweepPlan:
    """`grids` are by the model's label. The `others` have none of the keys, and wait for them."""

    plan: Plan
    grids: dict[str, Grid]
    others: list[Variant]


@dataclass(frozen=True)
class _Candidate:
    """`keys` are the swept ones that make a difference to it, by the names that it has for them."""

    choice: Choice
    variants: list[Variant]
    keys: list[str]

    @property
    def point(self) -> GridPoint:
        settings = self.variants[0].all_settings()
        return GridPoint(hidden_settings({key: settings[key] for key in self.keys}))


def plan_sweep(options: RunOptions, gpu_preset: str) -> SweepPlan:
    suite = find_suite(options.suite)
    fixed = choices_of(options, suite, gpu_preset, options.settings)
    if not fixed:
        raise InputError("there is no system to sweep; name one with --model")
    combinations = [
        dict(zip(options.sweep, v, strict=True)) for v in product(*options.sweep.values())
    ]
    chosen = [
        choices_of(options, suite, gpu_preset, {**options.settings, **c}) for c in combinations
    ]
    needs_device = any(choice.uses_device for choices in chosen for choice in choices)
    device, preset = device_and_preset(options, gpu_preset, needs_device)
    candidates: dict[str, list[_Candidate]] = {}
    for base, *choices in zip(fixed, *chosen, strict=True):
        variants = (variants_of(each, preset, options.seeds, device, suite) for each in choices)
        candidates[base.label] = _distinct(base, list(zip(choices, variants, strict=True)))
    everyone = [each for own in candidates.values() for each in own]
    require_used([*options.settings, *options.sweep], (each.variants[0] for each in everyone))
    _require_effect(options.sweep, everyone)
    metric, better = _selecting_metric(options)
    target = _validation(options, suite)
    grids, runs = {}, {}
    swept = {label: own for label, own in candidates.items() if any(each.keys for each in own)}
    for label, own in swept.items():
        sweep = Sweep(metric, better, target.split.name, [each.point for each in own])
        by_point = [dict(_runs(each, sweep, preset, target)) for each in own]
        overrides = [{key: each.choice.overrides[key] for key in each.keys} for each in own]
        grids[label] = Grid(sweep, overrides, [list(each) for each in by_point])
        runs |= {run: variant for each in by_point for run, variant in each.items()}
    ordered = in_order_of_work(runs, options.seeds)
    others = [own[0].variants[0] for label, own in candidates.items() if label not in swept]
    return SweepPlan(Plan(target, ordered, ordered, runs, device, preset, _plan), grids, others)


def _plan(options: RunOptions, gpu_preset: str) -> Plan:
    return plan_sweep(options, gpu_preset).plan


def _distinct(base: Choice, points: Sequence[tuple[Choice, list[Variant]]]) -> list[_Candidate]:
    """Points that differ only in keys which this model lacks, or has its own value for, are one."""
    found: dict[str, _Candidate] = {}
    for choice, variants in points:
        effective = variants[0].all_settings(Affects.NOTHING)
        keys = [key for key in choice.overrides if key in effective and key not in base.overrides]
        stages = [each.identity() for each in variants[0].pipeline.values()]
        name = hash_value([stages, variants[0].oracle])
        found.setdefault(name, _Candidate(choice, variants, keys))
    return list(found.values())


def _require_effect(keys: Mapping[str, Any], candidates: Sequence[_Candidate]) -> None:
    def own_name(key: str, each: _Candidate) -> str:
        short = key.removeprefix(f"{each.choice.system.role}.")
        return each.choice.system.setting_name(short) or short

    for key in keys:
        if any(own_name(key, each) in each.keys for each in candidates):
            continue
        if any(own_name(key, each) in each.choice.shared for each in candidates):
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
