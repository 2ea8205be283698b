"""What a metric is: a few numbers an example, and a formula over their sums."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, get_type_hints

import numpy as np
from numpy.typing import NDArray

from harness.errors import InputError, explain, unknown_name
from harness.journal import Journal
from harness.languages import Spelling, spelling_of
from harness.metrics.markers import without_markers
from harness.records import Chunk, Example, Likelihood
from harness.split import Split
from harness.text import normalize

if TYPE_CHECKING:
    from harness.metrics.claims import Sentence

Numbers = NDArray[np.float64]
OutputKind = Literal["predictions", "evidence", "likelihood", "shuffled-likelihood"]

# The metadata of a statistic's field that is not a setting.
FIXED = {"fixed": True}
# The parts of `Outputs` that have an item for each example.
_BY_EXAMPLE = (
    "examples", "predictions", "likelihoods", "rankings", "groundings", "contexts", "pairs",
    "rivals",
)  # fmt: skip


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


@dataclass(frozen=True)
class Work:
    """What a statistic may use. Its `journal` outlives an interrupted run.

    It adds what it has `spent`, as `requests`, `prompt` and `completion` tokens, and `dollars`.
    """

    device: str
    journal: Journal
    spent: dict[str, float] = field(default_factory=Counter)  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Outputs:
    """One system's outputs beside the examples. Only what a statistic's `source` names is set."""

    examples: Sequence[Example]
    predictions: Sequence[str] = ()
    likelihoods: Sequence[Likelihood] = ()
    rankings: Sequence[Sequence[int] | None] = ()
    groundings: Sequence[str | None] = ()
    train: Split | None = None
    work: Work | None = None
    # What the system says that it read, or None where it does not say.
    contexts: Sequence[Sequence[Chunk] | None] = ()
    # Whether citation markers are left out of `texts`, as they are on a user's own data.
    cuts_markers: bool = False
    # For a judge of pairs: another system's responses, each with what that system read.
    rivals: Sequence[tuple[str, Sequence[Chunk] | None]] = ()

    @property
    def device(self) -> str:
        return self.work.device if self.work else "auto"

    @cached_property
    def read(self) -> list[Sequence[Chunk] | None]:
        """What the system read, or None where nobody knows. It is never the gold passages."""
        stated = self.contexts or [None] * len(self.examples)
        return list(map(_read, self.examples, stated))

    @property
    def _ids(self) -> list[list[str | None]]:
        """By which a response may cite its contexts, even those whose text is not known."""
        pairs = zip(self.contexts or self.read, self.read, strict=True)
        return [[each.id for each in stated or read or ()] for stated, read in pairs]

    @cached_property
    def said(self) -> list[list["Sentence"]]:
        """The sentences of each prediction."""
        from harness.metrics.claims import read

        return [read(*each) for each in zip(self.predictions, self._ids, strict=True)]

    @cached_property
    def texts(self) -> list[tuple[str, Sequence[str]]]:
        """Each prediction with its references."""
        found = zip(self.predictions, (each.references for each in self.examples), strict=True)
        if not self.cuts_markers:
            return list(found)
        pairs = zip(found, self._ids, strict=True)
        return [without_markers(text, references, ids) for (text, references), ids in pairs]

    @cached_property
    def spelling(self) -> Spelling:
        """Decided by the examples alone, so that all systems get the same tokeniser."""
        return spelling_of(tuple([text for each in self.examples for text in _wanted(each)]))

    def prepare(self, text: str) -> str:
        return self.spelling.prepare(normalize(text))

    @cached_property
    def pairs(self) -> list[tuple[str, Sequence[str]]]:
        """The `texts`, ready to tokenise."""
        return [
            (self.prepare(text), tuple(map(self.prepare, references)))
            for text, references in self.texts
        ]

    def only(self, places: Sequence[int], work: Work | None) -> "Outputs":
        """Some of the examples, tokenised as all of them are."""
        part, own = replace(self, work=work), vars(self)
        vars(part).update(spelling=self.spelling, pairs=self.pairs if self.predictions else [])
        for name in _BY_EXAMPLE:
            if own.get(name) and len(places) < len(self.examples):
                vars(part)[name] = [own[name][place] for place in places]
        return part

    def pairs_only(self, span: slice) -> "Outputs":
        """Some of the pairs without their examples, which are slow to send to another process."""
        part = Outputs(())
        vars(part).update(pairs=self.pairs[span], spelling=self.spelling)
        return part


def _read(example: Example, stated: Sequence[Chunk] | None) -> Sequence[Chunk] | None:
    context = example.context
    if stated is not None:
        # Ids alone name what it read, but do not show it.
        return None if any(each.id and not each.text for each in stated) else stated
    if context.chunks is not None:
        return context.chunks
    return [Chunk(context.document.text, context.document.id)] if context.document else None


def _wanted(example: Example) -> Sequence[str]:
    """What an output is compared with."""
    if example.references:
        return example.references
    return [example.grounding.text if example.grounding else example.knowledge]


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
    """

    description: str
    statistics: tuple[Statistic, ...]
    formula: Callable[..., Numbers]
    better: Literal["higher", "lower"] | None = "higher"
    additive: bool = True
    checks: tuple[str, ...] = ()
    bounds: tuple[float, float] = (-math.inf, math.inf)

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
        return replace(self, statistics=tuple(changed)) if typed else self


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
