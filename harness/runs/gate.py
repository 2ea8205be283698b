"""`harness compare`: paired differences between two versions of a system, as a gate for CI."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from os import fspath
from os.path import isfile
from pathlib import Path
from typing import Any

from harness.errors import InputError, name_some
from harness.metrics.resampling import holm
from harness.report.compare import Comparer
from harness.report.scores import Difference, SystemScores
from harness.runs.remeasure import with_metrics
from harness.runs.results import Result
from harness.runs.score import PathName, score, score_beside
from harness.runs.store import MARKER
from harness.runs.stored import Stored
from harness.specs import listed


@dataclass(frozen=True)
class Changes:
    """Each comparison is NEW (`a`) less BASE (`b`). Holm's correction is over all that can drop.

    `drops` are those significantly for the worse, by more than the tolerance.
    """

    suite: str | None
    split: str | None
    examples: int
    systems: list[SystemScores]
    comparisons: list[Difference]
    drops: list[Difference]
    unchecked: list[str]
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class _Side:
    """`rows` are the systems meant: one, or all of a store's."""

    stored: Stored
    rows: dict[str, list[Result]]


def compare_systems(
    base: PathName,
    new: PathName,
    *,
    store: PathName = "runs",
    suite: str | None = None,
    data: PathName | None = None,
    split: str | None = None,
    references: PathName | Sequence[PathName] = (),
    metrics: Sequence[str] = (),
    tolerance: float = 0.0,
) -> Changes:
    """Each is a file of predictions, a system's name in `store`, a store, or `STORE:NAME`."""
    if not tolerance >= 0:
        raise InputError(f"--tolerance is in a metric's own points, and cannot be {tolerance}")
    specs, wanted = [fspath(base), fspath(new)], listed(metrics)
    sides = {spec: _stored_side(spec, store, suite, split) for spec in specs if not isfile(spec)}
    with tempfile.TemporaryDirectory() as scratch:
        for number, file in enumerate(spec for spec in dict.fromkeys(specs) if spec not in sides):
            out = Path(scratch, str(number))
            if suite or references or not sides:
                score(
                    file,
                    suite=suite,
                    data=data,
                    split=split,
                    references=references,
                    metrics=wanted,
                    out=out,
                )
            else:
                other = next(iter(sides.values()))
                score_beside(file, other.stored, next(iter(other.rows.values()))[0], wanted, out)
            sides[file] = _Side(stored := Stored.open(out), stored.rows)
        return _changes(sides[specs[0]], sides[specs[1]], wanted, tolerance)


def _stored_side(spec: str, default: PathName, suite: str | None, split: str | None) -> _Side:
    if isfile(Path(spec, MARKER)):
        return _Side(stored := Stored.open(spec, suite, split), stored.rows)
    # A system's name may itself hold a colon, as hf:NAME does.
    places = [(spec[:n], spec[n + 1 :]) for n, each in enumerate(spec) if each == ":"]
    root, name = next((each for each in places if isfile(Path(each[0], MARKER))), (default, spec))
    if not isfile(Path(root, MARKER)):
        raise InputError(f"{spec} is not a file or a store, and there is no store at {root}")
    stored = Stored.open(root, suite, split)
    row = stored.one(name).entrant.row
    return _Side(
        stored, {n: seeds for n, seeds in stored.rows.items() if seeds[0].entrant.row == row}
    )


def _pairs(base: _Side, new: _Side) -> tuple[list[tuple[str, str]], list[str]]:
    """Rows pair by name unless each side has just one. Also gives BASE's that have no match."""
    ours, theirs = (
        [n for n, s in each.rows.items() if not s[0].entrant.floor] or list(each.rows)
        for each in (base, new)
    )
    if len(ours) == len(theirs) == 1:
        return [(ours[0], theirs[0])], []
    if not (shared := [name for name in ours if name in theirs]):
        raise InputError(
            f"BASE has {name_some(ours)} and NEW has {name_some(theirs)}; "
            "name one of each, as STORE:NAME"
        )
    lone = [f"{name} is not in NEW" for name in ours if name not in shared and len(new.rows) > 1]
    return [(name, name) for name in shared], lone


def _changes(base: _Side, new: _Side, metrics: Sequence[str], tolerance: float) -> Changes:
    before, after = (each.stored.results[0].evaluation for each in (base, new))
    if before.fingerprint != after.fingerprint:
        raise InputError(
            f"BASE and NEW were scored on different examples ({before.fingerprint} and "
            f"{after.fingerprint}); score both on the same suite, split and limit"
        )
    pairs, unchecked = _pairs(base, new)
    systems, gaps, signs = [], [], []
    for names in pairs:
        old, now = (
            _comparer(side, name, metrics) for side, name in zip((base, new), names, strict=True)
        )
        b, a = names if names[0] != names[1] else (f"{names[0]} (base)", f"{names[1]} (new)")
        systems += [
            replace(each.comparison().systems[0], name=n) for each, n in ((old, b), (now, a))
        ]
        for gap, sign in _gaps(old, now, a, b, bool(metrics), unchecked):
            gaps.append(gap)
            signs.append(sign)
    if not gaps:
        raise InputError(
            f"BASE and NEW have no metric to compare on: {'; '.join(unchecked) or 'give --metric'}"
        )
    family = {n: gap.p for n, gap in enumerate(gaps) if signs[n] and gap.p is not None}
    for number, p in zip(family, holm(list(family.values())), strict=True):
        gaps[number] = replace(gaps[number], p=p)
    drops = [
        g
        for g, sign in zip(gaps, signs, strict=True)
        if g.significant and sign * g.delta < -tolerance
    ]
    if not family:
        unchecked.append("no difference that has a better direction could be tested")
    size = len(base.stored.examples.examples)
    return Changes(
        after.suite, after.split, size, systems, gaps, drops, unchecked, list(after.notes)
    )


def _comparer(side: _Side, name: str, metrics: Sequence[str]) -> Comparer:
    store, examples, seeds = side.stored.store, side.stored.examples, side.rows[name]
    if metrics:
        seeds = [with_metrics(store, each, examples, metrics) for each in seeds]
    return Comparer(store, seeds, examples)


def _gaps(
    old: Comparer, now: Comparer, a: str, b: str, asked: bool, unchecked: list[str]
) -> Iterator[tuple[Difference, int]]:
    """Each with the sign of a change for the better, or 0. Adds to what is `unchecked`."""
    (before,), (after,) = old.measured.values(), now.measured.values()
    for metric in old.shown:
        sign = {"higher": 1, "lower": -1, None: 0}[old.metrics[metric].better]
        if metric not in before or metric not in after:
            unchecked += [f"{a if metric in before else b} has no {metric}"] * asked
        elif before[metric].score.signature != after[metric].score.signature:
            unchecked += [f"the signatures of {metric} differ"] * bool(sign)
        else:
            gap = after[metric].estimate - before[metric].estimate
            yield Difference(a, b, metric, gap.value, *gap.interval, gap.p, gap.p), sign
