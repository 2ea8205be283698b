"""The frozen records that flow from a suite, through a model, to the metrics."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

Messages = list[dict[str, str]]

Labels = tuple[tuple[str, str], ...]
Span = tuple[int, int]  # from and up to a character of a passage's text


@dataclass(frozen=True, slots=True)
class Document:
    """One section of text. Sections of one source, such as a film's article, share a topic.

    `headings` are parts of the text. They serve only to show it to people.
    """

    id: str
    topic: str
    text: str
    headings: tuple[Span, ...] = field(default=(), compare=False)


@dataclass(frozen=True, slots=True)
class Passage:
    """A piece of a document. `id` is its place in the collection.

    The text before `body` is a header. A grounding starts and ends with one of the `phrases`.
    """

    id: int
    document: str
    text: str
    body: int
    phrases: tuple[Span, ...]


@dataclass(frozen=True, eq=False)
class Collection:
    """The passages to retrieve from."""

    passages: tuple[Passage, ...] = field(repr=False)
    fingerprint: str

    def __len__(self) -> int:
        return len(self.passages)

    def __iter__(self) -> Iterator[Passage]:
        return iter(self.passages)

    def __getitem__(self, id_: int) -> Passage:
        return self.passages[id_]


@dataclass(frozen=True, slots=True)
class Hit:
    """A retrieved passage, with a reader's spans in it, the best first."""

    passage: Passage
    score: float = 0.0
    spans: tuple[Span, ...] = ()


@dataclass(frozen=True, slots=True)
class Chunk:
    """A text that a system reads, cut and named by its owner: one of a row's `contexts`.

    One without an `id` is known by its place in its list, from 1.
    """

    text: str
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Grounding:
    """What a response rests on.

    `passages` are the gold ones by the published rule, which matches text and so mislabels short
    or repeated groundings. `places` are exact: a passage's id and a span of it, the longest first.
    A `derived` grounding was guessed from the response. `quote` is what a user gave, where `text`
    widens it to whole sentences. `relevant` are the gold passages or documents by the user's own
    ids, each with its grade, where the user named them; there may then be no `text`.
    """

    text: str
    document: str | None = None
    passages: tuple[int, ...] = ()
    places: tuple[tuple[int, Span], ...] = ()
    derived: bool = False
    quote: str | None = None
    relevant: tuple[tuple[str, int], ...] = ()

    @property
    def sources(self) -> list[int]:
        """The passages that it lies in. A suite that knows no `places` gives only `passages`."""
        return [passage for passage, _ in self.places] or list(self.passages)


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: str
    text: str
    document: Document | None = None


@dataclass(frozen=True, slots=True)
class Context:
    """All that a model may see. `turns` runs from the oldest to the newest.

    It has a `document`, a `collection`, or the `chunks` that every system is given, which may be
    none. `retrieved` is what a pipeline's earlier components found.
    """

    id: str
    turns: tuple[Turn, ...]
    responder: str
    document: Document | None = None
    collection: Collection | None = None
    retrieved: tuple[Hit, ...] = ()
    chunks: tuple[Chunk, ...] | None = None


@dataclass(frozen=True, slots=True)
class Example:
    """A context with its answers, and (name, value) labels to slice the scores by.

    It may have no reference. With retrieval, one without a `grounding` has nothing to retrieve.
    `answerable` is False where the right response declines, and None where nobody said.
    """

    context: Context
    references: tuple[str, ...]
    conversation: str
    labels: Labels = ()
    grounding: Grounding | None = None
    answerable: bool | None = None

    @property
    def id(self) -> str:
        return self.context.id

    @property
    def knowledge(self) -> str:
        """The document's text or, with retrieval, that of the gold passages."""
        document, collection = self.context.document, self.context.collection
        if collection and self.grounding:
            return " ".join(collection[each].text for each in sorted(self.grounding.sources))
        return document.text if document else ""


@dataclass(frozen=True, slots=True)
class Conversation:
    """The unit of splitting and resampling. An example's history is usually a prefix of `turns`."""

    id: str
    turns: tuple[Turn, ...]
    examples: tuple[Example, ...]


@dataclass(frozen=True, slots=True)
class Prediction:
    """A response. Each flag, such as `hit-limit`, is counted in the report.

    `passages` is a ranking, the best first, and `grounding` the text that the response rests on.
    `tokens` are those that a language model read and wrote for it, and `seconds` how long a
    service took. `contexts` are the texts that the system read, if it says: it may have read none.
    """

    text: str
    flags: tuple[str, ...] = ()
    passages: Sequence[Hit | Passage] | None = None
    grounding: str | None = None
    tokens: tuple[int, int] | None = None
    contexts: Sequence[Chunk | str] | None = None
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class Likelihood:
    """The summed negative log-likelihood, in nats, of a whole reference and its end token.

    `tokenizer` names the tokeniser and vocabulary: perplexities compare only where it is equal.
    `unknown` counts the tokens outside a closed vocabulary, and is None for an open one.
    """

    nll: float
    tokens: int
    tokenizer: str
    unknown: int | None = None
