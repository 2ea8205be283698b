"""Stacks of ordinary transformer blocks, for encoders and decoders alike."""

from collections.abc import Sequence

from torch import Tensor, nn

from baselines.scratch.layers import Attention, FeedForward
from baselines.scratch.settings import TransformerSettings
from harness.engine.packing import Packed, Packing


class Block(nn.Module):
    """Self-attention, attention to each memory in turn, feed-forward."""

    def __init__(self, settings: TransformerSettings, memories: int, causal: bool):
        super().__init__()
        self.causal = causal
        self.self_attention = Attention(settings)
        self.cross_attentions = nn.ModuleList(Attention(settings) for _ in range(memories))
        self.feed_forward = FeedForward(settings)

    def forward(self, states: Tensor, packing: Packing, memories: Sequence[Packed]) -> Tensor:
        """With fewer memories than attentions, the last attentions are skipped."""
        states = self.self_attention(states, packing, causal=self.causal)
        for attention, memory in zip(self.cross_attentions, memories, strict=False):
            states = attention(states, packing, memory)
        return self.feed_forward(states)


class Stack(nn.Module):
    def __init__(self, settings: TransformerSettings, memories: int = 0, decoder: bool = False):
        super().__init__()
        depth = settings.layers if decoder else settings.encoder_depth
        self.blocks = nn.ModuleList(Block(settings, memories, causal=decoder) for _ in range(depth))
        self.norm = nn.LayerNorm(settings.width) if settings.pre_norm else nn.Identity()

    def forward(self, inputs: Packed, memories: Sequence[Packed] = ()) -> Packed:
        states = inputs.values
        for block in self.blocks:
            states = block(states, inputs.packing, memories)
        return Packed(self.norm(states), inputs.packing)
