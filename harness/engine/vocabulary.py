"""The word vocabulary that all from-scratch models share, so that their perplexities compare."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import torch

from harness.files import hash_value, read_json, write_json
from harness.split import Split
from harness.text import detokenize, words

# 13a splits angle brackets off, so no text can spell one of these.
SPECIAL_TOKENS = ("<pad>", "<unk>", "<s>", "</s>")
PAD, UNKNOWN, START, END = range(len(SPECIAL_TOKENS))
NO_SPEAKER = 0


@dataclass(frozen=True)
class Vocabulary:
    tokens: tuple[str, ...]
    speakers: tuple[str, ...]

    @classmethod
    def build(cls, train: Split) -> Self:
        """Words that the training dialogues use at least twice, and all of their documents'."""
        turns = [turn for talk in train.conversations for turn in talk.turns]
        counts = Counter(words(" ".join(turn.text for turn in turns)))
        kept = {word for word, count in counts.items() if count >= 2}
        kept.update(word for document in train.documents for word in words(document.text))
        by_frequency = sorted(kept, key=lambda word: (-counts[word], word))
        speakers = sorted({turn.speaker for turn in turns})
        return cls((*SPECIAL_TOKENS, *by_frequency), tuple(speakers))

    def __len__(self) -> int:
        return len(self.tokens)

    @cached_property
    def signature(self) -> str:
        return f"13a-lower-{len(self)}-{hash_value(self.tokens)[:8]}"

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {token: index for index, token in enumerate(self.tokens)}

    def encode(self, tokens: Iterable[str]) -> list[int]:
        find = self._ids.get
        return [find(token, UNKNOWN) for token in tokens]

    def decode(self, ids: Iterable[int], extra_words: Sequence[str] = ()) -> str:
        """Ids past the vocabulary's end stand for `extra_words`."""
        size = len(self)
        return detokenize([self.tokens[i] if i < size else extra_words[i - size] for i in ids])

    def log_prior(self) -> torch.Tensor:
        """Zipf's law, unnormalised: the tokens are in order of frequency."""
        return -torch.arange(1, len(self) + 1).log()

    def speaker(self, name: str) -> int:
        return self.speakers.index(name) + 1 if name in self.speakers else NO_SPEAKER

    def save(self, path: Path) -> None:
        write_json(path, {"tokens": self.tokens, "speakers": self.speakers})

    @classmethod
    def load(cls, path: Path) -> Self:
        stored = read_json(path)
        return cls(tuple(stored["tokens"]), tuple(stored["speakers"]))
