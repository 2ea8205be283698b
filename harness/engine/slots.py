"""Rows laid out under the sequences that they read, so that no sequence is copied for each row."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from harness.engine.packing import Integers
from harness.engine.transfers import to_device


@dataclass(frozen=True)
class Slots:
    """`owners` [rows] is each row's sequence, in ascending order. None has over `most` rows."""

    owners: Tensor
    sequences: int
    most: int

    @classmethod
    def of(cls, owners: Integers, device: torch.device, grain: int = 1) -> Self:
        """The last sequence must have a row."""
        counts = np.bincount(owners)
        return cls(to_device(owners, device), len(counts), -(-int(counts.max()) // grain) * grain)

    @cached_property
    def _places(self) -> Tensor:
        rows = torch.arange(len(self.owners), device=self.owners.device)
        return self.owners * self.most + rows - torch.searchsorted(self.owners, self.owners)

    def spread(self, rows: Tensor) -> Tensor:
        """[rows, ...] to [sequences, most, ...]."""
        grid = rows.new_zeros((self.sequences * self.most, *rows.shape[1:]))
        return grid.index_copy_(0, self._places, rows).unflatten(0, (self.sequences, self.most))

    def collect(self, grid: Tensor) -> Tensor:
        return grid.flatten(0, 1).index_select(0, self._places)

    def keep(self, examples: Tensor, beams: int) -> Self:
        """Each example has `beams` consecutive rows."""
        owners = self.owners.view(-1, beams)[examples].flatten()
        # Counting the rows that are left would make the host wait for a GPU.
        most = len(owners) if owners.is_cuda else int(owners.bincount().max())
        return replace(self, owners=owners, most=min(self.most, most))
