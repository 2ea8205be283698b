"""What a decoder's cross-attentions read while it writes. An example's beams share one copy."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from baselines.scratch.layers import CrossAttention
from baselines.scratch.stacks import Stack
from harness.engine.attention import flash, flash_applies
from harness.engine.devices import autocast, working_dtype
from harness.engine.packing import Packed
from harness.engine.slots import Slots


class CachedMemory(Protocol):
    def attend(self, attention: CrossAttention, states: Tensor) -> Tensor:
        """From [rows, width], what the attention finds: [rows, heads, head width]."""

    def keep(self, examples: Tensor) -> None: ...


def cached_memories(stack: Stack, memories: Sequence[Packed], rows: int) -> list[CachedMemory]:
    states, beams = memories[0].values, rows // len(memories[0].owners)
    if not flash_applies(states.device, working_dtype(states), states.shape[1] // stack.heads):
        return [_PaddedMemory(memory, beams) for memory in memories]
    each = zip(memories, stack.keys_and_values(memories), stack.linear_groups, strict=True)
    return [
        _PackedMemory(memory, dict(zip(layers, projected.unbind(1), strict=True)), beams)
        for memory, projected, layers in each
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
    """The key weights are applied to the query, and the value weights after mixing.

    A response has far fewer tokens than its input, which is thus never projected, and all blocks
    read one copy of it. The key's bias adds the same to every score, so it has no effect.
    """

    def __init__(self, memory: Packed, beams: int):
        self.states, real = memory.packing.pad(memory.values)  # [sequences, length, width]
        self.mask = torch.zeros_like(real, dtype=self.states.dtype).where(real, -torch.inf)[:, None]
        self.slots, self.beams = None, beams
        if memory.readers is not None:
            self.slots = Slots.of(memory.owners.repeat(beams), self.states.device)

    def attend(self, attention: CrossAttention, states: Tensor) -> Tensor:
        queries = attention.queries(states).to(self.states.dtype)
        _, heads, head_width = queries.shape
        to_key, to_value = (
            each.weight.unflatten(0, (heads, -1)) for each in (attention.key, attention.value)
        )
        # In 16 bits, a CPU would compile a kernel for each number of examples that are left.
        with autocast(queries.device, "float32"):
            mixed = self._mix(torch.einsum("rhd,hdw->rhw", queries * head_width**-0.5, to_key))
            found = torch.einsum("rhw,hdw->rhd", mixed, to_value)
        return found + attention.value.bias.view(heads, -1)

    def _mix(self, queries: Tensor) -> Tensor:
        """Both are [rows, heads, width]."""
        laid_out = self.slots.spread(queries) if self.slots else queries
        by_sequence = laid_out.reshape(len(self.states), -1, queries.shape[-1])
        weights = torch.baddbmm(self.mask, by_sequence, self.states.mT).softmax(-1)
        mixed = (weights @ self.states).view(laid_out.shape)
        return self.slots.collect(mixed) if self.slots else mixed

    def keep(self, examples: Tensor) -> None:
        if self.slots:
            self.slots = self.slots.keep(examples, self.beams)
        else:
            self.states, self.mask = self.states.index_select(0, examples), self.mask[examples]
