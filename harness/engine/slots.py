"""Rows laid out under the sequences that they read, so that no sequence is copied for each row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from harness.engine.packing import Integers
from harness.engine.transfers import to_device


@dataclass(frozen=True)
class Slots:
    """`places` [rows] are flat positions in a grid of `shape`: sequences, and the most readers."""

    places: Tensor
    shape: tuple[int, int]

    @classmethod
    def of(cls, owners: Integers, device: torch.device, grain: int = 1) -> Self:
        """`owners` [rows] numbers each row's sequence, in ascending order and with none unread."""
        counts = np.bincount(owners)
        most = -(-int(counts.max()) // grain) * grain
        ranks = np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]
        return cls(to_device(owners * most + ranks, device), (len(counts), most))

    def spread(self, rows: Tensor) -> Tensor:
        """[rows, ...] to [sequences, most readers, ...]."""
        grid = rows.new_zeros((self.shape[0] * self.shape[1], *rows.shape[1:]))
        return grid.index_copy_(0, self.places, rows).unflatten(0, self.shape)

    def collect(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self.places)

    def keep(self, examples: Tensor, beams: int) -> Self:
        """Each example has `beams` consecutive rows."""
        return replace(self, places=self.places.view(-1, beams)[examples].flatten())
