"""Who leads on a metric, and who cannot be told apart from the leader."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from harness.metrics.catalog import find_metric
from harness.report.scores import Comparison, Difference, SystemScores

_HEADLINES = ("total", "bleu-4", "f1", "grounding-f1", "recall@1")


@dataclass(frozen=True)
class Ranking:
    """Systems of one signature, best first. Where no direction is better, highest first."""

    metric: str
    better: str | None
    systems: list[SystemScores]
    gaps: dict[tuple[str, str], Difference]

    @property
    def contenders(self) -> list[SystemScores]:
        """A system that was given the gold evidence cannot lead."""
        return [system for system in self.systems if not system.oracle]

    @property
    def leaders(self) -> list[str]:
        """The best system, and those that it does not significantly beat."""
        if not self.better or len(self.contenders) < 2:
            return []
        best, *others = (system.name for system in self.contenders)
        gaps = [self.gaps[best, other] for other in others]
        return [best, *(gap.b for gap in gaps if gap.p is not None and not gap.significant)]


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


def both_ways(differences: Iterable[Difference]) -> dict[tuple[str, str], Difference]:
    gaps = {}
    for gap in differences:
        low, high = (None if end is None else -end for end in (gap.high, gap.low))
        gaps[gap.a, gap.b] = gap
        gaps[gap.b, gap.a] = replace(gap, a=gap.b, b=gap.a, delta=-gap.delta, low=low, high=high)
    return gaps


def headline_first(metrics: Iterable[str]) -> list[str]:
    """Those that the two data sets' papers lead with come first."""
    names = list(metrics)
    return list(dict.fromkeys([*(name for name in _HEADLINES if name in names), *names]))
