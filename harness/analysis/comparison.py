"""What `run` and `score` return, and print with `--json`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from harness.analysis.usage import Latency, Money
from harness.analysis.verdicts import Difference
from harness.errors import HarnessError
from harness.store.results import Evaluation
from harness.store.sweeps import Sweep

FORMAT = 1  # of `scores.json` and `--json`


@dataclass(frozen=True)
class Score:
    """`low` and `high` bound the 95% interval; where there is none, `note` says why.

    With several seeds, `value` is their mean, `seeds` has each one's value, and the interval
    covers seeds as well as conversations. `examples` is the number behind it where that is not all
    of them: the metric does not apply to the rest, or has `failed` on them. A BLEU has its
    `brevity_penalty`, and the `length_ratio` of the outputs to the references.
    """

    value: float
    low: float | None
    high: float | None
    signature: str
    sd: float | None = None
    seeds: dict[str, float] | None = None
    note: str | None = None
    examples: int | None = None
    failed: int = 0
    brevity_penalty: float | None = None
    length_ratio: float | None = None


@dataclass(frozen=True)
class Slice:
    examples: int
    conversations: int
    scores: dict[str, Score]


@dataclass(frozen=True)
class SystemScores:
    """A metric that the system cannot have is missing from `scores`.

    `checks` holds what helps to judge the scores. `shares` is the percentage of outputs that are
    empty, that are the commonest one, or that carry a flag; `counts` is their number.
    With `oracle`, it was given the gold passage or span. `tokens` are a chat model's totals.
    They, `latency` and `money` are of its first seed.
    `suspect` says why its scores are not ranked, if they are not. `sweep` says how its settings
    were selected, if any were.
    """

    name: str
    examples: int
    scores: dict[str, Score]
    checks: dict[str, Score]
    slices: dict[str, dict[str, Slice]]
    counts: dict[str, float]
    shares: dict[str, float]
    floor: bool
    preset: str | None
    source: str | None
    overrides: dict[str, Any]
    seeds: list[int]
    folders: dict[str, str]
    oracle: str | None = None
    tokens: dict[str, int] | None = None
    suspect: str | None = None
    latency: Latency | None = None
    money: Money | None = None
    sweep: Sweep | None = None


@dataclass(frozen=True)
class PlannedSystem:
    name: str
    preset: str | None
    source: str | None
    to_run: list[str]
    stored: list[str]
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        work = ", ".join(self.to_run) or "all stored"
        reused = f" (stored: {', '.join(self.stored)})" if self.stored and self.to_run else ""
        mark = " (reconstruction)" if self.source == "reconstruction" else ""
        line = f"{self.name}{mark}{f' at {self.preset}' if self.preset else ''}: {work}{reused}"
        return "\n    ".join([line, *self.notes])


@dataclass(frozen=True)
class Answer:
    """A report's opening, in plain sentences. It covers all the store's `systems` on its examples.

    `parts` are by the question that each answers.
    """

    systems: list[str]
    verdict: str
    measure: str
    parts: dict[str, str]


@dataclass(frozen=True)
class Comparison:
    """`resampled` is the unit of the intervals and tests, conversations or rows.

    `units` is their number. `variant` is a hash of the data where it is not the official release.
    """

    suite: str | None
    split: str | None
    fingerprint: str
    variant: str | None
    partial: bool
    resampled: str
    notes: list[str]
    headline: str | None
    headline_slice: str
    units: int = 0
    metrics: list[str] = field(default_factory=list)
    systems: list[SystemScores] = field(default_factory=list)
    comparisons: list[Difference] = field(default_factory=list)
    plan: list[PlannedSystem] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    report: str | None = None
    answer: Answer | None = None

    @classmethod
    def of(cls, evaluation: Evaluation, **details: Any) -> Self:
        return cls(
            evaluation.suite,
            evaluation.split,
            evaluation.fingerprint,
            evaluation.variant,
            evaluation.limit is not None,
            evaluation.resampled,
            list(evaluation.notes),
            evaluation.headline,
            evaluation.headline_slice,
            **details,
        )

    def __getitem__(self, name: str) -> SystemScores:
        return {system.name: system for system in self.systems}[name]

    def slice_values(self) -> dict[str, list[str]]:
        """The groups of each label that has any."""
        found: dict[str, dict[str, Slice]] = {}
        for system in self.systems:
            for label, parts in system.slices.items():
                found[label] = found.get(label, {}) | parts
        return {label: list(parts) for label, parts in found.items() if parts}

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}


class SystemsFailed(HarnessError):
    """Some systems or metrics failed. `comparison` holds the scores of the others."""

    def __init__(self, comparison: Comparison) -> None:
        super().__init__("; ".join(f"{k} failed: {why}" for k, why in comparison.failures.items()))
        self.comparison = comparison
