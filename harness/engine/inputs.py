"""Contexts as token ids, capped, and made once ahead of the training loop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from harness.engine.packing import Integers, Packed, pack
from harness.engine.vocabulary import END, NO_SPEAKER, START, Vocabulary
from harness.records import Context
from harness.systems.settings import NetworkSettings

_ONLY_START = np.array([START])


@dataclass(frozen=True, slots=True)
class Segment:
    """A turn or a document. It is never empty: with nothing to hold, it is one start token."""

    tokens: Integers
    speaker: int = NO_SPEAKER
    cut: bool = False


NOTHING = Segment(_ONLY_START)


@dataclass(frozen=True, slots=True)
class Encoded:
    """One example. `history` is the turns before the last, oldest first, and is never empty."""

    document: Segment
    history: tuple[Segment, ...]
    utterance: Segment
    responder: int
    target: Segment | None = None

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
        return sum(len(part.tokens) for part in (self.document, *self.history, self.utterance))


class Encoder:
    def __init__(self, vocabulary: Vocabulary, settings: NetworkSettings) -> None:
        self._vocabulary = vocabulary
        self._settings = settings
        # A turn is in several consecutive examples, and a document in thousands.
        self._ids = lru_cache(maxsize=4096)(vocabulary.encode)
        self._segment = lru_cache(maxsize=4096)(self._capped)

    def context(self, context: Context) -> Encoded:
        settings, speaker = self._settings, self._vocabulary.speaker
        *history, utterance = [
            self._segment(turn.text, speaker(turn.speaker), settings.turn_tokens)
            for turn in context.turns[-1 - settings.history_turns :]
        ] or [NOTHING]
        text = context.document.text if context.document else ""
        document = self._segment(text, NO_SPEAKER, settings.document_tokens)
        return Encoded(
            document, tuple(history) or (NOTHING,), utterance, speaker(context.responder)
        )

    def example(self, context: Context, reference: str, cap: int | None = None) -> Encoded:
        """A target that is cut loses its end token too: the response did not end there."""
        tokens = np.append(self._ids(reference), END)
        target = Segment(tokens[:cap], cut=cap is not None and len(tokens) > cap)
        return replace(self.context(context), target=target)

    def _capped(self, text: str, speaker: int, cap: int) -> Segment:
        tokens = self._ids(text)
        return Segment(tokens[:cap] if len(tokens) else _ONLY_START, speaker, len(tokens) > cap)


@dataclass(frozen=True)
class Targets:
    """Teacher forcing: `inputs` is each target shifted right behind a start token."""

    inputs: Packed
    gold: Tensor  # [tokens]

    @classmethod
    def of(cls, examples: Sequence[Encoded], device: torch.device) -> "Targets":
        gold = [example.target.tokens for example in examples if example.target]
        inputs = pack([np.append(START, tokens[:-1]) for tokens in gold], device)
        return cls(inputs, inputs.packing.tensor(np.concatenate(gold)))
