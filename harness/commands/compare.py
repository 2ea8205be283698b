"""`harness compare`: paired differences between two versions of a system, as a gate for CI."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from os import fspath
from os.path import isfile
from pathlib import Path
from typing import Any

from harness.analysis.caveats import about_suspects
from harness.analysis.comparer import Comparer
from harness.analysis.comparison import SystemScores
from harness.analysis.gate import Gate, OutputCount, Version
from harness.analysis.verdicts import Difference
from harness.commands.score import PathName, read_with_key, score_beside, score_sheets
from harness.errors import InputError, name_some
from harness.runs.executor import Executor
from harness.runs.metric_plan import with_metrics
from harness.specs import listed
from harness.store.failures import open_failures
from harness.store.results import Result
from harness.store.selection import StoredResults
from harness.store.store import MARKER, Store, utc_minute
from harness.userfiles.predictions import read_by_id


@dataclass(frozen=True)
class Changes:
    """Each comparison is NEW (`a`) less BASE (`b`). Holm's correction is over all that can drop.

    `drops` are those significantly for the worse by more than the tolerance, and any rise in empty
    or failed `outputs`. NEW passes only if there are no `drops` and nothing is `unchecked`.
    With `this_run`, the tests are of these very weights, and not of their designs.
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

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class _Side:
    """`rows` are the systems meant: one, or with `whole` all of a store's."""

    stored: StoredResults
    rows: dict[str, list[Result]]
    whole: bool = False


def compare_systems(
    base: PathName,
    new: PathName,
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
) -> Changes:
    """Each is a file of predictions, a system's name in `store`, a store, or `STORE:NAME`."""
    if not tolerance >= 0:
        raise InputError(f"--tolerance is in a metric's own points, and cannot be {tolerance}")
    specs, wanted = [fspath(base), fspath(new)], listed(metrics)
    sides = {spec: _stored_side(spec, store, suite, split) for spec in specs if not isfile(spec)}
    files = [spec for spec in dict.fromkeys(specs) if spec not in sides]
    if sides and qrels:
        raise InputError("a stored system has its gold passages; give --qrels to `harness score`")
    for spec, side in sides.items() if ids else ():
        if {each.id for each in side.stored.examples.examples} != set(read_by_id(Path(ids or ""))):
            raise InputError(f"{spec} was scored on other examples; run or score it with --ids")
    key = None
    if files and (suite or references or not sides):
        sheets, key = read_with_key(files, suite, data, split, references, ids, qrels, wanted)
    with tempfile.TemporaryDirectory() as scratch:
        for number, file in enumerate(files):
            out = Path(scratch, str(number))
            if key:
                score_sheets(Executor(Store(out)), [sheets[number]], key)
            else:
                other = next(iter(sides.values()))
                score_beside(file, other.stored, next(iter(other.rows.values()))[0], wanted, out)
            sides[file] = _Side(stored := StoredResults.open(out), stored.rows)
        return _changes(sides[specs[0]], sides[specs[1]], Gate(wanted, tolerance, this_run))


def _stored_side(spec: str, default: PathName, suite: str | None, split: str | None) -> _Side:
    if isfile(Path(spec, MARKER)):
        return _Side(stored := StoredResults.open(spec, suite, split), stored.rows, whole=True)
    # A system's name may itself hold a colon, as hf:NAME does.
    places = [(spec[:n], spec[n + 1 :]) for n, each in enumerate(spec) if each == ":"]
    root, name = next((each for each in places if isfile(Path(each[0], MARKER))), (default, spec))
    if not isfile(Path(root, MARKER)):
        raise InputError(f"{spec} is not a file or a store, and there is no store at {root}")
    stored = StoredResults.open(root, suite, split)
    row = stored.one(name).info.row
    return _Side(stored, {n: seeds for n, seeds in stored.rows.items() if seeds[0].info.row == row})


def _pairs(base: _Side, new: _Side) -> tuple[list[tuple[str, str]], list[str]]:
    """Rows pair by name unless each side has just one. Also gives BASE's that have no match."""
    ours, theirs = (
        [n for n, s in each.rows.items() if not s[0].info.floor] or list(each.rows)
        for each in (base, new)
    )
    if len(ours) == len(theirs) == 1:
        return [(ours[0], theirs[0])], []
    if not (shared := [name for name in ours if name in theirs]):
        raise InputError(
            f"BASE has {name_some(ours)} and NEW has {name_some(theirs)}; "
            "name one of each, as STORE:NAME"
        )
    lone = [f"{name} is not in NEW" for name in ours if name not in shared]
    return [(name, name) for name in shared], lone


def _changes(base: _Side, new: _Side, gate: Gate) -> Changes:
    before, after = (each.stored.results[0].evaluation for each in (base, new))
    if before.fingerprint != after.fingerprint:
        raise InputError(
            f"BASE and NEW were scored on different examples ({before.fingerprint} and "
            f"{after.fingerprint}); score both on the same suite, split and limit, or two logs "
            "in one command"
        )
    pairs, missing = _pairs(base, new)
    versions = []
    for old, now in pairs:
        b, a = (old, now) if old != now else (f"{old} (base)", f"{now} (new)")
        versions.append((_version(base, old, b, gate.metrics), _version(new, now, a, gate.metrics)))
    failures = list(dict.fromkeys([*_failures(base, "BASE"), *_failures(new, "NEW")]))
    found = gate.check(versions)
    unchecked = [*failures, *missing, *found.unchecked]
    if not found.comparisons:
        raise InputError(
            f"BASE and NEW have no metric to compare on: {'; '.join(unchecked) or 'give --metric'}"
        )
    each_version = [each for pair in versions for each in pair]
    systems = [each.system for each in each_version]
    notes = [note for each in each_version for note in each.comparer.notes]
    notes += [note for each in each_version for note in _dates_of_answers(each)]
    return Changes(
        suite=after.suite,
        split=after.split,
        examples=len(base.stored.examples.examples),
        systems=systems,
        comparisons=found.comparisons,
        drops=found.drops,
        unchecked=unchecked,
        notes=list(dict.fromkeys(notes + about_suspects(systems))),
        outputs=found.outputs,
        this_run=gate.this_run,
    )


def _version(side: _Side, row: str, name: str, metrics: Sequence[str]) -> Version:
    store, examples, seeds = side.stored.store, side.stored.examples, side.rows[row]
    if metrics:
        seeds = [with_metrics(store, each, examples, metrics) for each in seeds]
    comparer = Comparer(store, seeds, examples)
    outdated = any(each.competes_with(seed) for each in comparer.failures for seed in seeds)
    return Version(replace(comparer.comparison().systems[0], name=name), comparer, outdated)


def _dates_of_answers(version: Version) -> Iterator[str]:
    """A service may have changed since it was asked."""
    ((first, *_),) = version.comparer.rows.values()
    manifest = version.comparer.store.stage(first.output).manifest
    if manifest.get("remote"):
        yield f"The answers of {version.system.name} are of {utc_minute(manifest['finished'])}."


def _failures(side: _Side, title: str) -> Iterator[str]:
    """Of the side's systems. A store also answers for any other that failed after they were run."""
    results = [result for seeds in side.rows.values() for result in seeds]
    models = [each for each in results if not each.info.floor] or results
    for failure in open_failures(side.stored.store, results[0].evaluation):
        own = any(failure.row == each.info.row for each in results)
        if own or (side.whole and failure.time > max(each.time for each in models)):
            yield f"the last run of {failure.label} in {title} failed: {failure.why}"
