"""What a metric is: a few numbers an example, and a formula over their sums."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from harness.languages import Spelling, spelling_of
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
    def spelling(self) -> Spelling:
        """Decided by the examples alone, so that all systems get the same tokeniser."""
        return spelling_of(tuple([text for each in self.examples for text in _wanted(each)]))

    def prepare(self, text: str) -> str:
        return self.spelling.prepare(normalize(text))

    @cached_property
    def pairs(self) -> list[tuple[str, Sequence[str]]]:
        """Each prediction with its references, ready to tokenise."""
        return [
            (self.prepare(text), tuple(map(self.prepare, example.references)))
            for text, example in zip(self.predictions, self.examples, strict=True)
        ]

    def pairs_only(self, span: slice) -> "Outputs":
        """Some of the pairs without their examples, which are slow to send to another process."""
        part = Outputs(())
        vars(part).update(pairs=self.pairs[span], spelling=self.spelling)
        return part


def _wanted(example: Example) -> Sequence[str]:
    """What an output is compared with."""
    if example.references:
        return example.references
    return [example.grounding.text if example.grounding else example.knowledge]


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

    def applies_to(self, example: Example) -> bool:
        """An example that it does not apply to has a row of zeros, and is in no denominator."""
        if self.needs_grounding:
            return example.grounding is not None
        if self.needs_documents:
            return bool(example.context.document or example.grounding)
        return True

    def adaptations(self, outputs: Outputs) -> list[str]:
        """How the examples change the definition. Stored rows are reused only while it is equal."""
        found = ["script:characters"] if outputs.spelling.other_scripts else []
        return found + self._coverage(outputs)

    def _coverage(self, outputs: Outputs) -> list[str]:
        return [] if all(map(self.applies_to, outputs.examples)) else ["examples:grounded"]

    def signature(self, outputs: Outputs) -> str:
        """The definition, and whatever of it depends on the data."""
        return "|".join([self.definition, *self.adaptations(outputs)])

    def check_installed(self) -> None:  # noqa: B027
        """Raise an InputError if something that `rows` needs is missing."""


class OfWords(Statistic):
    """Its published definition knows English letters and punctuation only."""

    drops_articles: ClassVar[bool] = True

    def adaptations(self, outputs: Outputs) -> list[str]:
        found = super().adaptations(outputs)
        if outputs.spelling.unicode_words:
            found.append("words:unicode")
        if outputs.spelling.keeps_articles and self.drops_articles:
            found.append("articles:kept")
        return found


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

    def applies_to(self, example: Example) -> bool:
        return all(statistic.applies_to(example) for statistic in self.statistics)


def ratio(sums: Numbers) -> Numbers:
    """The first column over the second, and 0 where there is nothing to divide by."""
    return divide(sums[..., 0], sums[..., 1])


def percentage(sums: Numbers) -> Numbers:
    return 100 * ratio(sums)


def perplexity(sums: Numbers) -> Numbers:
    return np.exp(ratio(sums))


def divide(above: Numbers, below: Numbers) -> Numbers:
    return np.where(below > 0, above / np.where(below > 0, below, 1), 0.0)
