"""A decoder stack run one token at a time, with its keys and values cached."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from baselines.scratch.layers import Attention, Embedding
from baselines.scratch.stacks import Block, Stack
from harness.engine.losses import Output
from harness.engine.packing import Packed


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
        self.blocks = [_CachedBlock(cast(Block, block), memories) for block in stack.blocks]
        self.speakers, self.position = speakers, 0

    def step(self, tokens: Tensor) -> Tensor:
        states = self.embedding.step(tokens, self.speakers, self.position)
        self.position += 1
        for block in self.blocks:
            states = block.step(states)
        return self.output.logits(self.norm(states))

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self.speakers = self.speakers[rows]
        for block in self.blocks:
            block.select(rows, examples)


class _CachedBlock:
    """Keys and values are [rows or examples, heads, length, head width]."""

    def __init__(self, block: Block, memories: Sequence[Packed]):
        self.block = block
        self.attentions = cast(list[Attention], list(block.cross_attentions))
        self.past: list[Tensor] = []
        self.memories = []
        for attention, memory in zip(self.attentions, memories, strict=True):
            projected = attention.keys_and_values(memory.values)
            (keys, real), (values, _) = map(memory.packing.pad, projected)
            keys, values = (each.transpose(1, 2).contiguous() for each in (keys, values))
            self.memories.append((keys, values, real[:, None, None]))

    def step(self, states: Tensor) -> Tensor:
        own = self.block.self_attention
        newest = [each[:, :, None] for each in own.keys_and_values(own.residual.enter(states))]
        if self.past:
            newest = [torch.cat(pair, 2) for pair in zip(self.past, newest, strict=True)]
        keys, values = self.past = newest
        states = own.cached(states, keys, values, None)
        for attention, memory in zip(self.attentions, self.memories, strict=True):
            states = attention.cached(states, *memory)
        return self.block.feed_forward(states)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self.past = [each[rows] for each in self.past]
        if examples is not None:
            self.memories = [(k[examples], v[examples], m[examples]) for k, v, m in self.memories]
