"""Contexts as token ids, capped, and made once ahead of the training loop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from harness.engine.packing import Integers
from harness.engine.vocabulary import END, NO_SPEAKER, SPECIAL_TOKENS, START, UNKNOWN, Vocabulary
from harness.records import Context, Document, Turn
from harness.settings import NetworkSettings
from harness.text import words


@dataclass(frozen=True, slots=True)
class Segment:
    """A turn or a document. It is never empty: with nothing to hold, it is one start token.

    `unknown_words` spells out its unknown tokens in order. `section` is a turn's own document.
    """

    tokens: Integers
    speaker: int = NO_SPEAKER
    cut: bool = False
    unknown_words: tuple[str, ...] = ()
    section: "Segment | None" = None


NOTHING = Segment(np.array([START]))


@dataclass(frozen=True, slots=True)
class Encoded:
    """One example. `history` is the turns before the last, oldest first, and is never empty."""

    document: Segment
    history: tuple[Segment, ...]
    utterance: Segment
    responder: int
    target: Segment | None = None

    @property
    def sources(self) -> tuple[Segment, ...]:
        return self.document, *self.history, self.utterance

    @property
    def flags(self) -> tuple[str, ...]:
        cuts = {
            "cut-document": self.document.cut,
            "cut-turn": self.utterance.cut or any(turn.cut for turn in self.history),
            "cut-target": self.target is not None and self.target.cut,
        }
        return tuple(flag for flag, happened in cuts.items() if happened)

    @property
    def size(self) -> int:
        return sum(len(part.tokens) for part in self.sources)

    @property
    def extra_words(self) -> tuple[str, ...]:
        """The sources' unknown words. A network that copies numbers them after the vocabulary."""
        return tuple(dict.fromkeys(word for part in self.sources for word in part.unknown_words))

    def copy_ids(self, segments: Sequence[Segment], vocabulary_size: int) -> Integers:
        """The segments' tokens, where each of the extra words has an id of its own."""
        tokens = np.concatenate([segment.tokens for segment in segments])
        if unknown := [word for segment in segments for word in segment.unknown_words]:
            ids = {word: vocabulary_size + number for number, word in enumerate(self.extra_words)}
            tokens[tokens == UNKNOWN] = [ids.get(word, UNKNOWN) for word in unknown]
        return tokens


def distinct_segments(segments: Sequence[Segment]) -> tuple[list[Segment], Integers]:
    """One of each that has the same tokens, and for all the segments, its place among those."""
    keys = [segment.tokens.tobytes() for segment in segments]
    distinct = dict(zip(keys, segments, strict=True))
    places = {key: place for place, key in enumerate(distinct)}
    return list(distinct.values()), np.array([places[key] for key in keys])


class Encoder:
    def __init__(self, vocabulary: Vocabulary, settings: NetworkSettings) -> None:
        self._vocabulary = vocabulary
        self._settings = settings
        # A turn is in several consecutive examples, and a document in thousands.
        self._turn = lru_cache(maxsize=4096)(self._encode_turn)
        self._document = lru_cache(maxsize=4096)(self._encode_document)

    def context(self, context: Context) -> Encoded:
        recent = context.turns[-1 - self._settings.history_turns :]
        *history, utterance = [self._turn(turn) for turn in recent] or [NOTHING]
        responder = self._vocabulary.speaker(context.responder)
        document = self._document(context.document)
        return Encoded(document, tuple(history) or (NOTHING,), utterance, responder)

    def example(self, context: Context, reference: str, cap: int | None = None) -> Encoded:
        """A target that is cut loses its end token too: the response did not end there."""
        target = self._segment([*words(reference), SPECIAL_TOKENS[END]], cap)
        return replace(self.context(context), target=target)

    def _encode_turn(self, turn: Turn) -> Segment:
        segment = self._segment(words(turn.text), self._settings.turn_tokens)
        speaker = self._vocabulary.speaker(turn.speaker)
        return replace(segment, speaker=speaker, section=self._document(turn.document))

    def _encode_document(self, document: Document | None) -> Segment:
        return self._segment(
            words(document.text) if document else [], self._settings.document_tokens
        )

    def _segment(self, tokens: list[str], cap: int | None) -> Segment:
        kept = tokens[:cap]
        ids = self._vocabulary.encode(kept)
        unknown = tuple(word for word, id_ in zip(kept, ids, strict=True) if id_ == UNKNOWN)
        return Segment(np.array(ids or [START]), cut=len(kept) < len(tokens), unknown_words=unknown)
