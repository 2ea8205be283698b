"""A decoder stack run one token at a time, with its keys and values cached."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from baselines.scratch.cached_memories import cached_memories
from baselines.scratch.layers import CrossAttention, Embedding
from baselines.scratch.stacks import Block, Stack
from harness.engine.cpu_kernels import attend_with_few_queries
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
        self.blocks = [cast(Block, block) for block in stack.blocks]
        self.memories = cached_memories(stack, memories, len(speakers))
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
                states = attention.finish(states, memory.attend(attention, states))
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
        return attention.finish(states, attend_with_few_queries(newest[0], past[0], past[1]))
