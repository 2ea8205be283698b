"""What a statistic is given: one system's outputs beside the examples, and what it may use."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from harness.journal import Journal
from harness.languages import Spelling, spelling_of
from harness.metrics.markers import without_markers
from harness.records import Chunk, Example, Likelihood
from harness.split import Split
from harness.text import normalize

if TYPE_CHECKING:
    from harness.metrics.claims import Sentence

# The parts of `Outputs` that have an item for each example.
_BY_EXAMPLE = (
    "examples", "predictions", "likelihoods", "rankings", "groundings", "contexts", "pairs",
    "rivals",
)  # fmt: skip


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
        # A bare pair of texts is no assistant's answer, and scores as in the metrics' libraries.
        return [
            without_markers(*pair, ids) if ids or example.context.turns else pair
            for pair, ids, example in zip(found, self._ids, self.examples, strict=True)
        ]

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
