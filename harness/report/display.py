"""What a table and a figure show alike: names, titles, marks and differences from a baseline."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from string import ascii_lowercase
from typing import Self

from harness.analysis.comparison import Comparison, SystemScores
from harness.analysis.ranking import Ranking, rankings
from harness.analysis.verdicts import Difference, both_ways, leaders
from harness.human.study import REFERENCE
from harness.report import wording
from harness.report.tables import Mark
from harness.report.view import View


def marks_of(values: dict[str, float], leading: Sequence[str]) -> dict[str, Mark]:
    """`leading` starts with the best. Those with its very score are the best too."""
    return {name: "best" if values[name] == values[leading[0]] else "tied" for name in leading}


def best_and_ties(means: dict[str, float], gaps: Iterable[Difference]) -> dict[str, Mark]:
    """Of ratings, where higher is better. The references are rated only as a yardstick."""
    best_first = sorted(means.keys() - {REFERENCE}, key=lambda name: (-means[name], name))
    return marks_of(means, leaders(best_first, both_ways(gaps)))


def signature_letter(number: int) -> str:
    rounds, place = divmod(number, len(ascii_lowercase))
    return f"({ascii_lowercase[place] * (rounds + 1)})"


@dataclass(frozen=True)
class Display:
    """`metrics` are those of the comparison that are shown."""

    comparison: Comparison
    view: View
    metrics: Sequence[str]

    @classmethod
    def of(cls, comparison: Comparison, view: View) -> Self:
        """For every metric that some system has."""
        having = {metric for each in comparison.systems for metric in each.scores}
        return cls(comparison, view, [each for each in comparison.metrics if each in having])

    @cached_property
    def rankings(self) -> dict[str, list[Ranking]]:
        return {metric: rankings(self.comparison, metric) for metric in self.metrics}

    @cached_property
    def marks(self) -> dict[str, dict[str, Mark]]:
        """By metric and system."""
        marks: dict[str, dict[str, Mark]] = {metric: {} for metric in self.metrics}
        for metric, groups in self.rankings.items():
            for group in groups:
                values = {each.name: each.scores[metric].value for each in group.systems}
                marks[metric] |= marks_of(values, group.leaders)
        return marks

    @cached_property
    def from_baseline(self) -> dict[tuple[str, str], Difference]:
        """By system and metric. They are the comparison's own, so the verdicts are the page's."""
        return {
            (a, metric): gap
            for metric, groups in self.rankings.items()
            for group in groups[:1]
            for (a, b), gap in group.gaps.items()
            if b == self.view.baseline
        }

    def sizes_differ(self, metric: str) -> bool:
        """Whether it covers more examples for some systems than for others."""
        scores = (each.scores.get(metric) for each in self.comparison.systems)
        return len({each.examples for each in scores if each}) > 1

    def title(self, metric: str) -> str:
        lower = any(each.better == "lower" for each in self.rankings[metric])
        return self.view.title(metric) + ("↓" if lower else "")

    def name(self, system: SystemScores) -> str:
        """With what sets it apart from the others. The caption has what they share."""
        tags = ["floor"] if system.floor else []
        said = system.name.partition("(")[2]
        if system.preset and system.preset != self.usual_preset and system.preset not in said:
            tags.append(system.preset)
        if system.seeds and len(system.seeds) != self.usual_seeds:
            tags.append(wording.counted(len(system.seeds), "seeds"))
        if system.oracle and "oracle" not in system.name.lower():
            tags.append(f"oracle {system.oracle}")
        if system.suspect:
            tags.append("not ranked")
        name = wording.marked(system.name, system.source)
        return f"{name} ({', '.join(tags)})" if tags else name

    def sign(self, metric: str, system: SystemScores) -> str:
        """A letter for its signature, where the metric has several."""
        signatures = self.signatures_of[metric]
        if len(signatures) < 2:
            return ""
        return signature_letter(signatures.index(system.scores[metric].signature))

    def label(self, *words: str) -> str:
        comparison = self.comparison
        return "-".join(filter(None, [comparison.suite, comparison.split, *words]))

    @cached_property
    def signatures_of(self) -> dict[str, list[str]]:
        systems = self.comparison.systems
        return {
            m: list(dict.fromkeys(each.scores[m].signature for each in systems if m in each.scores))
            for m in self.metrics
        }

    @cached_property
    def usual_preset(self) -> str | None:
        presets = Counter(each.preset for each in self.comparison.systems if each.preset)
        return max(presets, key=presets.__getitem__, default=None)

    @cached_property
    def usual_seeds(self) -> int:
        counts = Counter(len(each.seeds) for each in self.comparison.systems if each.seeds)
        return max(counts, key=lambda count: (counts[count], count), default=0)
