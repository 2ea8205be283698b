"""Token sequences as a tree, in which a beginning that several share stands once."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from harness.engine.packing import Integers

NO_SLOTS: Integers = np.zeros(0, np.int64)


class Branch(NamedTuple):
    """The tokens of one sequence from position `start` on. `path` also has those before them."""

    path: Integers
    start: int


class PrefixTree:
    """Each distinct token has a slot, and a sequence's path lists its tokens' slots.

    A sequence shares with the one before it, so sorted sequences share all that they can. The
    first one's beginning may already be in the slots `known`. The other tokens are new: they have
    `ids` and `positions`, and the slots from `first_slot` on.
    """

    def __init__(
        self, sequences: Sequence[list[int]], known: Integers = NO_SLOTS, first_slot: int = 0
    ) -> None:
        self.first_slot = first_slot
        self._branches: list[Branch] = []
        self._offsets = [0]
        ids: list[int] = []
        before, path = sequences[0][: len(known)], known
        for sequence in sequences:
            shared, free = shared_length(before, sequence), first_slot + len(ids)
            path = np.append(path[:shared], np.arange(free, free + len(sequence) - shared))
            ids += sequence[shared:]
            self._branches.append(Branch(path, shared))
            self._offsets.append(len(ids))
            before = sequence
        self.paths = [each.path for each in self._branches]
        self.ids = np.array(ids, np.int64)
        self.positions = np.concatenate([np.arange(n, len(path)) for path, n in self._branches])

    def branches(self, start: int, stop: int) -> list[Branch]:
        """The new tokens from `start` up to `stop`."""
        found = []
        while start < stop:
            number = bisect_right(self._offsets, start) - 1
            path, shared = self._branches[number]
            shift, end = shared - self._offsets[number], min(stop, self._offsets[number + 1])
            found.append(Branch(path[: end + shift], start + shift))
            start = end
        return found


def shared_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(first), len(second)))


def sorted_places(sequences: Sequence[list[int]]) -> list[int]:
    return sorted(range(len(sequences)), key=sequences.__getitem__)


def tree_batches(sequences: Sequence[list[int]], rows: int, tokens: int) -> Iterator[list[int]]:
    """Places, in sorted order. A batch is one sequence, or has at most so many distinct tokens."""
    order = sorted_places(sequences)
    while order:
        count = fitting([sequences[place] for place in order[:rows]], tokens)
        yield order[:count]
        order = order[count:]


def fitting(sequences: Sequence[list[int]], tokens: int) -> int:
    """How many of the first sequences make a tree of at most so many tokens, and at least one."""
    before: list[int] = []
    for count, sequence in enumerate(sequences):
        tokens -= len(sequence) - shared_length(before, sequence)
        if tokens < 0:
            return max(count, 1)
        before = sequence
    return len(sequences)
