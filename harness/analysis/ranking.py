"""Who leads on a metric, and who cannot be told apart from the leader."""

from collections.abc import Iterable
from dataclasses import dataclass

from harness.analysis.comparison import Comparison, SystemScores
from harness.analysis.pasted import PASTED
from harness.analysis.verdicts import Gaps, both_ways, leaders
from harness.metrics.catalog import find_metric

_HEADLINES = ("total", "bleu-4", "f1", "grounding-f1", "recall@1")


@dataclass(frozen=True)
class Ranking:
    """Systems of one signature, best first. Where no direction is better, highest first."""

    metric: str
    better: str | None
    systems: list[SystemScores]
    gaps: Gaps

    @property
    def contenders(self) -> list[SystemScores]:
        """A system that was given the gold evidence, or whose scores are suspect, cannot lead."""
        fair = [system for system in self.systems if not (system.oracle or system.suspect)]
        metric = find_metric(self.metric)
        if metric.rewards_pasting:
            fair = [system for system in fair if not pastes(system)]
        if metric.topped_by_floors:
            return [system for system in fair if not system.floor]
        return fair

    @property
    def leaders(self) -> list[str]:
        """None where the best score is significantly behind another on the examples of both."""
        names = [each.name for each in self.contenders]
        gaps = (self.gaps.get((names[0], other)) for other in names[1:])
        behind = (g for g in gaps if g and (g.delta < 0) == (self.better == "higher"))
        if not self.better or any(gap.significant for gap in behind):
            return []
        return leaders(names, self.gaps)


def pastes(system: SystemScores) -> bool:
    return system.shares.get(PASTED, 0) > 50


def rankings(comparison: Comparison, metric: str) -> list[Ranking]:
    """One for each signature, since scores with different signatures are never ranked together."""
    better = find_metric(metric).better
    gaps = both_ways(gap for gap in comparison.comparisons if gap.metric == metric)
    having = [system for system in comparison.systems if metric in system.scores]
    having.sort(key=lambda system: system.scores[metric].value, reverse=better != "lower")
    groups: dict[str, list[SystemScores]] = {}
    for system in having:
        groups.setdefault(system.scores[metric].signature, []).append(system)
    return [Ranking(metric, better, systems, gaps) for systems in groups.values()]


def starred(comparison: Comparison) -> dict[str, set[str]]:
    """Each metric's leaders."""
    return {
        metric: {name for ranking in rankings(comparison, metric) for name in ranking.leaders}
        for metric in comparison.metrics
    }


def headline_first(metrics: Iterable[str], headline: str | None) -> list[str]:
    """The suite's own comes first, and then those that the two data sets' papers lead with."""
    names = list(metrics)
    first = (name for name in (headline, *_HEADLINES) if name and name in names)
    return list(dict.fromkeys([*first, *names]))
