"""False alarms among real trainings: one system's seeds, split three against three in every way.

Each other system that is named is then tested against every three of those seeds.

Usage: python -m benchmarks.seed_splits STORE SYSTEM [OTHER]...
"""

import sys
from collections.abc import Sequence
from itertools import combinations

from benchmarks.calibration import MOST_FALSE_ALARMS
from benchmarks.timing import check
from harness.analysis.comparer import Comparer
from harness.analysis.estimator import Measured
from harness.analysis.student import SIGNIFICANCE
from harness.analysis.verdicts import Difference, judge
from harness.store.results import Result
from harness.store.selection import StoredResults

Scores = dict[str, Measured]


def main(store: str, system: str, *others: str) -> bool:
    stored = StoredResults.open(store)
    seeds = stored.rows[system]
    comparer = Comparer(stored.store, seeds, stored.examples)
    signs = {"higher": 1, "lower": -1, None: 0}
    better = {name: signs[comparer.metrics[name].better] for name in comparer.shown}
    metrics = [name for name in comparer.measured[system] if better.get(name)]
    threes = {
        frozenset(each): _scores(stored, [seeds[place] for place in each])
        for each in combinations(range(len(seeds)), 3)
    }
    splits = [(threes[a], threes[b]) for a, b in combinations(threes, 2) if a.isdisjoint(b)]
    print(f"{len(seeds)} seeds of {system}, in {len(splits)} splits of three against three")
    tests = [_test(a, b, metric) for metric in metrics for a, b in splits]
    for metric in metrics:
        print(f"  {metric}: {sum(each.significant for each in tests if each.metric == metric)}")
    unseeded = sum((each.p_this_run or 0) < SIGNIFICANCE for each in tests)
    print(f"  by conversations alone: {unseeded} of {len(tests)}")
    alarms = sum(each.significant for each in tests)
    what = f"false alarms, {alarms} of {len(tests)}, %"
    met = check(what, 100 * alarms / len(tests), under=MOST_FALSE_ALARMS)
    for other in others:
        theirs = _scores(stored, stored.rows[other])
        print(f"{other} is found worse, against the {len(threes)} threes of {system}:")
        for metric in metrics:
            found = [_test(theirs, each, metric) for each in threes.values()]
            worse = sum(each.significant and each.delta * better[metric] < 0 for each in found)
            scores = theirs[metric].score.value, comparer.measured[system][metric].score.value
            print(f"  {metric}: {worse} times ({scores[0]:.2f} against {scores[1]:.2f})")
    return met


def _scores(stored: StoredResults, seeds: Sequence[Result]) -> Scores:
    (found,) = Comparer(stored.store, seeds, stored.examples).measured.values()
    return found


def _test(a: Scores, b: Scores, metric: str) -> Difference:
    (difference,) = judge({("a", "b", metric): a[metric].estimate - b[metric].estimate})
    return difference


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
