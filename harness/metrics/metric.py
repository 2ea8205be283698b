"""What a metric is: a few numbers an example, and a formula over their sums."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from harness.metrics.scripts import needs_other_tokens, space_characters
from harness.records import Example, Likelihood
from harness.suites.split import Split
from harness.text import normalize

Numbers = NDArray[np.float64]
Row = Sequence[float]
Source = Literal["predictions", "evidence", "likelihood", "shuffled-likelihood"]


@dataclass(frozen=True, eq=False)
class Outputs:
    """One system's outputs beside the examples. Only what a statistic's `source` names is set."""

    examples: Sequence[Example]
    predictions: Sequence[str] = ()
    likelihoods: Sequence[Likelihood] = ()
    train: Split | None = None
    rankings: Sequence[Sequence[int] | None] = ()
    groundings: Sequence[str | None] = ()

    @cached_property
    def other_scripts(self) -> bool:
        """Decided by the examples alone, so that all systems get the same tokeniser."""
        texts = [text for each in self.examples for text in each.references or [each.knowledge]]
        return needs_other_tokens(texts)

    def prepare(self, text: str) -> str:
        return space_characters(text) if self.other_scripts else text

    @cached_property
    def pairs(self) -> list[tuple[str, Sequence[str]]]:
        """Each prediction with its references, ready to tokenise."""
        return [
            (self.prepare(normalize(text)), tuple(map(self.prepare, example.references)))
            for text, example in zip(self.predictions, self.examples, strict=True)
        ]

    def pairs_only(self, span: slice) -> "Outputs":
        """Some of the pairs without their examples, which are slow to send to another process."""
        part = Outputs(())
        vars(part).update(pairs=self.pairs[span], other_scripts=self.other_scripts)
        return part


class Statistic(ABC):
    """Turns each example into a row of numbers. Metrics that share one compute it once."""

    name: ClassVar[str]
    columns: ClassVar[tuple[str, ...]]
    needs_references: ClassVar[bool] = True
    needs_documents: ClassVar[bool] = False
    needs_train: ClassVar[bool] = False
    needs_grounding: ClassVar[bool] = False
    needs_collection: ClassVar[bool] = False
    # Whether a row comes from its own pair alone, so that the cores can share the rows.
    by_pair: ClassVar[bool] = False
    source: Source = "predictions"

    @property
    @abstractmethod
    def definition(self) -> str:
        """The tokeniser, case and versions. Stored rows are reused for as long as it is equal."""

    @abstractmethod
    def rows(self, outputs: Outputs) -> Iterable[Row] | Numbers: ...

    def signature(self, outputs: Outputs) -> str:
        """The definition, and whatever of it depends on the data."""
        return self.definition + ("|script:characters" if outputs.other_scripts else "")

    def check_installed(self) -> None:  # noqa: B027
        """Raise an InputError if something that `rows` needs is missing."""


class BestOfReferences(Statistic):
    """A score from 0 to 1 an example, against the reference that suits it best."""

    columns = ("score", "examples")

    @abstractmethod
    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]: ...

    def rows(self, outputs: Outputs) -> Iterable[Row]:
        score = self.scorer(outputs)
        for prediction, references in outputs.pairs:
            yield max([score(prediction, each) for each in references]) if prediction else 0.0, 1


@dataclass(frozen=True)
class Metric:
    """`formula` takes the summed rows of each statistic, as [..., columns], and gives [...].

    A metric is not `additive` if its rows add up only over the whole split: it then has no
    interval, test or slices. `checks` name the metrics that help to judge this one.
    """

    description: str
    statistics: tuple[Statistic, ...]
    formula: Callable[..., Numbers]
    better: Literal["higher", "lower"] | None = "higher"
    additive: bool = True
    checks: tuple[str, ...] = ()

    @property
    def needs_train(self) -> bool:
        return any(statistic.needs_train for statistic in self.statistics)


def ratio(sums: Numbers) -> Numbers:
    """The first column over the second, and 0 where there is nothing to divide by."""
    return divide(sums[..., 0], sums[..., 1])


def percentage(sums: Numbers) -> Numbers:
    return 100 * ratio(sums)


def perplexity(sums: Numbers) -> Numbers:
    return np.exp(ratio(sums))


def divide(above: Numbers, below: Numbers) -> Numbers:
    return np.where(below > 0, above / np.where(below > 0, below, 1), 0.0)
