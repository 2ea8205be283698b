"""Stacks of ordinary transformer blocks, for encoders and decoders alike."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor, nn

from baselines.scratch.layers import CrossAttention, FeedForward, Memory, SelfAttention
from baselines.scratch.settings import TransformerSettings
from harness.engine.packing import Packed, Packing
from harness.engine.projections import project


class Block(nn.Module):
    """Self-attention, attention to each memory in turn, feed-forward."""

    def __init__(self, settings: TransformerSettings, memories: int, causal: bool):
        super().__init__()
        self.causal = causal
        self.self_attention = SelfAttention(settings)
        self.cross_attentions = nn.ModuleList(CrossAttention(settings) for _ in range(memories))
        self.feed_forward = FeedForward(settings)

    def forward(self, states: Tensor, packing: Packing, memories: Sequence[Memory]) -> Tensor:
        """With fewer memories than attentions, the last attentions are skipped."""
        states = self.self_attention(states, packing, causal=self.causal)
        for attention, memory in zip(self.cross_attentions, memories, strict=False):
            states = attention(states, memory)
        return self.feed_forward(states)


class Stack(nn.Module):
    def __init__(self, settings: TransformerSettings, memories: int = 0, decoder: bool = False):
        super().__init__()
        depth = settings.layers if decoder else settings.encoder_depth
        self.blocks = nn.ModuleList(Block(settings, memories, causal=decoder) for _ in range(depth))
        self.norm = nn.LayerNorm(settings.width) if settings.pre_norm else nn.Identity()
        self.heads = settings.heads
        # For each memory, the key and value layers of every block.
        by_block = (cast(Block, block).cross_attentions for block in self.blocks)
        self.linear_groups = [
            tuple(layer for each in readers for layer in (each.key, each.value))
            for readers in zip(*by_block, strict=True)
        ]

    def forward(self, inputs: Packed, memories: Sequence[Packed] = ()) -> Packed:
        states, read = inputs.values, [each.unbind(1) for each in self.keys_and_values(memories)]
        packings = [(memory.queries(inputs.packing), memory.packing) for memory in memories]
        for number, block in enumerate(self.blocks):
            own = [
                Memory(parts[2 * number], parts[2 * number + 1], *pair)
                for parts, pair in zip(read, packings, strict=True)
            ]
            states = block(states, inputs.packing, own)
        return Packed(self.norm(states), inputs.packing)

    @property
    def last_norm(self) -> nn.LayerNorm:
        """Of a post-norm stack."""
        return cast(Block, self.blocks[-1]).feed_forward.residual.norm

    def keys_and_values(self, memories: Sequence[Packed]) -> list[Tensor]:
        """For each memory, [tokens, 2 * blocks, heads, head width]: a block's keys, then values."""
        return [
            project(memory.values, *layers).unflatten(1, (len(layers), self.heads, -1))
            for memory, layers in zip(memories, self.linear_groups, strict=False)
        ]
