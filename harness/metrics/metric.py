"""What a metric is: a few numbers an example, and a formula over their sums."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Literal, Self, get_type_hints

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError, explain, unknown_name
from harness.metrics.outputs import Outputs
from harness.records import Example

Numbers = NDArray[np.float64]
OutputKind = Literal[
    "predictions", "evidence", "likelihood", "shuffled-likelihood", "shuffled-document-likelihood"
]

# The metadata of a statistic's field that is not a setting.
FIXED = {"fixed": True}


@dataclass(frozen=True)
class Explained:
    """An example's numbers with their reason: a text, or anything else that JSON can hold."""

    numbers: Sequence[float]
    explanation: Any


@dataclass(frozen=True)
class Failed:
    """An example that could not be measured. It is counted, and left out of the score."""

    why: str


# What a statistic gives for one example. None means that it does not apply.
Measurement = Sequence[float] | Explained | Failed | None


@dataclass(frozen=True)
class Measurements:
    """A statistic of all the examples. `table` is [examples, columns], and 0 in rows `left_out`.

    The rest is by the example's place. Those that `failed` are among the ones left out.
    """

    table: Numbers
    left_out: list[int] = field(default_factory=list)
    failed: dict[int, str] = field(default_factory=dict)
    explanations: dict[int, Any] = field(default_factory=dict)

    @cached_property
    def covered(self) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(len(self.table)), self.left_out)


class Statistic(ABC):
    """Turns each example into a row of numbers. Metrics that share one compute it once.

    To have settings, make it a frozen dataclass: each field is one, of the type that it states.
    """

    name: ClassVar[str] = "own"
    columns: ClassVar[tuple[str, ...]] = ("value", "examples")
    needs_references: ClassVar[bool] = True
    needs_documents: ClassVar[bool] = False
    needs_train: ClassVar[bool] = False
    needs_grounding: ClassVar[bool] = False
    needs_collection: ClassVar[bool] = False
    # Whether it uses `Outputs.read`, for which a pipeline's passages are then looked up.
    reads_contexts: ClassVar[bool] = False
    # What the data lacks, if it applies to none of the examples.
    lacking: ClassVar[str] = ""
    # Whether a row comes from its own pair alone, so that the cores can share the rows.
    by_pair: ClassVar[bool] = False
    source: OutputKind = "predictions"

    @abstractmethod
    def rows(self, outputs: Outputs) -> Iterable[Measurement] | Numbers:
        """One for each example of `outputs`, which has just those that it `applies_to`."""

    @property
    def definition(self) -> str:
        """The tokeniser, case and versions. Stored rows are reused for as long as it is equal."""
        return ""

    def applies_to(self, example: Example) -> bool:
        if self.needs_references and not example.references:
            return False
        if self.needs_grounding:
            return example.grounding is not None
        return not self.needs_documents or bool(example.context.document or example.grounding)

    def adaptations(self, outputs: Outputs) -> list[str]:
        """How the examples change the definition. Stored rows are reused only while it is equal."""
        found = ["script:characters"] if outputs.spelling.other_scripts else []
        return found + self.coverage(outputs)

    def coverage(self, outputs: Outputs) -> list[str]:
        return [] if all(map(self.applies_to, outputs.examples)) else ["examples:some"]

    def signature(self, outputs: Outputs) -> str:
        """The definition, and whatever of it depends on the data."""
        return "|".join([self.definition, *self.adaptations(outputs)])

    def check_installed(self) -> None:  # noqa: B027
        """Raise an InputError if something that `rows` needs is missing."""

    @property
    def setting_names(self) -> list[str]:
        if not is_dataclass(self):
            return []
        return [each.name for each in fields(self) if each.metadata != FIXED]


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

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        score = self.scorer(outputs)
        for prediction, references in outputs.pairs:
            yield max([score(prediction, each) for each in references]) if prediction else 0.0, 1


@dataclass(frozen=True)
class Metric:
    """`formula` takes the summed rows of each statistic, as [..., columns], and gives [...].

    A metric is not `additive` if its rows add up only over the whole split: it then has no
    interval, test or slices. `checks` name the metrics that help to judge this one. No interval
    leaves its `bounds`.

    A lead on one that `depends_on_length` may come from saying more or less. A BLEU has its formula
    `without_brevity` too. One that is `topped_by_floors` can be won by copying the context or by
    declining, so no floor leads on it; if it `rewards_pasting`, nor does a system that pastes, and
    the `paste` floor stands beside it. One that is `for_english` has an English model by default.
    """

    description: str
    statistics: tuple[Statistic, ...]
    formula: Callable[..., Numbers]
    better: Literal["higher", "lower"] | None = "higher"
    additive: bool = True
    checks: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)
    depends_on_length: bool = False
    without_brevity: Callable[[Numbers], Numbers] | None = None
    topped_by_floors: bool = False
    rewards_pasting: bool = False
    for_english: bool = False

    @property
    def needs_train(self) -> bool:
        return any(statistic.needs_train for statistic in self.statistics)

    def with_settings(self, name: str, typed: Mapping[str, str]) -> Self:
        """A setting must be one of every statistic, or it would change only part of the score."""
        known = set.intersection(*(set(each.setting_names) for each in self.statistics))
        for key in typed.keys() - known:
            if not known:
                raise InputError(f"the metric {name} has no settings")
            raise unknown_name(f"setting of {name}", key, known)
        changed = (_with_settings(each, name, typed) for each in self.statistics)
        for_english = self.for_english and "model" not in typed
        return replace(self, statistics=tuple(changed), for_english=for_english) if typed else self


def _with_settings(statistic: Any, name: str, typed: Mapping[str, str]) -> Statistic:
    from pydantic import ValidationError, create_model

    types = get_type_hints(type(statistic), include_extras=True)
    declared: dict[str, Any] = {key: (types[key], ...) for key in typed}
    try:
        return replace(statistic, **dict(create_model("Settings", **declared)(**typed)))
    except ValidationError as error:
        raise InputError(f"{name}: {explain(error)}") from error


def ratio(sums: Numbers) -> Numbers:
    """The first column over the second, and 0 where there is nothing to divide by."""
    return divide(sums[..., 0], sums[..., 1])


def percentage(sums: Numbers) -> Numbers:
    return 100 * ratio(sums)


def perplexity(sums: Numbers) -> Numbers:
    return np.exp(ratio(sums))


def divide(above: Numbers, below: Numbers) -> Numbers:
    return np.where(below > 0, above / np.where(below > 0, below, 1), 0.0)
