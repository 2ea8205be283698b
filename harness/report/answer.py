"""What a report opens with: who has the best score, and what can be claimed of that."""

from collections.abc import Iterable
from dataclasses import dataclass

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


def leads(comparison: Comparison, studies: Iterable[Findings]) -> list[Lead]:
    """The headline metric's first. Of a metric with several signatures, the commonest counts."""
    found = []
    for metric in headline_first(comparison.metrics, comparison.headline):
        groups = [each for each in rankings(comparison, metric) if each.better and each.contenders]
        if groups:
            found.append(_on_metric(max(groups, key=lambda each: len(each.contenders))))
    rated = (_on_criterion(study, criterion) for study in studies for criterion in study.criteria)
    return [*found, *filter(None, rated)]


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
    rated = [each for each in study.systems if criterion in each.scores and each.name != REFERENCE]
    if not rated:
        return None
    rated.sort(key=lambda each: -each.scores[criterion].value)
    gaps = both_ways(each for each in study.comparisons if each.metric == criterion)
    best, standing = rated[0], _standing([each.name for each in rated], gaps)
    return Lead(criterion, best.name, best.scores[criterion], *standing, human=True)


def _standing(best_first: list[str], gaps: Gaps) -> tuple[list[Difference], bool]:
    best, *others = best_first
    own = [gaps[best, other] for other in others if (best, other) in gaps]
    return own, leaders(best_first, gaps) == [best]
