"""A decoder stack run one token at a time, with its keys and values cached."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from baselines.scratch.layers import CrossAttention, Embedding
from baselines.scratch.stacks import Block, Stack
from harness.engine.attention import flash, flash_applies
from harness.engine.cpu_kernels import attend_with_few_queries
from harness.engine.losses import Output
from harness.engine.packing import Packed, Packing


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
            _cached(projected, memory.packing, len(speakers))
            for projected, memory in zip(stack.keys_and_values(memories), memories, strict=True)
        ]
        # For each block, the keys and values so far: [2, rows, heads, tokens, head width].
        self.past: dict[int, Tensor] = {}
        self.speakers, self.position = speakers, 0

    def step(self, tokens: Tensor) -> Tensor:
        states = self.embedding.step(tokens, self.speakers, self.position)
        self.position += 1
        for number, block in enumerate(self.blocks):
            states = self._attend_to_past(number, states)
            attentions = cast(list[CrossAttention], block.cross_attentions)
            for attention, memory in zip(attentions, self.memories, strict=True):
                states = attention.finish(states, memory.attend(number, attention.queries(states)))
            states = block.feed_forward(states)
        return self.output.logits(self.norm(states))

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


def _cached(projected: Tensor, packing: Packing, rows: int) -> "_PackedMemory | _PaddedMemory":
    """Either way, an example's beams share one copy. Queries are [rows, heads, head width]."""
    if flash_applies(projected.device, projected.dtype, projected.shape[-1]):
        return _PackedMemory(projected, packing, rows // len(packing.lengths))
    return _PaddedMemory(projected, packing)


class _PackedMemory:
    """Nothing is padded or copied. A finished example stays, with no queries."""

    def __init__(self, projected: Tensor, packing: Packing, beams: int):
        self.parts, self.packing, self.beams = projected.unbind(1), packing, beams
        self.numbers = torch.arange(len(packing.lengths) + 1, device=projected.device)
        self.active, self.offsets = self.numbers[:-1], self.numbers.int() * beams

    def attend(self, block: int, queries: Tensor) -> Tensor:
        keys, values = self.parts[2 * block : 2 * block + 2]
        lengths = self.offsets, self.packing.offsets, self.beams, self.packing.longest
        return flash(queries, keys, values, *lengths)

    def keep(self, examples: Tensor) -> None:
        self.active = self.active[examples]
        self.offsets = torch.searchsorted(self.active, self.numbers, out_int32=True) * self.beams


class _PaddedMemory:
    def __init__(self, projected: Tensor, packing: Packing):
        indices, real = packing.grid()
        rows, self.real = packing.tensor(indices.ravel()), packing.tensor(real)[:, None, None]
        # Each is [examples, heads, length, head width].
        self.parts = [
            each.index_select(0, rows).unflatten(0, indices.shape).transpose(1, 2).contiguous()
            for each in projected.unbind(1)
        ]

    def attend(self, block: int, queries: Tensor) -> Tensor:
        keys, values = self.parts[2 * block : 2 * block + 2]
        queries = queries.unflatten(0, (len(keys), -1)).transpose(1, 2)
        return attend_with_few_queries(queries, keys, values, self.real).transpose(1, 2)

    def keep(self, examples: Tensor) -> None:
        self.parts, self.real = [each[examples] for each in self.parts], self.real[examples]
