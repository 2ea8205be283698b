"""Who has the best score on each measure, and what can be claimed of that."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.analysis.comparison import Comparison, Score
from harness.analysis.ranking import Ranking, headline_first, rankings
from harness.analysis.verdicts import Difference, Gaps, both_ways, leaders
from harness.human.findings import Findings
from harness.human.study import REFERENCE
from harness.report import glossary, wording

Outcome = Literal["alone", "wins", "tie", "unclear", "untested"]
FloorOutcome = Literal["beaten", "ahead", "level", "near", "untested"]


@dataclass(frozen=True)
class Lead:
    """The standing on one measure. `scores` are of all that compare on it, the best first.

    Only the `contenders` can lead. `study` is set where the scores are people's.
    """

    metric: str
    meaning: str
    scale: str
    lower_is_better: bool
    scores: Mapping[str, Score]
    contenders: Sequence[str]
    floors: Sequence[str]
    tests: Gaps
    study: str = ""

    @property
    def system(self) -> str:
        return self.contenders[0]

    @property
    def score(self) -> Score:
        return self.scores[self.system]

    @property
    def models(self) -> list[str]:
        return [name for name in self.contenders if name not in self.floors]

    @property
    def gaps(self) -> list[Difference]:
        """From the best system to each other, the runner-up first."""
        return self._gaps(self.system, self.contenders)

    @property
    def deciding(self) -> Difference:
        """The gap to the nearest system that it does not beat, or else to the runner-up."""
        return min(self.gaps, key=self.beats)

    @property
    def level(self) -> list[str]:
        """Those with the very same score as the best."""
        same = (gap.b for gap in self.gaps if not gap.delta)
        return [name for name in same if math.isclose(self.scores[name].value, self.score.value)]

    @property
    def outcome(self) -> Outcome:
        if not self.gaps:
            return "alone"
        if self.level:
            return "tie"
        if leaders(self.contenders, self.tests) == [self.system] and self.beats(self.deciding):
            return "wins"
        return "untested" if self.deciding.p is None else "unclear"

    def margin(self, gap: Difference) -> float:
        """Positive where `gap.a` is the better. On shared examples, the best may be behind."""
        return -gap.delta if self.lower_is_better else gap.delta

    def distance(self, gap: Difference) -> str:
        """Such as "1.20 ahead of"."""
        if not gap.delta:
            return "level with"
        return f"{wording.amount(gap.delta)} {'ahead of' if self.margin(gap) > 0 else 'behind'}"

    def beats(self, gap: Difference) -> bool:
        return gap.significant and self.margin(gap) > 0

    @property
    def above_floors(self) -> list[str]:
        """The models that beat every floor."""
        found = ((name, self._gaps(name, self.floors)) for name in self.models)
        return [name for name, gaps in found if gaps and all(map(self.beats, gaps))]

    @property
    def floor_gap(self) -> Difference | None:
        """From the best model that beats every floor to the best floor.

        If none does, from the best model to the best floor that it does not beat.
        """
        if not self.models:
            return None
        model = (self.above_floors or self.models)[0]
        return min(self._gaps(model, self.floors), key=self.beats, default=None)

    @property
    def floor_outcome(self) -> FloorOutcome | None:
        if not (gap := self.floor_gap):
            return None
        if gap.significant:
            return "beaten" if self.beats(gap) else "ahead"
        return "level" if not gap.delta else "untested" if gap.p is None else "near"

    def _gaps(self, name: str, others: Sequence[str]) -> list[Difference]:
        return [self.tests[name, other] for other in others if (name, other) in self.tests]


def leads(comparison: Comparison, studies: Sequence[Findings] = ()) -> list[Lead]:
    """The headline's first. Of a metric with several signatures, the commonest counts."""
    found = []
    for metric in headline_first(comparison.metrics, comparison.headline):
        groups = [each for each in rankings(comparison, metric) if each.better and each.contenders]
        if groups:
            found.append(_on_metric(max(groups, key=lambda each: len(each.contenders))))
    floors = {each.name for each in comparison.systems if each.floor}
    barred = {each.name for each in comparison.systems if each.oracle or each.suspect}
    rated = []
    for study in studies:
        for criterion in study.criteria:
            if not (lead := _on_criterion(study, criterion, floors, barred)):
                continue
            # A judge may favour a system, so people's verdict takes the place of its own.
            if places := [n for n, own in enumerate(found) if _stands_in(own, study, criterion)]:
                found[places[0]] = lead
                found = [each for n, each in enumerate(found) if n not in places[1:]]
            else:
                rated.append(lead)
    # Retrievers have no score on a suite's headline, which would then speak of floors alone.
    return [lead for lead in found + rated if lead.scores.keys() - floors] or found + rated


def _stands_in(lead: Lead, study: Findings, criterion: str) -> bool:
    """Whether it is the lead of a judge of this criterion, and people have rated its leader."""
    judges = [each.judge for each in study.corrections if each.criterion == criterion]
    rated = [each.name for each in study.systems if criterion in each.scores]
    return lead.metric in judges and lead.system in rated and not lead.study


def _on_metric(ranking: Ranking) -> Lead:
    metric = ranking.metric
    return Lead(
        metric,
        glossary.meaning(metric),
        glossary.scale(metric),
        lower_is_better=ranking.better == "lower",
        scores={each.name: each.scores[metric] for each in ranking.systems},
        contenders=[each.name for each in ranking.contenders],
        floors=[each.name for each in ranking.systems if each.floor],
        tests=ranking.gaps,
    )


def _on_criterion(
    study: Findings, criterion: str, floors: Collection[str], barred: Collection[str]
) -> Lead | None:
    """By the corrected means, where there are any."""
    scores = {e.name: e.scores[criterion] for e in study.systems if criterion in e.scores}
    tests = [each for each in study.comparisons if each.metric == criterion]
    if study.mode == "pairs":
        meaning, scale = f"How often people preferred it for {criterion}", "0 to 100"
    else:
        meaning, scale = f"People's mean rating of {criterion}", study.scale(criterion)
    corrections = (each for each in study.corrections if each.criterion == criterion)
    if found := next((each for each in corrections if each.systems), None):
        scores, tests = {each.name: each.corrected for each in found.systems}, found.comparisons
        meaning += f", estimated for all responses with the help of {found.judge}"
    names = sorted(scores.keys() - {REFERENCE}, key=lambda name: (-scores[name].value, name))
    lead = Lead(
        f"human-rated {criterion}",
        meaning,
        f"{scale}; higher is better",
        lower_is_better=False,
        scores={name: scores[name] for name in names},
        contenders=[name for name in names if name not in barred],
        floors=[name for name in names if name in floors],
        tests=both_ways(tests),
        study=study.label(criterion),
    )
    return lead if lead.contenders else None
