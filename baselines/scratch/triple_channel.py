"""The triple-channel transformer. Equation numbers are those of its paper's section 3."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn

from baselines.scratch.encoder_decoder import Batch, EncoderDecoder
from baselines.scratch.layers import Attention, FeedForward
from baselines.scratch.settings import TransformerSettings
from harness.engine.inputs import Encoded, Segment
from harness.engine.packing import Packed
from harness.engine.vocabulary import Vocabulary

CHANNELS = 3


class TripleChannelBlock(nn.Module):
    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.self_reference = Attention(settings)
        self.global_reference = Attention(settings)
        self.feed_forward = FeedForward(settings)

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        states = self.self_reference(states, batch.by_channel)  # equation 4
        states = self.global_reference(states, batch.by_example)  # equations 5 and 6
        return self.feed_forward(states)  # equation 8


class TripleChannel(EncoderDecoder):
    def __init__(self, settings: TransformerSettings, vocabulary: Vocabulary):
        super().__init__(settings, vocabulary, memories=CHANNELS, speakers=True)
        depth = settings.encoder_layers or settings.layers
        self.encoder = nn.ModuleList(TripleChannelBlock(settings) for _ in range(depth))

    def channels(self, item: Encoded) -> Sequence[Sequence[Segment]]:
        return [[item.document], item.history, [item.utterance]]

    def encode(self, states: Tensor, batch: Batch) -> Sequence[Packed]:
        for block in self.encoder:
            states = block(states, batch)
        encoded = Packed(states, batch.by_channel)
        first = CHANNELS * np.arange(len(batch.responders))
        return [encoded.select(first + channel) for channel in range(CHANNELS)]  # equation 10
