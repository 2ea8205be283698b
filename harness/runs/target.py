"""The examples that a command scores: a suite's split, or part of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from harness.runs.results import Evaluation
from harness.runs.scorecard import Scorecard
from harness.suites.catalog import suite_name
from harness.suites.split import Split
from harness.suites.suite import Dataset, Suite


@dataclass(frozen=True)
class Target:
    data: Dataset
    split: Split
    scorecard: Scorecard

    @classmethod
    def load(
        cls,
        spec: str,
        suite: Suite,
        path: Path | None,
        split: str | None,
        metrics: Sequence[str],
        limit: int | Sequence[str] | None,
    ) -> Self:
        """`limit` is about how many examples to score, or the ids of those to score."""
        data = suite.load(path)
        whole = data.split(split or suite.split)
        part = whole.only(limit) if isinstance(limit, Sequence) else whole.limited(limit)
        size = len(limit) if isinstance(limit, Sequence) else limit
        evaluation = Evaluation(
            suite_name(spec),
            whole.name,
            part.fingerprint,
            data.variant,
            limit=None if len(part.examples) == len(whole.examples) else size,
            notes=list(data.notes),
            slices=list(suite.slices),
        )
        train = partial(data.split, "train") if "train" in data.builders else None
        scorecard = Scorecard(evaluation, part, metrics or suite.metrics, train)
        return cls(data, part, scorecard)
