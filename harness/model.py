"""The contract of a model: one required method, and three optional capabilities."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from harness.records import Context, Likelihood, Prediction
from harness.split import Split


class Model(Protocol):
    def generate(self, contexts: Sequence[Context]) -> Iterable[Prediction | str]:
        """One response a context, in order.

        One turn's reference is the next turn's history, so a built-in model must not look from one
        context to another. A user's model is never shown the later one until it has answered.
        """


@dataclass(frozen=True)
class Training:
    """What `fit` may learn from. `scratch` is a folder that outlives an interrupted run.

    `start` is the saved retriever, for a system that goes on tuning it.
    """

    train: Split
    valid: Split
    seed: int
    scratch: Path
    start: Path | None = None


@dataclass(frozen=True)
class TrainingRecord:
    """Rows of `step`, `split` and `loss` for the training curves, and facts for the manifest."""

    log: Sequence[Mapping[str, Any]] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)


class Learns(Protocol):
    def fit(self, training: Training) -> TrainingRecord | None: ...


class Saves(Protocol):
    """Makes training a stored stage. Without it, `fit` runs in each stage that needs the model."""

    def save(self, folder: Path) -> None: ...

    def load(self, folder: Path) -> None: ...


class HasEndPenalty(Model, Protocol):
    """A larger `end_penalty` gives longer responses."""

    end_penalty: float


class ScoresReferences(Protocol):
    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> Iterable[Likelihood]: ...


@dataclass(frozen=True, eq=False)
class TrainingSplits:
    """The splits that a model may learn from."""

    train: Split
    valid: Split

    def identity(self) -> dict[str, str]:
        return {"train": self.train.fingerprint, "valid": self.valid.fingerprint}

    def training(self, seed: int | None, scratch: Path) -> Training:
        return Training(self.train, self.valid, seed or 0, scratch)
