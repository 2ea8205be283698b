"""What a report opens with: who leads, by how much, and whether that is significant."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from harness.human.findings import Findings
from harness.human.study import REFERENCE
from harness.report.ranking import Ranking, both_ways, headline_first, rankings
from harness.report.scores import Comparison, Difference, Score


@dataclass(frozen=True)
class Lead:
    """`gap` is to the runner-up, and `tied` are those that the leader does not significantly beat.

    `floor` is the best model's gap to the best floor.
    """

    metric: str
    system: str
    score: Score
    gap: Difference | None
    tied: list[str]
    is_floor: bool = False
    floor: Difference | None = None
    human: bool = False


def leads(comparison: Comparison, studies: Iterable[Findings]) -> list[Lead]:
    """The headline metric's first. Of a metric with several signatures, the commonest counts."""
    found = []
    for metric in headline_first(comparison.metrics):
        groups = [each for each in rankings(comparison, metric) if each.better and each.contenders]
        if groups:
            found.append(_on_metric(max(groups, key=lambda each: len(each.contenders))))
    rated = (_on_criterion(study, criterion) for study in studies for criterion in study.criteria)
    return [*found, *filter(None, rated)]


def _on_metric(ranking: Ranking) -> Lead:
    best, *others = ranking.contenders
    floor, model = (
        next((each.name for each in ranking.contenders if each.floor == wanted), None)
        for wanted in (True, False)
    )
    return Lead(
        ranking.metric,
        best.name,
        best.scores[ranking.metric],
        ranking.gaps[best.name, others[0].name] if others else None,
        ranking.leaders[1:],
        best.floor,
        ranking.gaps[model, floor] if model and floor else None,
    )


def _on_criterion(study: Findings, criterion: str) -> Lead | None:
    rated = [each for each in study.systems if criterion in each.scores and each.name != REFERENCE]
    if not rated:
        return None
    best, *others = sorted(rated, key=lambda each: -each.scores[criterion].value)
    known = both_ways(each for each in study.comparisons if each.metric == criterion)
    gaps: Sequence[Difference] = [
        known[best.name, e.name] for e in others if (best.name, e.name) in known
    ]
    tied = [gap.b for gap in gaps if gap.p is not None and not gap.significant]
    return Lead(
        criterion, best.name, best.scores[criterion], next(iter(gaps), None), tied, human=True
    )
