"""`harness run`: plan each system's stages, run what the store lacks, compare and report."""

import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from harness.errors import HarnessError, describe
from harness.files import hash_value, write_bytes, write_json
from harness.progress import say
from harness.report.compare import compare
from harness.report.publish import write_store_report
from harness.report.scores import Comparison, PlannedSystem
from harness.runs.executor import Executor, in_order
from harness.runs.model_stages import release_model
from harness.runs.options import RunOptions
from harness.runs.results import Entrant, Result
from harness.runs.scorecard import Entry
from harness.runs.store import Store
from harness.runs.target import Target
from harness.suites.catalog import SUITES
from harness.suites.split import Split
from harness.systems.selection import Choice, choose
from harness.systems.system import Variant


class SystemsFailed(HarnessError):
    """Some systems failed. `comparison` holds the scores of the others."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__(
            "; ".join(f"{name} failed: {why}" for name, why in comparison.failures.items())
        )
        self.comparison = comparison


def run(
    suite: str | None = None,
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
    executor = Executor(Store(options.out))
    examples, asked, floors_for_report = _entries(options)
    entries = sorted(asked + floors_for_report, key=lambda entry: not entry.entrant.floor)
    plan = [_plan(entry, executor) for entry in entries]
    evaluation = asked[0].evaluation
    if dry_run:
        return Comparison.of(evaluation, plan=plan)
    say("\n".join(["Plan:", *(f"  {system}" for system in plan)]))
    executor.store.create()
    results, failures = _finish_all(entries, executor)
    finished = [results[id(entry)] for entry in asked if id(entry) in results]
    comparison = (
        compare(executor.store, finished, examples) if finished else Comparison.of(evaluation)
    )
    page = str(write_store_report(executor.store, evaluation, examples)) if results else None
    comparison = replace(comparison, plan=plan, failures=failures, report=page)
    if finished:
        write_json(options.out / "scores.json", comparison.to_dict())
    if failures:
        raise SystemsFailed(comparison)
    return comparison


def _entries(options: RunOptions) -> tuple[Split, list[Entry], list[Entry]]:
    """The scored examples, the systems asked for, and the floors that the report adds."""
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
    preset = options.preset or ("standard" if device and device != "cpu" else "quick")
    seeds = list(dict.fromkeys(options.seeds)) or [1]
    # Settings are resolved first, so that a mistake in them never waits for a download.
    groups = [
        [(choice, each) for choice in group for each in choice.variants(preset, seeds, device)]
        for group in (asked, added)
    ]
    target = Target.load(options.suite, options.data, options.split, options.metrics, options.limit)
    wanted, extra = ([_entry(*pair, preset, target) for pair in group] for group in groups)
    return target.split, wanted, extra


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


def _plan(entry: Entry, executor: Executor) -> PlannedSystem:
    stages = dict.fromkeys(each for target in entry.targets for each in in_order(target))
    stages.pop(entry.stages["examples"])
    to_run = [stage.kind for stage in stages if not executor.stored(stage)]
    stored = [stage.kind for stage in stages if stage.kind not in to_run]
    return PlannedSystem(
        entry.title, entry.entrant.preset, list(dict.fromkeys(to_run)), list(dict.fromkeys(stored))
    )


def _finish_all(
    entries: Sequence[Entry], executor: Executor
) -> tuple[dict[int, Result], dict[str, str]]:
    """Results by the `id` of their entry, and the cause of each failure."""
    results, failures = {}, {}
    for entry in entries:
        try:
            results[id(entry)] = entry.finish(executor)
        except Exception as error:
            failures[entry.title] = describe(error)
            if not isinstance(error, HarnessError):
                log = executor.store.root / "logs" / f"{entry.entrant.recipe}.txt"
                with suppress(OSError):  # the failure itself may be a full disk
                    write_bytes(log, traceback.format_exc().encode(errors="replace"))
                    failures[entry.title] += f" (the traceback is in {log})"
            if entry is not entries[-1]:
                say(f"{entry.title} failed, and the others go on: {failures[entry.title]}")
        finally:
            release_model()
    return results, failures
