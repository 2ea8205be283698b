"""Pointing at the words of the input. A row is a target token, or in decoding a hypothesis."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from harness.engine.devices import working_dtype
from harness.engine.packing import Integers, Packed, Packing
from harness.engine.slots import Slots
from harness.engine.vocabulary import PAD

# Runs of matching words are told apart up to this length.
LONGEST_MATCH = 4
# oneDNN compiles a kernel for each shape, so padded lengths are multiples of this.
GRAIN = 32
_HASH_FACTOR = 1_000_003


class Copyable(NamedTuple):
    """An encoded input, as [sequences, places, width], and where the rows that read it lie."""

    states: Tensor
    slots: Slots

    @classmethod
    def of(cls, memory: Packed, examples: Integers, grain: int) -> Self:
        """`examples` [rows] numbers each row's example."""
        states, _ = memory.packing.pad(memory.values.to(working_dtype(memory.values)), GRAIN)
        return cls(states, Slots.of(memory.owners[examples], states.device, grain))


@dataclass(frozen=True)
class Shares:
    """Probabilities that sum to 1 in a row: of writing [rows], and of copying [rows, places]."""

    writing: Tensor
    copying: Tensor


class PointerSentinel(nn.Module):
    """One softmax over the input's places and a sentinel, whose share goes to the vocabulary.

    That is Merity et al. (2017). A place also gets a learned bonus for how many of the words before
    it the response has just said, so that even a small model can carry on with a quotation.
    """

    def __init__(self, width: int):
        super().__init__()
        self.query = nn.Linear(width, width)
        # The sentinel's score, and then the bonus for each length of match from 0.
        self.scores = nn.Linear(width, 2 + LONGEST_MATCH)
        with torch.no_grad():
            self.scores.bias.copy_(torch.tensor([8, 0, 1, 3, 5, 7]))

    def forward(
        self, states: Tensor, inputs: Sequence[Copyable], words: Tensor, recent: Tensor
    ) -> Shares:
        """`words` [rows, places] is the inputs end to end, and `recent` the last words said."""
        query = self.query(states) * states.shape[-1] ** -0.5
        likeness = [slots.collect(slots.spread(query) @ keys.mT) for keys, slots in inputs]
        sentinel, bonuses = self.scores(states).to(states.dtype).split([1, 1 + LONGEST_MATCH], 1)
        scores = torch.cat(likeness, 1) + bonuses.gather(1, _matches(words, recent))
        shares = torch.cat([sentinel, scores.masked_fill(words == PAD, -torch.inf)], 1).softmax(1)
        return Shares(shares[:, 0], shares[:, 1:])


def _matches(words: Tensor, recent: Tensor) -> Tensor:
    """[rows, places]: for how many words the text before a place is the end of `recent`."""
    matching = torch.ones_like(words, dtype=torch.bool)
    lengths = torch.zeros_like(words, dtype=torch.uint8)
    for back in range(1, LONGEST_MATCH + 1):
        matching[:, back - 1] = False
        matching[:, back:] &= words[:, :-back] == recent[:, -back, None]
        lengths += matching
    return lengths.long()


def quoted_lengths(
    tokens: Integers, packing: Packing, owners: Integers, documents: Sequence[Integers]
) -> Integers:
    """For each token, how many words up to it are a quotation from its sequence's document.

    As is usual with n-grams, both are padded at the start, and that padding counts.
    """
    in_documents = Packing(np.array([len(each) for each in documents]), packing.device)
    found = _ngrams(np.concatenate(documents), in_documents, np.arange(len(documents)))
    pairs = zip(_ngrams(tokens, packing, owners), found, strict=True)
    return np.sum([np.isin(own, theirs) for own, theirs in pairs], 0)


def _ngrams(tokens: Integers, packing: Packing, numbers: Integers) -> list[Integers]:
    """For each length, a hash of the sequence's number and the words that end at each token."""
    hashes, by_length = numbers.repeat(packing.lengths), []
    positions = np.arange(packing.total) - packing.starts.repeat(packing.lengths)
    for back in range(LONGEST_MATCH):
        hashes = hashes * _HASH_FACTOR + np.where(positions >= back, np.roll(tokens, back), PAD)
        by_length.append(hashes)
    return by_length
