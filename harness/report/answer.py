"""What a report opens with: who has the best score, and what can be claimed of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from harness.analysis.comparison import Comparison, Score
from harness.analysis.ranking import Ranking, headline_first, rankings
from harness.analysis.verdicts import Difference, Gaps, both_ways, leaders
from harness.human.findings import Findings
from harness.human.study import REFERENCE


@dataclass(frozen=True)
class Lead:
    """`gaps` are from the best system to each other, the runner-up first.

    It `wins` if all the others are significantly behind. `floor` is the best model's gap to the
    best floor.
    """

    metric: str
    system: str
    score: Score
    gaps: list[Difference]
    wins: bool
    is_floor: bool = False
    floor: Difference | None = None
    human: bool = False
    study: str = ""

    @property
    def tied(self) -> list[str]:
        return [gap.b for gap in self.gaps if gap.p is not None and not gap.significant]

    @property
    def untested(self) -> list[str]:
        return [gap.b for gap in self.gaps if gap.p is None]

    @property
    def deciding(self) -> Difference | None:
        """The gap to the nearest system that it does not beat, or else to the runner-up."""
        return min(self.gaps, key=lambda gap: gap.significant, default=None)


def leads(comparison: Comparison, studies: Sequence[Findings]) -> list[Lead]:
    """The headline metric's first. Of a metric with several signatures, the commonest counts."""
    found = []
    for metric in headline_first(comparison.metrics, comparison.headline):
        groups = [each for each in rankings(comparison, metric) if each.better and each.contenders]
        if groups:
            found.append(_on_metric(max(groups, key=lambda each: len(each.contenders))))
    rated = []
    for study in studies:
        for criterion in study.criteria:
            if not (lead := _on_criterion(study, criterion)):
                continue
            # A judge may favour a system, so people's verdict takes the place of its own.
            if places := [n for n, own in enumerate(found) if _stands_in(own, study, criterion)]:
                found[places[0]] = replace(lead, metric=f"people's {criterion}")
                found = [each for n, each in enumerate(found) if n not in places[1:]]
            else:
                rated.append(lead)
    return found + rated


def _stands_in(lead: Lead, study: Findings, criterion: str) -> bool:
    """Whether it is the lead of a judge of this criterion, and people have rated its leader."""
    judges = [each.judge for each in study.corrections if each.criterion == criterion]
    rated = [each.name for each in study.systems if criterion in each.scores]
    return lead.metric in judges and lead.system in rated and not lead.human


def _on_metric(ranking: Ranking) -> Lead:
    best, names = ranking.contenders[0], [each.name for each in ranking.contenders]
    floor, model = (
        next((each.name for each in ranking.contenders if each.floor == wanted), None)
        for wanted in (True, False)
    )
    return Lead(
        ranking.metric,
        best.name,
        best.scores[ranking.metric],
        *_standing(names, ranking.gaps),
        best.floor,
        ranking.gaps[model, floor] if model and floor else None,
    )


def _on_criterion(study: Findings, criterion: str) -> Lead | None:
    """By the corrected means, where there are any."""
    scores = {e.name: e.scores[criterion] for e in study.systems if criterion in e.scores}
    tests = [each for each in study.comparisons if each.metric == criterion]
    corrections = (each for each in study.corrections if each.criterion == criterion)
    if found := next((each for each in corrections if each.systems), None):
        scores, tests = {each.name: each.corrected for each in found.systems}, found.comparisons
    if not (names := sorted(scores.keys() - {REFERENCE}, key=lambda n: (-scores[n].value, n))):
        return None
    standing = _standing(names, both_ways(tests))
    label = study.label(criterion)
    return Lead(criterion, names[0], scores[names[0]], *standing, human=True, study=label)


def _standing(best_first: list[str], gaps: Gaps) -> tuple[list[Difference], bool]:
    best, *others = best_first
    own = [gaps[best, other] for other in others if (best, other) in gaps]
    return own, leaders(best_first, gaps) == [best]
