"""What the gate makes of two versions of a system: what dropped, and what it could not check."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from harness.analysis.comparer import Comparer
from harness.analysis.comparison import SystemScores
from harness.analysis.estimate import Gap
from harness.analysis.estimator import Measured
from harness.analysis.length import with_length
from harness.analysis.verdicts import Difference, judge

# A fall of more than this share of BASE is never a pass, however little the test can show.
_LARGEST_QUIET_FALL = 0.1
_OUTPUT_KINDS = {
    "empty": ("empty",),
    "failed": ("failed", "filtered", "refused"),
    "cut": ("hit-limit",),
}
# In the note on a default metric that could not be measured.
_WITHOUT_ITS_MODEL = " was left out, as its model "
_SIGNS = {"higher": 1, "lower": -1, None: 0}


@dataclass(frozen=True)
class Version:
    """One side of a pair. Its scores are `outdated` if a later run of it failed."""

    system: SystemScores
    comparer: Comparer
    outdated: bool

    @property
    def measured(self) -> dict[str, Measured]:
        (found,) = self.comparer.measured.values()
        return found


@dataclass(frozen=True)
class OutputCount:
    """The empty, failed or cut outputs of NEW (`a`) and of BASE (`b`), in an average seed."""

    a: str
    b: str
    kind: str
    base: float
    new: float

    @property
    def is_drop(self) -> bool:
        return self.kind != "cut" and self.new > self.base

    def as_difference(self) -> Difference:
        return Difference(
            self.a,
            self.b,
            self.kind,
            self.new - self.base,
            reason="outputs are counted, not tested",
        )


@dataclass(frozen=True)
class GateResult:
    comparisons: list[Difference]
    outputs: list[OutputCount]
    drops: list[Difference]
    unchecked: list[str]


@dataclass(frozen=True)
class _Change:
    """`sign` is that of a change for the better, and 0 for a metric that only describes."""

    names: tuple[str, str, str]
    gap: Gap
    sign: int
    base: float


@dataclass(frozen=True)
class Gate:
    """`metrics` are those that the user named, if any."""

    metrics: Sequence[str]
    tolerance: float
    this_run: bool

    def check(self, pairs: Sequence[tuple[Version, Version]]) -> GateResult:
        """Each pair is (BASE, NEW)."""
        unchecked = [why for pair in pairs for why in self._missing(*pair)]
        changes = [change for pair in pairs for change in self._changes(*pair)]
        tested = judge({each.names: each.gap for each in changes if each.sign})
        by_names = {(each.a, each.b, each.metric): each for each in tested}
        comparisons = [by_names.get(c.names) or judge({c.names: c.gap})[0] for c in changes]
        scores = {each.system.name: each.measured for pair in pairs for each in pair}
        comparisons = [with_length(each, scores[each.a], scores[each.b]) for each in comparisons]
        outputs = [count for pair in pairs for count in _output_counts(*pair)]
        drops = []
        for change, difference in zip(changes, comparisons, strict=True):
            fall = -change.sign * difference.delta
            if difference.significant and fall > self.tolerance:
                drops.append(difference)
            elif change.sign and (why := self._doubt(difference, fall, change.base)):
                unchecked.append(why)
        if not any(each.p is not None or each.one_run for each in tested):
            unchecked.append("no difference that has a better direction could be tested")
        drops += [count.as_difference() for count in outputs if count.is_drop]
        # A failed system's old scores show nothing, either way.
        outdated = {new.system.name for old, new in pairs if old.outdated or new.outdated}
        drops = [drop for drop in drops if drop.a not in outdated]
        return GateResult(comparisons, outputs, drops, list(dict.fromkeys(unchecked)))

    def _missing(self, old: Version, new: Version) -> Iterator[str]:
        """The metrics that cannot be compared, of those that were named or that can get worse."""
        lacking: dict[str, list[str]] = {old.system.name: [], new.system.name: []}
        for metric in old.comparer.shown:
            before, after = old.measured.get(metric), new.measured.get(metric)
            directed = old.comparer.metrics[metric].better is not None
            if before and after:
                if directed and after.score.failed > before.score.failed:
                    failed = after.score.failed
                    yield f"{metric} failed on {failed:,} of {new.system.name}'s outputs"
                # Only the examples that both have are paired, so a few could stand for them all.
                lost = int(before.covered.sum() - after.covered.sum())
                if directed and lost > _LARGEST_QUIET_FALL * before.covered.sum():
                    yield f"{new.system.name} has {metric} for {lost:,} fewer examples than BASE"
                if directed and before.score.signature != after.score.signature:
                    yield f"the signatures of {metric} differ"
            elif self.metrics or (before and directed):
                lacking[(new if before else old).system.name].append(metric)
        # The other defaults would pass an assistant that lies more.
        for note in () if self.metrics else new.comparer.evaluation.notes:
            metric, found, _ = note.partition(_WITHOUT_ITS_MODEL)
            if found and metric not in old.measured and metric not in new.measured:
                yield f"{metric} was left out for want of its model; run online, or give --metric"
        for name, metrics in lacking.items():
            if metrics:
                yield f"{name} has no {', '.join(metrics)}"

    def _changes(self, old: Version, new: Version) -> Iterator[_Change]:
        for metric in old.comparer.shown:
            before, after = old.measured.get(metric), new.measured.get(metric)
            if before and after and before.score.signature == after.score.signature:
                gap = after - before
                yield _Change(
                    (new.system.name, old.system.name, metric),
                    replace(gap, seeds=()) if self.this_run else gap,
                    _SIGNS[old.comparer.metrics[metric].better],
                    before.score.value,
                )

    def _doubt(self, difference: Difference, fall: float, base: float) -> str | None:
        """Why a metric that shows no significant drop still does not pass."""
        if difference.one_run:
            return (
                f"{difference.a} against {difference.b} rests on a single training; give each "
                "trained side several seeds, or pass --this-run to test these very weights"
            )
        if fall <= self.tolerance:
            return None
        fell = f"{difference.metric} is {fall:.2f} worse for {difference.a}"
        if difference.p is None:
            return f"{fell}, and has no test, as {difference.reason}"
        if difference.detectable is None:
            return f"{fell}, and there are too few conversations to test that"
        if fall > _LARGEST_QUIET_FALL * abs(base):
            return (
                f"{fell}, over a tenth of BASE, which is not significant but too much to pass "
                f"(more {difference.would_help} would help)"
            )
        return None


def _output_counts(old: Version, new: Version) -> Iterator[OutputCount]:
    if not (old.system.counts and new.system.counts):
        return
    for kind, flags in _OUTPUT_KINDS.items():
        before, after = (sum(each.system.counts.get(f, 0) for f in flags) for each in (old, new))
        yield OutputCount(new.system.name, old.system.name, kind, before, after)
