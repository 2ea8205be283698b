"""What a decoder's cross-attentions read while it writes. An example's beams share one copy."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from baselines.scratch.layers import CrossAttention
from baselines.scratch.memories import Memory, keys_and_values
from baselines.scratch.stacks import Stack
from harness.engine.attention import flash, flash_applies
from harness.engine.devices import autocast, working_dtype
from harness.engine.packing import Packed
from harness.engine.slots import Slots


class CachedMemory(Memory, Protocol):
    def keep(self, examples: Tensor) -> None: ...


def cached_memories(stack: Stack, memories: Sequence[Packed], rows: int) -> list[CachedMemory]:
    states, beams = memories[0].values, rows // len(memories[0].owners)
    if not flash_applies(states.device, working_dtype(states), states.shape[1] // stack.heads):
        return [_PaddedMemory(memory, beams) for memory in memories]
    return [
        _PackedMemory(memory, keys_and_values(memory, layers, stack.heads), beams)
        for memory, layers in zip(memories, stack.linear_groups, strict=True)
    ]


class _PackedMemory:
    """Nothing is padded or copied. A finished example stays, with no queries."""

    def __init__(self, memory: Packed, projected: dict[torch.nn.Linear, Tensor], beams: int):
        self.projected, self.packing, self.beams = projected, memory.packing, beams
        self.numbers = torch.arange(len(self.packing.lengths) + 1, device=self.packing.device)
        self.most_queries = beams * int(np.bincount(memory.owners).max())
        self.owners = self.packing.tensor(memory.owners)
        self.offsets = self._offsets()

    def attend(self, attention: CrossAttention, states: Tensor) -> Tensor:
        keys, values = self.projected[attention.key], self.projected[attention.value]
        lengths = self.offsets, self.packing.offsets, self.most_queries, self.packing.longest
        return flash(attention.queries(states), keys, values, *lengths)

    def keep(self, examples: Tensor) -> None:
        self.owners = self.owners[examples]
        self.offsets = self._offsets()

    def _offsets(self) -> Tensor:
        return torch.searchsorted(self.owners, self.numbers, out_int32=True) * self.beams


class _PaddedMemory:
    """The states are never projected, so all blocks read one copy of them."""

    def __init__(self, memory: Packed, beams: int):
        self.states, real = memory.packing.pad(memory.values)  # [sequences, length, width]
        self.mask = torch.zeros_like(real, dtype=self.states.dtype).where(real, -torch.inf)[:, None]
        self.slots, self.beams = None, beams
        if memory.readers is not None:
            self.slots = Slots.of(memory.owners.repeat(beams), self.states.device)

    def attend(self, attention: CrossAttention, states: Tensor) -> Tensor:
        queries = attention.queries(states).to(self.states.dtype)
        # In 16 bits, a CPU would compile a kernel for each number of examples that are left.
        with autocast(queries.device, "float32"):
            return attention.without_projecting(queries, self._mix)

    def _mix(self, queries: Tensor) -> Tensor:
        """Both are [rows, heads, width]."""
        laid_out = self.slots.spread(queries) if self.slots else queries
        by_sequence = laid_out.reshape(len(self.states), -1, queries.shape[-1])
        scale = queries.shape[-1] ** -0.5
        weights = torch.baddbmm(self.mask, by_sequence, self.states.mT, alpha=scale).softmax(-1)
        mixed = (weights @ self.states).view(laid_out.shape)
        return self.slots.collect(mixed) if self.slots else mixed

    def keep(self, examples: Tensor) -> None:
        if self.slots:
            self.slots = self.slots.keep(examples, self.beams)
        else:
            self.states, self.mask = self.states.index_select(0, examples), self.mask[examples]
