"""The frozen records that flow from a suite, through a model, to the metrics."""

from dataclasses import dataclass

Labels = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class Document:
    """One section of text. Sections of one source, such as a film's article, share a topic."""

    id: str
    topic: str
    text: str


@dataclass(frozen=True, slots=True)
class Turn:
    speaker: str
    text: str
    document: Document | None = None


@dataclass(frozen=True, slots=True)
class Context:
    """All that a model may see. `turns` runs from the oldest to the newest."""

    id: str
    turns: tuple[Turn, ...]
    responder: str
    document: Document | None = None


@dataclass(frozen=True, slots=True)
class Example:
    """A context with its answers, and (name, value) labels to slice the scores by."""

    context: Context
    references: tuple[str, ...]
    conversation: str
    labels: Labels = ()

    @property
    def id(self) -> str:
        return self.context.id


@dataclass(frozen=True, slots=True)
class Conversation:
    """The unit of splitting and resampling. Each example's history is a prefix of `turns`."""

    id: str
    turns: tuple[Turn, ...]
    examples: tuple[Example, ...]


@dataclass(frozen=True, slots=True)
class Prediction:
    """A response. Each flag, such as `hit-limit`, is counted in the report."""

    text: str
    flags: tuple[str, ...] = ()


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
