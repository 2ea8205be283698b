"""`harness compare`: a gate for CI, by paired differences between two versions or by thresholds."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import InitVar, asdict, dataclass, replace
from os import fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.analysis.caveats import about_suspects
from harness.analysis.comparison import SystemScores
from harness.analysis.gate import Gate, GateResult, OutputCount, Version
from harness.analysis.thresholds import Limits, Threshold, ThresholdCheck, thresholds_of
from harness.analysis.verdicts import Difference
from harness.commands.framed import FRAMES, FramedComparison
from harness.commands.score import PathName
from harness.commands.sides import Side, Sources
from harness.errors import InputError, name_some, unknown_name
from harness.specs import listed
from harness.store.store import utc_minute

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Changes:
    """Each comparison is NEW (`a`) less BASE (`b`). Holm's correction is over all that can drop.

    `drops` are those significantly for the worse by more than the tolerance, any rise in empty or
    failed `outputs`, and the `thresholds` that were missed. NEW passes only if there are no `drops`
    and nothing is `unchecked`. With `this_run`, the tests are of these very weights alone.
    """

    suite: str | None
    split: str | None
    examples: int
    systems: list[SystemScores]
    comparisons: list[Difference]
    drops: list[Difference]
    unchecked: list[str]
    notes: list[str]
    outputs: list[OutputCount]
    this_run: bool
    thresholds: list[ThresholdCheck]
    scored: InitVar[FramedComparison | None] = None

    def __post_init__(self, scored: FramedComparison | None) -> None:
        vars(self)["scored"] = scored  # no field, and so not in the JSON

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    def frame(self, table: str = "scores") -> "pd.DataFrame":
        """`scores`, `seeds`, `checks`, `pairs`, `slices`, `examples` or `thresholds`."""
        from harness.report.frames import frame_of_records

        if table == "thresholds":
            return frame_of_records(map(asdict, self.thresholds), ThresholdCheck.__match_args__)
        if table not in FRAMES:
            raise unknown_name("table", table, [*FRAMES, "thresholds"])
        found = self._scored.frame(table)
        if table == "pairs":
            found["drop"] = [each in self.drops for each in self.comparisons]
            return found.astype({"drop": bool})
        return found

    @property
    def _scored(self) -> FramedComparison:
        return replace(vars(self)["scored"], systems=self.systems, comparisons=self.comparisons)

    def _repr_html_(self) -> str:
        from harness.report.notebook import changes_fragment

        notes = [*(f"Not checked: {each}." for each in self.unchecked), *self.notes]
        return changes_fragment(self._scored, self.drops, self.thresholds, notes)


def compare_systems(
    base: PathName | None = None,
    new: PathName | None = None,
    *,
    store: PathName = "runs",
    suite: str | None = None,
    data: PathName | None = None,
    split: str | None = None,
    references: PathName | Sequence[PathName] = (),
    ids: PathName | None = None,
    qrels: PathName | None = None,
    metrics: Sequence[str] = (),
    tolerance: float = 0.0,
    this_run: bool = False,
    at_least: Limits | None = None,
    at_most: Limits | None = None,
) -> Changes:
    """Each is a file of predictions, a system's name in `store`, a store, or `STORE:NAME`.

    `at_least` and `at_most` have limits for NEW, by metric. With them, one side alone is NEW.
    """
    if not tolerance >= 0:
        raise InputError(f"--tolerance is in a metric's own points, and cannot be {tolerance}")
    specs, wanted = [fspath(each) for each in (base, new) if each is not None], listed(metrics)
    thresholds = thresholds_of(at_least or {}, at_most or {})
    if len(specs) < (1 if thresholds else 2):
        raise InputError("name BASE and NEW, or one system and a threshold: --at-least METRIC=N")
    to_score = wanted
    if wanted or len(specs) == 1:
        limited = [each.metric for each in thresholds if not each.is_latency]
        to_score = [*wanted, *limited] or ["avg-len"]  # a result has at least one metric
    sources = Sources(store, suite, data, split, references, ids, qrels)
    with tempfile.TemporaryDirectory() as scratch:
        *older, newer = sources.open(specs, to_score, Path(scratch))
        gate = Gate(wanted, tolerance, this_run)
        return _changes(older[0] if older else None, newer, gate, thresholds)


def _pairs(base: Side, new: Side) -> tuple[list[tuple[str, str]], list[str]]:
    """Rows pair by name unless each side has just one. Also gives BASE's that have no match."""
    ours, theirs = base.systems, new.systems
    if len(ours) == len(theirs) == 1:
        return [(ours[0], theirs[0])], []
    if not (shared := [name for name in ours if name in theirs]):
        raise InputError(
            f"BASE has {name_some(ours)} and NEW has {name_some(theirs)}; "
            "name one of each, as STORE:NAME"
        )
    lone = [f"{name} is not in NEW" for name in ours if name not in shared]
    return [(name, name) for name in shared], lone


def _versions(base: Side, new: Side, metrics: Sequence[str]) -> Iterator[tuple[Version, Version]]:
    before, after = (each.stored.results[0].evaluation for each in (base, new))
    if before.fingerprint != after.fingerprint:
        raise InputError(
            f"BASE and NEW were scored on different examples ({before.fingerprint} and "
            f"{after.fingerprint}); score both on the same suite, split and limit"
        )
    for old, now in _pairs(base, new)[0]:
        b, a = (old, now) if old != now else (f"{old} (base)", f"{now} (new)")
        yield base.version(old, b, metrics), new.version(now, a, metrics)


def _changes(base: Side | None, new: Side, gate: Gate, thresholds: Sequence[Threshold]) -> Changes:
    unchecked = list(new.failures("NEW"))
    if base:
        pairs = list(_versions(base, new, gate.metrics))
        found, versions = gate.check(pairs), [each for pair in pairs for each in pair]
        unchecked = [*base.failures("BASE"), *unchecked, *_pairs(base, new)[1], *found.unchecked]
        if not (found.comparisons or thresholds):
            why = "; ".join(unchecked) or "give --metric"
            raise InputError(f"BASE and NEW have no metric to compare on: {why}")
    else:
        found = GateResult([], [], [], [])
        versions = [new.version(row, row, ()) for row in new.systems]
    checks = [each for row in new.systems if thresholds for each in _checks(new, row, thresholds)]
    systems = [each.system for each in versions]
    notes = [note for each in versions for note in each.comparer.notes]
    notes += [note for each in versions for note in _dates_of_answers(each)]
    evaluation = new.stored.results[0].evaluation
    last = versions[-1].comparer
    scored = FramedComparison.of(
        evaluation,
        units=len({last.split.examples[place].conversation for place in last.chosen}),
        metrics=list(dict.fromkeys(name for each in versions for name in each.comparer.shown)),
        comparers={
            each.comparer: dict.fromkeys(each.comparer.rows, each.system.name) for each in versions
        },
    )
    return Changes(
        suite=evaluation.suite,
        split=evaluation.split,
        examples=systems[0].examples,
        systems=systems,
        comparisons=found.comparisons,
        drops=found.drops + [each.as_difference() for each in checks if each.met is False],
        unchecked=list(dict.fromkeys(unchecked + [each.reason for each in checks if each.reason])),
        notes=list(dict.fromkeys(notes + about_suspects(systems))),
        outputs=found.outputs,
        this_run=gate.this_run,
        thresholds=checks,
        scored=replace(scored, partial=scored.partial or new.chosen is not None),
    )


def _checks(new: Side, row: str, thresholds: Sequence[Threshold]) -> list[ThresholdCheck]:
    stored, checks = new.version(row, row, ()), []
    failure = next(new.failures("NEW"), None)
    for threshold in thresholds:
        found = threshold.check(stored.system)
        if found.value is None and not threshold.is_latency:
            try:
                found = threshold.check(new.version(row, row, [threshold.metric]).system)
            except InputError as error:
                found = found.unchecked(str(error))
        # A failed system's old scores show nothing, either way.
        checks.append(
            found.unchecked(failure) if failure and (stored.outdated or found.met) else found
        )
    return checks


def _dates_of_answers(version: Version) -> Iterator[str]:
    """A service may have changed since it was asked."""
    ((first, *_),) = version.comparer.rows.values()
    manifest = version.comparer.store.stage(first.output).manifest
    if manifest.get("remote"):
        yield f"The answers of {version.system.name} are of {utc_minute(manifest['finished'])}."
