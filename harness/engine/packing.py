"""Packed sequences: the tokens of a whole batch in one flat tensor, with no padding."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from harness.engine.transfers import to_device

Integers = NDArray[np.int64]

_SIZES_PER_DOUBLING = 16


class Budget(NamedTuple):
    """A fixed shape for a compiled step: the rows of a flat tensor, and a bound on any length."""

    rows: int
    longest: int


@dataclass(frozen=True, eq=False)
class Packing:
    """Where each sequence lies. Lengths stay on the host, so reading them never waits on a GPU."""

    lengths: Integers
    device: torch.device
    budget: Budget | None = None

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def longest(self) -> int:
        return self.budget.longest if self.budget else int(self.lengths.max())

    @cached_property
    def total(self) -> int:
        return int(self.lengths.sum())

    @cached_property
    def rows(self) -> int:
        """The length of a flat tensor: the tokens, then on a CPU up to 6% of filler.

        A CPU builds and caches a bfloat16 kernel for each new shape, so shapes must recur.
        Filler belongs to no sequence: nothing attends to it, and it has no loss.
        """
        if self.budget:
            return self.budget.rows
        if self.device.type != "cpu":
            return self.total
        grain = max(1, (1 << self.total.bit_length()) // (2 * _SIZES_PER_DOUBLING))
        return -(-self.total // grain) * grain

    @cached_property
    def offsets(self) -> Tensor:
        """[sequences + 1], int32: each start, then the end."""
        return self.tensor(np.append(self.starts, self.total).astype(np.int32))

    @cached_property
    def positions(self) -> Tensor:
        """[tokens]: each token's place in its own sequence."""
        return self.per_token(np.arange(self.total) - np.repeat(self.starts, self.lengths))

    def tensor(self, values: NDArray[Any]) -> Tensor:
        return to_device(values, self.device)

    def per_token(self, values: Integers) -> Tensor:
        """[total] to [rows]."""
        return self.tensor(np.append(values, np.zeros(self.rows - self.total, np.int64)))

    def select(self, sequences: Integers, budget: Budget | None = None) -> tuple[Tensor, "Packing"]:
        """The flat indices of some sequences' tokens, and their packing once gathered."""
        chosen = Packing(self.lengths[sequences], self.device, budget)
        shifts = np.repeat(self.starts[sequences] - chosen.starts, chosen.lengths)
        return chosen.per_token(np.arange(chosen.total) + shifts), chosen

    def merged(self, counts: Integers) -> "Packing":
        """The same tokens, with each `counts` consecutive sequences as one."""
        return Packing(np.add.reduceat(self.lengths, np.cumsum(counts) - counts), self.device)

    def grid(
        self, sequences: Integers | slice = slice(None), grain: int = 1
    ) -> tuple[Integers, NDArray[np.bool_]]:
        """[sequences, longest]: flat indices as if padded, and which of them are real tokens.

        The longest is rounded up to a multiple of `grain`.
        """
        lengths = self.lengths[sequences, None]
        places = np.arange(-(-lengths.max() // grain) * grain)
        return self.starts[sequences, None] + np.minimum(places, lengths - 1), places < lengths

    def pad(self, values: Tensor, grain: int = 1) -> tuple[Tensor, Tensor]:
        """[tokens, ...] to [sequences, longest, ...], with the mask of real tokens."""
        indices, real = self.grid(grain=grain)
        padded = values.index_select(0, self.tensor(indices.ravel()))
        return padded.unflatten(0, indices.shape), self.tensor(real)

    def unpad(self, padded: Tensor) -> Tensor:
        """[sequences, longest, ...] to [total, ...]."""
        return padded.flatten(0, 1).index_select(0, self.tensor(np.flatnonzero(self.grid()[1])))


@dataclass(frozen=True, eq=False)
class Packed:
    """`values` is [packing.rows, ...].

    With `readers`, each sequence serves that many consecutive examples, and is computed once.
    """

    values: Tensor
    packing: Packing
    readers: Integers | None = None

    def select(self, sequences: Integers) -> "Packed":
        indices, packing = self.packing.select(sequences)
        return Packed(self.values.index_select(0, indices), packing)

    def read_by(self, sequences: Integers) -> "Packed":
        """As `select`, but neighbours that want the same sequence share it."""
        firsts, readers = runs(sequences)
        return replace(self.select(sequences[firsts]), readers=readers)

    def queries(self, packing: Packing) -> Packing:
        """The examples' sequences, as one for each of these."""
        return packing if self.readers is None else packing.merged(self.readers)

    @property
    def owners(self) -> Integers:
        """[examples]: the sequence that each reads."""
        numbers = np.arange(len(self.packing.lengths))
        return numbers if self.readers is None else numbers.repeat(self.readers)


def runs(values: Integers) -> tuple[Integers, Integers]:
    """Where each run of equal values starts, and its length."""
    firsts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return firsts, np.diff(firsts, append=len(values))
