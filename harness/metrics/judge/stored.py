"""A judge's metric by its name alone, which is enough to read what it has stored."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from harness.errors import InputError
from harness.metrics.judge.names import JudgeName
from harness.metrics.metric import Measurement, Metric, Numbers, Statistic, divide, ratio
from harness.metrics.outputs import Outputs


@dataclass(frozen=True)
class StoredJudgments(Statistic):
    """It has no model, so that no stored name ever sends a request."""

    name = "judge"
    needs_references = False

    def check_installed(self) -> None:
        raise InputError(
            "a judge is named by its model and rubric: --metric judge,model=openai:NAME,rubric=FILE"
        )

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        raise AssertionError("stored judgments are read, never made")


def _flips(sums: Numbers) -> Numbers:
    return divide(sums[..., 2], sums[..., 3])


def stored_judge(name: JudgeName, signatures: Iterable[str] = ()) -> Metric:
    """The signatures give the ends of its scale."""
    statistics, criterion = (StoredJudgments(),), name.criterion
    if name.kind == "flips":
        about = f"Share of pairs whose winner on {criterion} depends on their order"
        return Metric(about, statistics, _flips, better=None, bounds=(0, 100))
    if name.kind == "wins":
        about = f"Share of pairs won on {criterion}, by a model as judge; a tie is half"
        return Metric(about, statistics, ratio, bounds=(0, 100))
    scales = (re.search(r"\|scale:(-?\d+)-(-?\d+)\|", each) for each in signatures)
    ends = [float(end) for each in scales if each for end in each.groups()]
    bounds = min(ends, default=-math.inf), max(ends, default=math.inf)
    return Metric(
        f"Mean rating of {criterion} by a model as judge", statistics, ratio, bounds=bounds
    )


def is_stored_only(metric: Metric) -> bool:
    return isinstance(metric.statistics[0], StoredJudgments)


JUDGE = replace(
    stored_judge(JudgeName("scale", "criterion")),
    description="A language model's ratings by a rubric: judge,model=openai:NAME or hf:NAME",
)
