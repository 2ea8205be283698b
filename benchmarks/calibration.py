"""False alarms, coverage and power of the verdicts, on simulated systems whose truth is known.

Every figure comes from the code that `run` uses, with the real metrics' formulas.

Usage: python -m benchmarks.calibration [--trials N] [--all]
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations, product

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from benchmarks.timing import check
from harness.analysis.estimate import Estimate, Interval
from harness.analysis.jackknife import Conversations, left_out_sums
from harness.analysis.verdicts import Difference, both_ways, judge, leaders
from harness.metrics.metric import Numbers, percentage
from harness.metrics.ngrams import bleu

Sizes = NDArray[np.int64]

MOST_FALSE_ALARMS, LEAST_COVERAGE = 6.5, 92
_WORDS = 12


def _mean(rng: Generator, sizes: Sizes, skill: Numbers) -> Numbers:
    """Like `f1`: each example scores 0.25 on average, with a standard deviation of 0.2."""
    return np.column_stack([0.25 * skill * sizes + rng.normal(0, 0.2 * sizes**0.5), sizes])


def _alike(rng: Generator, sizes: Sizes, skill: Numbers) -> Numbers:
    """A mean whose turns all score alike, so that length adds nothing to a conversation."""
    return np.column_stack([0.25 * skill * sizes, sizes])


def _corpus(precisions: Numbers, rng: Generator, sizes: Sizes, skill: Numbers) -> Numbers:
    """`bleu-4`, of responses that are a little shorter than their references."""
    ngrams = np.outer(sizes, _WORDS - np.arange(4))
    matches = rng.poisson(ngrams * precisions * skill[:, None])
    return np.column_stack([matches, ngrams, (_WORDS + 1) * sizes, sizes]).astype(float)


def _rare(rng: Generator, sizes: Sizes, skill: Numbers) -> Numbers:
    """Like `em`: one example in a hundred scores."""
    return np.column_stack([rng.binomial(sizes, (0.01 * skill).clip(max=1)), sizes]).astype(float)


@dataclass(frozen=True)
class Kind:
    """`draw` gives each conversation's sums. A system of skill s truly scores s times `truth`."""

    draw: Callable[[Generator, Sizes, Numbers], Numbers]
    formula: Callable[[Numbers], Numbers]
    truth: float


def _bleu(*precisions: float) -> Kind:
    truth = 100 * np.exp(-1 / _WORDS) * np.prod(precisions) ** 0.25
    return Kind(partial(_corpus, np.array(precisions)), partial(bleu, order=4), truth)


METRICS = {
    "mean": Kind(_mean, percentage, 25),
    "alike": Kind(_alike, percentage, 25),
    "corpus": _bleu(0.3, 0.1, 0.04, 0.02),
    "sparse corpus": _bleu(0.15, 0.02, 0.005, 0.002),
    "rare": Kind(_rare, percentage, 1),
}
SIZES: dict[str, Callable[[int], Sizes]] = {
    "even": lambda count: np.full(count, 8),
    "long-tailed": lambda count: np.ceil(200 / np.arange(1, count + 1)).astype(np.int64),
    "one huge": lambda count: np.array([100] + [2] * (count - 1)),
}
COUNTS = (2, 3, 5, 10, 20, 100, 600)


@dataclass(frozen=True)
class System:
    """`spread` is the standard deviation of its seeds' skills. With no seeds, it is a floor."""

    seeds: int = 0
    spread: float = 0.0
    skill: float = 1.0


SEEDS = {
    "none": (System(), System()),
    "2 and 2": (System(2, 0.05), System(2, 0.05)),
    "3 and 3": (System(3, 0.05), System(3, 0.05)),
    "5 and 5": (System(5, 0.05), System(5, 0.05)),
    "2 and 2, unequal": (System(2, 0.15), System(2, 0.015)),
    "3 and 3, unequal": (System(3, 0.15), System(3, 0.015)),
    "2 and 5, unequal": (System(2, 0.15), System(5, 0.03)),
    "2 and a floor": (System(2, 0.1), System()),
    "3 and a floor": (System(3, 0.1), System()),
}


@dataclass(frozen=True)
class Setting:
    metric: str
    sizes: str
    count: int

    @cached_property
    def conversations(self) -> Conversations:
        return Conversations.sized(SIZES[self.sizes](self.count))

    def estimates(self, rng: Generator, systems: Sequence[System]) -> list[Estimate]:
        """Conversations differ for all systems, and also suit one system more than another."""
        kind, found = METRICS[self.metric], []
        difficulty = _around_one(rng, 0.25, self.count)
        for number, system in enumerate(systems):
            skill = system.skill * difficulty * _around_one(rng, 0.2, self.count)
            luck = _around_one(rng, system.spread, system.seeds) if system.seeds else [1.0]
            tables = [kind.draw(rng, self.conversations.sizes, skill * each) for each in luck]
            sums = [[left_out_sums(each)] for each in tables]
            trainings = [frozenset({f"{number}.{seed}"}) for seed in range(system.seeds)]
            found.append(Estimate.of(kind.formula, sums, self.conversations, trainings))
        return found

    def verdicts(self, rng: Generator, systems: Sequence[System]) -> list[Difference]:
        return _judged(self.estimates(rng, systems))


def _around_one(rng: Generator, deviation: float, count: int) -> Numbers:
    return rng.gamma(deviation**-2, deviation**2, count)


def _judged(estimates: Sequence[Estimate]) -> list[Difference]:
    pairs = combinations(enumerate(estimates), 2)
    return judge({(str(m), str(n), ""): a - b for (m, a), (n, b) in pairs})


@dataclass(frozen=True)
class Rates:
    """Percentages. Coverage is of the intervals that were given, and 100 if there were none."""

    false_alarms: float
    score_coverage: float
    difference_coverage: float
    withheld: float
    power: float


def rates(setting: Setting, pair: tuple[System, System], trials: int, seed: int = 0) -> Rates:
    """Two equal systems give the false alarms. One that is better by half gives the power."""
    rng, truth = np.random.default_rng(seed), METRICS[setting.metric].truth
    first, second = pair
    alarms, found, scores, gaps = 0, 0, [], []
    for _ in range(trials):
        a, b, better = setting.estimates(
            rng, [first, second, System(first.seeds, first.spread, 1.5)]
        )
        (null,), (real,) = _judged([a, b]), _judged([better, b])
        alarms += null.significant
        found += real.significant and real.delta > 0
        scores += _covers(a.interval(), truth)
        gaps += _covers((better - b).interval, truth / 2)
    of_scores, of_gaps = (100 * float(np.mean(each)) if each else 100 for each in (scores, gaps))
    withheld = 100 * (1 - len(scores) / trials)
    return Rates(100 * alarms / trials, of_scores, of_gaps, withheld, 100 * found / trials)


def _covers(interval: Interval, truth: float) -> list[bool]:
    low, high = interval
    return [] if low is None or high is None else [low <= truth <= high]


def line_up(setting: Setting, seeds: int, trials: int, seed: int = 0) -> list[float]:
    """Percentages of tables of twelve systems: where any two equal ones are called different,
    and where one that is better by half, or twice as good, is the only leader.
    """
    rng, counts = np.random.default_rng(seed), np.zeros(3)
    systems = [System(seeds, 0.015, skill) for skill in (1.5, 2, *[1] * 12)]
    for _ in range(trials):
        better, best, *equal = setting.estimates(rng, systems)
        alarm = any(each.significant for each in _judged(equal))
        counts += [alarm, *(_wins(each, equal[:11]) for each in (better, best))]
    return list(100 * counts / trials)


def _wins(estimate: Estimate, others: Sequence[Estimate]) -> bool:
    everyone = [estimate, *others]
    best_first = sorted(range(len(everyone)), key=lambda place: -everyone[place].value)
    return leaders(list(map(str, best_first)), both_ways(_judged(everyone))) == ["0"]


def detected(setting: Setting, pair: tuple[System, System], trials: int, seed: int = 0) -> float:
    """The power, as a percentage, for a true difference of the usual `detectable` size."""
    rng, (first, second) = np.random.default_rng(seed), pair
    sizes = [setting.verdicts(rng, pair)[0].detectable for _ in range(trials)]
    usual = float(np.sqrt(np.mean([size**2 for size in sizes if size is not None])))
    skill = 1 + usual / METRICS[setting.metric].truth
    better = System(first.seeds, first.spread / skill, skill)
    found = (setting.verdicts(rng, [better, second])[0].significant for _ in range(trials))
    return 100 * sum(found) / trials


def _grid(trials: int) -> Iterator[tuple[Setting, str, Rates]]:
    """A case that looks bad in a first look is measured again, afresh, with eight times the trials.

    Among hundreds of cases, the worst would otherwise be the unluckiest.
    """
    for number, (seeds, metric, sizes, count) in enumerate(product(SEEDS, METRICS, SIZES, COUNTS)):
        setting = Setting(metric, sizes, count)
        found = rates(setting, SEEDS[seeds], trials, number)
        if found.false_alarms > 5.5 or min(found.score_coverage, found.difference_coverage) < 93.5:
            found = rates(setting, SEEDS[seeds], 8 * trials, 10_000 + number)
        yield setting, seeds, found


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500, help="for each case")
    parser.add_argument("--all", action="store_true", help="print every case")
    given, cases = parser.parse_args(), []
    for setting, seeds, found in _grid(given.trials):
        cases.append((setting, seeds, found))
        if given.all:
            print(f"{setting}, seeds {seeds}: {found}", flush=True)
    print(f"{len(cases)} cases. By seeds: the worst of their cases, and the power on a mean metric")
    print(f"{'':18} false alarms  coverage  power at", *(f"{count:4}" for count in COUNTS))
    for name in SEEDS:
        own = {setting: found for setting, seeds, found in cases if seeds == name}
        alarms = max(each.false_alarms for each in own.values())
        coverage = min(min(each.score_coverage, each.difference_coverage) for each in own.values())
        power = (f"{own[Setting('mean', 'even', count)].power:4.0f}" for count in COUNTS)
        print(f"{name:18} {alarms:12.1f} {coverage:9.1f} {'':9}", *power)
    every = [found for *_, found in cases]
    met = [
        check("false alarms, worst %", max(e.false_alarms for e in every), under=MOST_FALSE_ALARMS),
        check(
            "coverage of scores, worst %", min(e.score_coverage for e in every), over=LEAST_COVERAGE
        ),
        check(
            "coverage of differences, worst %",
            min(e.difference_coverage for e in every),
            over=LEAST_COVERAGE,
        ),
    ]
    for runs, count in product((0, 3, 5), (100, 600)):
        alarms, better, best = line_up(Setting("mean", "even", count), runs, given.trials)
        print(f"12 systems, {runs} seeds each, {count} conversations")
        met.append(check("  any false alarm, %", alarms, under=MOST_FALSE_ALARMS))
        print(f"  one that is better by half is found in {better:.0f}%")
        met.append(check("  one that is twice as good is found, %", best, over=90))
    for name in ("none", "3 and 3", "5 and 5", "3 and a floor"):
        share = detected(Setting("mean", "even", 600), SEEDS[name], given.trials)
        met.append(check(f"power at the detectable size, {name}, %", share, over=70))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
