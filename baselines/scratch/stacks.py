"""Stacks of ordinary transformer blocks, for encoders and decoders alike."""

from collections.abc import Sequence
from typing import cast

from torch import Tensor, nn

from baselines.scratch.layers import CrossAttention, FeedForward, SelfAttention
from baselines.scratch.memories import Memory, memory_for
from baselines.scratch.settings import TransformerSettings
from harness.engine.packing import Integers, Packed, Packing


class Block(nn.Module):
    """Self-attention, attention to each memory in turn, feed-forward."""

    def __init__(self, settings: TransformerSettings, memories: int, causal: bool):
        super().__init__()
        self.causal = causal
        self.self_attention = SelfAttention(settings)
        self.cross_attentions = nn.ModuleList(CrossAttention(settings) for _ in range(memories))
        self.feed_forward = FeedForward(settings)

    def forward(
        self, states: Tensor, packing: Packing, memories: Sequence[Memory], copies: Integers | None
    ) -> Tensor:
        """With fewer memories than attentions, the last attentions are skipped."""
        states = self.self_attention(states, packing, self.causal, copies)
        attentions = cast(list[CrossAttention], self.cross_attentions)
        for attention, memory in zip(attentions, memories, strict=False):
            states = attention.finish(states, memory.attend(attention, states))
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

    def forward(
        self, inputs: Packed, memories: Sequence[Packed] = (), copies: Integers | None = None
    ) -> Packed:
        """Inputs with the same number in `copies` are equal, until they have read a memory."""
        states, packing = inputs.values, inputs.packing
        read = [
            memory_for(packing, memory, layers, self.heads)
            for memory, layers in zip(memories, self.linear_groups, strict=False)
        ]
        for number, block in enumerate(self.blocks):
            states = block(states, packing, read, None if number else copies)
        return Packed(self.norm(states), packing)

    @property
    def last_norm(self) -> nn.LayerNorm:
        """Of a post-norm stack."""
        return cast(Block, self.blocks[-1]).feed_forward.residual.norm
