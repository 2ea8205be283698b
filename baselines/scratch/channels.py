"""A batch of the one-pass transformers, in which each example's channels lie side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from torch import Tensor

from harness.engine.batches import Sequences, Targets
from harness.engine.packing import Budget, Integers, Packed, Packing

DOCUMENT, HISTORY, UTTERANCE = range(3)


class Budgets(NamedTuple):
    sources: Budget
    targets: Budget
    channels: Sequence[Budget]


@dataclass(frozen=True)
class ChannelLayout:
    """The ways to cut the flat sources into sequences. An example has `count` channels.

    Examples with the same number in `documents` may share the first attention to their document.
    """

    by_channel: Packing
    count: int
    budgets: Budgets | None = None
    documents: Integers | None = None

    @property
    def copies(self) -> Integers | None:
        """A number for each sequence of `by_channel`, which only equal documents share."""
        if self.documents is None:
            return None
        numbers = np.arange(len(self.by_channel.lengths)) + len(self.documents)
        numbers[DOCUMENT :: self.count] = self.documents
        return numbers

    @cached_property
    def by_example(self) -> Packing:
        whole = self.by_channel
        return Packing(whole.lengths.reshape(-1, self.count).sum(1), whole.device, whole.budget)

    @cached_property
    def channels(self) -> list[tuple[Tensor, Packing]]:
        """For each, the rows of its tokens, and their packing once gathered."""
        numbers = np.arange(len(self.by_channel.lengths)).reshape(-1, self.count).T
        budgets = self.budgets.channels if self.budgets else [None] * self.count
        return list(map(self.by_channel.select, numbers, budgets))

    def channel(self, states: Tensor, which: int) -> Packed:
        """Every example's DOCUMENT, HISTORY or UTTERANCE."""
        rows, packing = self.channels[which]
        return Packed(states.index_select(0, rows), packing)


@dataclass(frozen=True)
class ChannelBatch:
    sources: Sequences
    layout: ChannelLayout
    responders: Integers  # [examples]
    targets: Targets | None
