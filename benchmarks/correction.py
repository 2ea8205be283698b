"""How often the corrected interval covers people's mean rating, on `mtrag_rated`.

Usage: python -m benchmarks.correction STORE [SCORE]...
The store holds a run of `mtrag_rated`. Each trial keeps the ratings of a random part only.
"""

import random
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from benchmarks.timing import check
from harness.analysis.comparison import Score
from harness.analysis.verdicts import both_ways, leaders
from harness.human import design
from harness.human.correction import Sample
from harness.human.correlation import RatedScores
from harness.human.outcomes import judgements_of, outcomes_of
from harness.human.stand_ins import StandIns
from harness.human.study import load_studies
from harness.metrics.metric import Numbers
from harness.split import Split
from harness.store.store import Store

CRITERION, TRIALS = "faithfulness", 1000
# Examples, and the most from one conversation.
DESIGNS = (20, 1), (40, 2), (40, None), (80, None)


class Trials:
    def __init__(self, store: Store) -> None:
        self.store, self.study = store, next(each for each in load_studies(store) if each.credit)
        self.split = Split.load("", store.stage(self.study.examples_stage).folder)
        self.stored = RatedScores(store, self.study, self.split)
        self.ratings = judgements_of(self.study.ratings(store), CRITERION)
        values = outcomes_of(self.study, self.ratings).values
        self.truth = {name: float(np.mean([*own.values()])) for name, own in values.items()}
        self.worst = min(self.truth, key=self.truth.__getitem__)

    def scores(self, name: str) -> dict[str, Numbers]:
        imported = StandIns.load(self.store, self.study).imported.get(name, {})
        return self.stored.of(name) or {s: self.stored.in_order(e) for s, e in imported.items()}

    def run(self, scores: Mapping[str, Numbers], size: int, cap: int | None) -> dict[str, float]:
        covered, ratios, wrong = [], [], 0
        for seed in range(TRIALS):
            ids = {each.id for each in design.sample(self.split, size, cap, seed)}
            kept = {k: v for k, v in self.ratings.items() if self.study.items[k].example in ids}
            outcomes = outcomes_of(self.study, kept)
            drawn = self.study.model_copy(update={"responses": dict.fromkeys(ids)})
            sample = Sample(self.store, drawn, self.stored, CRITERION, "")
            systems, gaps = sample.corrected(outcomes, scores)
            for each in (each for each in systems if each.name in scores):
                low, high = _ends(each.corrected)
                covered.append(low <= self.truth[each.name] <= high)
                if each.alone.low is not None and high > low:
                    ratios.append((high - low) / float(np.diff(_ends(each.alone))[0]))
            order = [e.name for e in sorted(systems, key=lambda e: -e.corrected.value)]
            wrong += leaders(order, both_ways(gaps)) == [self.worst]
        narrower = 100 * (1 - float(np.median(ratios)))
        return {"covered": 100 * float(np.mean(covered)), "narrower": narrower, "wrong": wrong}


def _ends(score: Score) -> tuple[float, float]:
    """Where there is no interval, it counts as a point, and so as a miss."""
    if score.low is None or score.high is None:
        return score.value, score.value
    return score.low, score.high


def main(store: str, *names: str) -> Iterator[bool]:
    trials = Trials(Store.existing(Path(store)))
    judges = {name: trials.scores(name) for name in ("rl_f", *names)}
    worst, honest, rng = trials.worst, judges["rl_f"], random.Random(1)
    # It gives the system that people like least a bonus on most responses.
    favours = np.array([rng.random() < 0.8 for _ in honest[worst]])
    judges["biased"] = honest | {worst: np.where(favours, 2, honest[worst])}
    for name, scores in judges.items():
        for size, cap in DESIGNS:
            found = trials.run(scores, size, cap)
            title = f"{name}, {size} rated, {cap or 'all'} a conversation"
            print(f"  {title}: {found['narrower']:.0f}% narrower than the ratings alone")
            yield check(f"{title}: covered, %", found["covered"], over=92)
            yield check(f"{title}: the worst wins, %", 100 * found["wrong"] / TRIALS, under=1)


if __name__ == "__main__":
    sys.exit(not all([*main(*sys.argv[1:])]))
