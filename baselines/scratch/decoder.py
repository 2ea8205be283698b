"""The transformer decoder: over whole targets for training, and a token at a time with caches."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor, nn

from baselines.scratch.layers import Attention, Embedding, FeedForward
from baselines.scratch.settings import TransformerSettings
from harness.engine.packing import Packed, Packing


class DecoderBlock(nn.Module):
    """Masked self-attention, a cross-attention to each memory, feed-forward (equations 9-11)."""

    def __init__(self, settings: TransformerSettings, memories: int):
        super().__init__()
        self.self_attention = Attention(settings)
        self.cross_attentions = nn.ModuleList(Attention(settings) for _ in range(memories))
        self.feed_forward = FeedForward(settings)

    def forward(self, states: Tensor, packing: Packing, memories: Sequence[Packed]) -> Tensor:
        states = self.self_attention(states, packing, causal=True)
        for attention, memory in zip(self.cross_attentions, memories, strict=True):
            states = attention(states, packing, memory)
        return self.feed_forward(states)


class _CachedBlock:
    """A block with its keys and values, each [rows or examples, heads, length, head width]."""

    def __init__(self, block: DecoderBlock, memories: Sequence[Packed]):
        self.block = block
        self.attentions = cast(list[Attention], list(block.cross_attentions))
        self.past: list[Tensor] = []
        self.memories = []
        for attention, memory in zip(self.attentions, memories, strict=True):
            (keys, real), (values, _) = map(
                memory.packing.pad, attention.keys_and_values(memory.values)
            )
            self.memories.append(
                (keys.transpose(1, 2), values.transpose(1, 2), real[:, None, None])
            )

    def step(self, states: Tensor) -> Tensor:
        newest = [each[:, :, None] for each in self.block.self_attention.keys_and_values(states)]
        if self.past:
            newest = [torch.cat(pair, 2) for pair in zip(self.past, newest, strict=True)]
        keys, values = self.past = newest
        states = self.block.self_attention.cached(states, keys, values, None)
        for attention, memory in zip(self.attentions, self.memories, strict=True):
            states = attention.cached(states, *memory)
        return self.block.feed_forward(states)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self.past = [each[rows] for each in self.past]
        if examples is not None:
            self.memories = [(k[examples], v[examples], m[examples]) for k, v, m in self.memories]


class CachedDecoder:
    """The engine's `DecoderState` for a stack of blocks. `speakers` is [rows]."""

    def __init__(
        self,
        embedding: Embedding,
        blocks: nn.ModuleList,
        memories: Sequence[Packed],
        speakers: Tensor,
    ):
        self.embedding, self.speakers, self.position = embedding, speakers, 0
        self.blocks = [_CachedBlock(cast(DecoderBlock, block), memories) for block in blocks]

    def step(self, tokens: Tensor) -> Tensor:
        positions = torch.full_like(tokens, self.position)
        self.position += 1
        states: Tensor = self.embedding(tokens, self.speakers, positions, self.position)
        for block in self.blocks:
            states = block.step(states)
        return states @ self.embedding.tokens.weight.T

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self.speakers = self.speakers[rows]
        for block in self.blocks:
            block.select(rows, examples)
