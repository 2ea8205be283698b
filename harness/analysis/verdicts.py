"""The one place where a difference is called significant, and where systems are ranked."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from harness.analysis.estimate import ONE_CONVERSATION, Gap
from harness.analysis.student import SIGNIFICANCE, Variance, total

ONE_RUN = "a system has one seed, and one training gives no verdict on a design"

Remedy = Literal["seeds", "conversations"]
Gaps = Mapping[tuple[str, str], "Difference"]


@dataclass(frozen=True)
class Difference:
    """`a` less `b`. `p` covers conversations and seeds, and has Holm's correction.

    Where `p` is None, `reason` says why. `p_this_run` is that of these very weights, and covers
    conversations alone; so does the interval where the reason is a single run.
    Of an undecided pair, `detectable` is the true difference that the test would find four times
    in five (None if it could find none), and `would_help` says what to get more of.
    `examples` is the number that both have a score for, where that is not all of them.
    Where the lead of the side that is ahead comes mostly from length, `from_length` says how.
    """

    a: str
    b: str
    metric: str
    delta: float
    low: float | None = None
    high: float | None = None
    p: float | None = None
    p_uncorrected: float | None = None
    significant: bool = False
    reason: str | None = None
    p_this_run: float | None = None
    detectable: float | None = None
    would_help: Remedy | None = None
    examples: int | None = None
    from_length: str | None = None

    @property
    def one_run(self) -> bool:
        return self.reason == ONE_RUN

    @property
    def differs_in_this_run(self) -> bool:
        return self.one_run and self.p_this_run is not None and self.p_this_run < SIGNIFICANCE


def judge(family: Mapping[tuple[str, str, str], Gap]) -> list[Difference]:
    """Each key is (a, b, metric). Holm's correction is over the whole family."""
    gaps = list(family.values())
    uncorrected = [gap.p for gap in gaps]
    corrected, of_this_run = holm(uncorrected), holm([gap.p_this_run for gap in gaps])
    undecided, undecided_in_this_run = _undecided(corrected), _undecided(of_this_run)
    differences = []
    for number, (names, gap) in enumerate(family.items()):
        p, reason = corrected[number], gap.obstacle
        if gap.seeds is None:
            reason = ONE_RUN
        significant = p is not None and p < SIGNIFICANCE
        # Holm's level for the smallest undecided p-value: the next test to pass has to meet it.
        rivals = undecided_in_this_run if p is None else undecided
        level = SIGNIFICANCE / (len(rivals) if number in rivals else len(rivals) + 1)
        differences.append(
            Difference(
                *names,
                gap.value,
                *gap.interval,
                p=p,
                p_uncorrected=uncorrected[number],
                significant=significant,
                reason=reason,
                p_this_run=of_this_run[number],
                detectable=None if significant else _detectable(gap, level),
                would_help=None if significant else _remedy(gap, level),
                examples=gap.examples,
            )
        )
    return differences


def holm(p_values: Sequence[float | None]) -> list[float | None]:
    """Where there was no test, there is nothing to correct for."""
    tested = sorted((p, place) for place, p in enumerate(p_values) if p is not None)
    corrected: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for done, (p, place) in enumerate(tested):
        corrected[place] = highest = min(1.0, max(highest, p * (len(tested) - done)))
    return corrected


def _undecided(corrected: Sequence[float | None]) -> set[int]:
    return {place for place, p in enumerate(corrected) if p is not None and p >= SIGNIFICANCE}


def _too_few_conversations(gap: Gap, level: float) -> bool:
    """Even if all of n conversations favour one side, flipping signs gives 2 / 2^n."""
    count = gap.jackknife.conversations.informative if gap.jackknife else math.inf
    return 1 - count >= math.log2(level)


def _detectable(gap: Gap, level: float) -> float | None:
    variance = gap.variance
    return (
        variance.detectable(level) if variance and not _too_few_conversations(gap, level) else None
    )


def _remedy(gap: Gap, level: float) -> Remedy | None:
    """Whichever, when doubled, lets the test find the smaller difference."""
    if gap.obstacle == ONE_CONVERSATION or _too_few_conversations(gap, level):
        return "conversations"
    if gap.seeds is None:
        return "seeds"
    if not gap.conversations:
        return None
    with_seeds = total([gap.conversations, *map(_doubled, gap.seeds)])
    with_conversations = total([_doubled(gap.conversations), *gap.seeds])
    if not (with_seeds and with_conversations):
        return "conversations"
    if with_seeds.detectable(level) < with_conversations.detectable(level):
        return "seeds"
    return "conversations"


def _doubled(variance: Variance) -> Variance:
    return Variance(variance.value / 2, 2 * variance.freedom + 1)


def both_ways(differences: Iterable[Difference]) -> dict[tuple[str, str], Difference]:
    gaps = {}
    for gap in differences:
        low, high = (None if end is None else -end for end in (gap.high, gap.low))
        gaps[gap.a, gap.b] = gap
        gaps[gap.b, gap.a] = replace(gap, a=gap.b, b=gap.a, delta=-gap.delta, low=low, high=high)
    return gaps


def leaders(best_first: Sequence[str], gaps: Gaps) -> list[str]:
    """The best system and all that are not significantly behind it.

    There are none unless the best has a verdict against every other.
    """
    if len(best_first) < 2:
        return []
    best, *others = best_first
    if any((best, other) not in gaps or gaps[best, other].p is None for other in others):
        return []
    return [best, *(other for other in others if not gaps[best, other].significant)]


def ranks(best_first: Sequence[str], gaps: Gaps) -> dict[str, int]:
    """The leaders share rank 1, the leaders of the rest share the next rank, and so on."""
    found: dict[str, int] = {}
    while rest := [name for name in best_first if name not in found]:
        if not (tier := rest if len(rest) == 1 else leaders(rest, gaps)):
            break
        found |= dict.fromkeys(tier, len(found) + 1)
    return found
