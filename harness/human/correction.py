"""A score of every response, checked against a study's ratings and corrected by them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from statistics import fmean

import numpy as np

from harness.analysis.comparison import Score
from harness.analysis.correction import corrected_gap, corrected_mean
from harness.analysis.estimate import Estimate
from harness.analysis.jackknife import Conversations
from harness.analysis.seeds import SeedValue
from harness.analysis.verdicts import Difference, judge
from harness.human.agreement import Judgements, spearman
from harness.human.correlation import RatedScores
from harness.human.outcomes import ByExample, Outcomes
from harness.human.stand_ins import StandIns
from harness.human.study import REFERENCE, Study
from harness.metrics.metric import Numbers
from harness.records import Example
from harness.store.store import Store, trainings_behind


@dataclass(frozen=True)
class JudgeAgreement:
    """Spearman's correlations. `with_people` is with the mean rating, over `responses`.

    A mean is easier to predict than one person. So `judge` and `person` are like for like: each
    rating is left out in turn, and the judge and that rater both face the mean of the others.
    """

    responses: int
    with_people: float | None
    judge: float | None
    person: float | None


@dataclass(frozen=True)
class CorrectedSystem:
    """`judged` is the judge's own mean, on its own scale. `alone` is from the ratings alone."""

    name: str
    judged: float | None
    alone: Score
    corrected: Score


@dataclass(frozen=True)
class Correction:
    """There are no `systems` if too few conversations are rated, or every response is."""

    criterion: str
    judge: str
    agreement: JudgeAgreement
    systems: list[CorrectedSystem]
    comparisons: list[Difference]

    def only(self, names: Sequence[str]) -> "Correction":
        systems = [each for each in self.systems if each.name in names]
        gaps = [gap for gap in self.comparisons if gap.a in names and gap.b in names]
        return replace(self, systems=systems, comparisons=gaps)


def corrections(
    store: Store,
    study: Study,
    stored: RatedScores,
    judged: Mapping[str, Judgements],
    outcomes: Mapping[str, Outcomes],
) -> Iterator[Correction]:
    stand_ins = StandIns.load(store, study)
    for criterion, found in outcomes.items():
        # The first that has scores gives the report's verdict.
        names = stand_ins.chosen.get(criterion), *stored.metrics_for(criterion), criterion
        for name in dict.fromkeys(filter(None, names)):
            if name in stand_ins.imported:
                scores = {s: stored.in_order(own) for s, own in stand_ins.imported[name].items()}
            else:
                scores = stored.of(name)
            if scores and judged[criterion]:
                agreement = _agreement(study, judged[criterion], scores, stored.places)
                sample = Sample(store, study, stored, criterion, name)
                yield Correction(criterion, name, agreement, *sample.corrected(found, scores))


def _agreement(
    study: Study, judged: Judgements, scores: Mapping[str, Numbers], places: Mapping[str, int]
) -> JudgeAgreement:
    """In a study of pairs, the judge's verdict is the difference of its two scores."""
    items = []
    for item, given in judged.items():
        place = places[study.items[item].example]
        sides = [[scores[s][place] for s in r.systems if s in scores] for r in study.shown(item)]
        first, *second = (fmean(each) if each else np.nan for each in sides)
        if np.isfinite(verdict := first - sum(second)):
            items.append((verdict, list(given.values())))
    left_out = [
        (verdict, own, (sum(given) - own) / (len(given) - 1))
        for verdict, given in items
        for own in given
        if len(given) > 1
    ]
    verdicts, own, others = np.array(left_out).reshape(-1, 3).T.tolist()
    with_people = spearman([each for each, _ in items], [fmean(given) for _, given in items])
    return JudgeAgreement(
        len(items), with_people, spearman(verdicts, others), spearman(own, others)
    )


class Sample:
    """The examples that a study was drawn from, and what each of its own stands for."""

    def __init__(
        self, store: Store, study: Study, stored: RatedScores, criterion: str, judge_name: str
    ) -> None:
        self._store, self._study, self._stored, self._criterion = store, study, stored, criterion
        self._signature = f"{study.rubric.signature(criterion)}|corrected:{judge_name}"
        needs_reference = REFERENCE in study.systems and not study.systems[REFERENCE]
        self._kept = [bool(e.references) or not needs_reference for e in stored.split.examples]
        pool = [e for e, kept in zip(stored.split.examples, self._kept, strict=True) if kept]
        self._conversations = Conversations.named([each.conversation for each in pool])
        self._weights = _weights(pool, study)

    def corrected(
        self, found: Outcomes, scores: Mapping[str, Numbers]
    ) -> tuple[list[CorrectedSystem], list[Difference]]:
        if all(len(each) == len(self._weights) for each in found.values.values()):
            return [], []
        unscored = np.full(len(self._kept), np.nan)
        predictors = {name: scores.get(name, unscored) for name in found.values}
        if self._study.mode == "pairs":
            level = np.mean(list(scores.values()), axis=0)
            predictors = {name: each - level for name, each in predictors.items()}
        systems, estimates = [], {}
        for name, values in found.values.items():
            alone, corrected = (self._mean(name, values, e) for e in (unscored, predictors[name]))
            if alone and corrected:
                own = scores.get(name, unscored)
                mean = float(np.nanmean(own)) if np.isfinite(own).any() else None
                systems.append(CorrectedSystem(name, mean, *map(self._score, (alone, corrected))))
                estimates[name] = corrected
        family = {
            (a, b, self._criterion): corrected_gap(estimates[a], estimates[b])
            for a, b in combinations(estimates, 2)
        }
        return systems, judge(family)

    def _mean(self, system: str, values: ByExample, scores: Numbers) -> Estimate | None:
        ratings = self._stored.in_order(values)[self._kept]
        found = corrected_mean(ratings, scores[self._kept], self._weights, self._conversations)
        stage = self._study.systems[system]
        if found and stage and (trainings := trainings_behind(self._store, stage)):
            return replace(found, runs=[SeedValue(found.value, trainings)])
        return found

    def _score(self, estimate: Estimate) -> Score:
        least, most = self._study.bounds(self._criterion)
        within = replace(estimate, value=float(np.clip(estimate.value, least, most)))
        return Score(
            within.value, *within.interval(least, most), self._signature, note=estimate.note
        )


def _weights(pool: Sequence[Example], study: Study) -> Numbers:
    """With a cap on each conversation's items, those of a long one each stand for several."""
    sizes = Counter(each.conversation for each in pool)
    drawn = Counter(each.conversation for each in pool if each.id in study.responses)
    # The last conversation drawn may be cut short without any cap.
    is_capped = sum(count < sizes[name] for name, count in drawn.items()) > 1
    cap = max(drawn.values()) if is_capped else len(pool)
    return np.array([max(1, sizes[each.conversation] / cap) for each in pool])
