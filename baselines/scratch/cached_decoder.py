"""A decoder stack run one token at a time, with its keys and values cached."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from baselines.scratch.layers import CrossAttention, Embedding
from baselines.scratch.stacks import Block, Stack
from harness.engine.attention import flash, flash_applies
from harness.engine.cpu_kernels import attend_with_few_queries
from harness.engine.losses import Output
from harness.engine.packing import Packed
from harness.engine.slots import Slots


class CachedDecoder:
    """The engine's `DecoderState`. `speakers` is [rows]."""

    def __init__(
        self,
        embedding: Embedding,
        stack: Stack,
        output: Output,
        memories: Sequence[Packed],
        speakers: Tensor,
    ):
        self.embedding, self.norm, self.output = embedding, stack.norm, output
        self.blocks = [cast(Block, block) for block in stack.blocks]
        self.memories = [
            _cached(replace(memory, values=projected), len(speakers))
            for projected, memory in zip(stack.keys_and_values(memories), memories, strict=True)
        ]
        # For each block, the keys and values so far: [2, rows, heads, tokens, head width].
        self.past: dict[int, Tensor] = {}
        self.speakers, self.position = speakers, 0

    def step(self, tokens: Tensor) -> Tensor:
        return self.output.logits(self.advance(tokens))

    def advance(self, tokens: Tensor) -> Tensor:
        """[rows, width]: the last states."""
        states = self.embedding.step(tokens, self.speakers, self.position)
        self.position += 1
        for number, block in enumerate(self.blocks):
            states = self._attend_to_past(number, states)
            attentions = cast(list[CrossAttention], block.cross_attentions)
            for attention, memory in zip(attentions, self.memories, strict=True):
                states = attention.finish(states, memory.attend(number, attention.queries(states)))
            states = block.feed_forward(states)
        return self.norm(states)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self.speakers = self.speakers[rows]
        self.past = {number: each.index_select(1, rows) for number, each in self.past.items()}
        if examples is not None:
            for memory in self.memories:
                memory.keep(examples)

    def _attend_to_past(self, block: int, states: Tensor) -> Tensor:
        attention = self.blocks[block].self_attention
        newest = attention.queries_keys_values(states).transpose(0, 1)[:, :, :, None]
        past = torch.cat([self.past[block], newest[1:]], 3) if block in self.past else newest[1:]
        self.past[block] = past
        return attention.finish(states, attend_with_few_queries(newest[0], past[0], past[1], None))


def _cached(memory: Packed, rows: int) -> "_PackedMemory | _PaddedMemory | _SharedMemory":
    """Either way, an example's beams share one copy. Queries are [rows, heads, head width]."""
    projected, beams = memory.values, rows // len(memory.owners)
    if flash_applies(projected.device, projected.dtype, projected.shape[-1]):
        return _PackedMemory(memory, beams)
    return _PaddedMemory(memory) if memory.readers is None else _SharedMemory(memory, beams)


class _PackedMemory:
    """Nothing is padded or copied. A finished example stays, with no queries."""

    def __init__(self, memory: Packed, beams: int):
        self.parts, self.packing, self.beams = memory.values.unbind(1), memory.packing, beams
        self.numbers = torch.arange(len(self.packing.lengths) + 1, device=self.packing.device)
        self.most_queries = beams * int(np.bincount(memory.owners).max())
        self.owners = self.packing.tensor(memory.owners)
        self.offsets = self._offsets()

    def attend(self, block: int, queries: Tensor) -> Tensor:
        keys, values = self.parts[2 * block : 2 * block + 2]
        lengths = self.offsets, self.packing.offsets, self.most_queries, self.packing.longest
        return flash(queries, keys, values, *lengths)

    def keep(self, examples: Tensor) -> None:
        self.owners = self.owners[examples]
        self.offsets = self._offsets()

    def _offsets(self) -> Tensor:
        return torch.searchsorted(self.owners, self.numbers, out_int32=True) * self.beams


class _PaddedMemory:
    def __init__(self, memory: Packed):
        packing = memory.packing
        indices, real = packing.grid()
        rows, self.real = packing.tensor(indices.ravel()), packing.tensor(real)[:, None, None]
        # Each is [examples, heads, length, head width].
        self.parts = [
            each.index_select(0, rows).unflatten(0, indices.shape).transpose(1, 2).contiguous()
            for each in memory.values.unbind(1)
        ]

    def attend(self, block: int, queries: Tensor) -> Tensor:
        keys, values = self.parts[2 * block : 2 * block + 2]
        queries = queries.unflatten(0, (len(keys), -1)).transpose(1, 2)
        return attend_with_few_queries(queries, keys, values, self.real).transpose(1, 2)

    def keep(self, examples: Tensor) -> None:
        self.parts, self.real = [each[examples] for each in self.parts], self.real[examples]


class _SharedMemory:
    """All the examples that read one sequence attend to it together, as its beams would."""

    def __init__(self, memory: Packed, beams: int):
        self.padded, self.beams = _PaddedMemory(memory), beams
        self.slots = Slots.of(memory.owners.repeat(beams), memory.packing.device)

    def attend(self, block: int, queries: Tensor) -> Tensor:
        spread = self.slots.spread(queries).flatten(0, 1)
        return self.slots.collect(self.padded.attend(block, spread))

    def keep(self, examples: Tensor) -> None:
        self.slots = self.slots.keep(examples, self.beams)
