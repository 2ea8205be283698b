"""The triple-channel transformer. Equation numbers are those of its paper's section 3."""

from collections.abc import Sequence

from torch import Tensor, nn

from baselines.scratch.encoder_decoder import DOCUMENT, HISTORY, UTTERANCE, EncoderDecoder, channel
from baselines.scratch.layers import Attention, FeedForward
from baselines.scratch.settings import TripleChannelSettings
from harness.engine.packing import Packed, Packing
from harness.engine.vocabulary import Vocabulary

CHANNELS = {"d": DOCUMENT, "h": HISTORY, "u": UTTERANCE}


class TripleChannelBlock(nn.Module):
    def __init__(self, settings: TripleChannelSettings):
        super().__init__()
        self.self_reference = Attention(settings)
        self.global_reference = Attention(settings)
        self.feed_forward = FeedForward(settings)

    def forward(self, states: Tensor, by_channel: Packing, by_example: Packing) -> Tensor:
        states = self.self_reference(states, by_channel)  # equation 4
        states = self.global_reference(states, by_example)  # equation 6
        return self.feed_forward(states)  # equation 8


class TripleChannel(EncoderDecoder):
    def __init__(self, settings: TripleChannelSettings, vocabulary: Vocabulary):
        memories = 1 if settings.order == "parallel" else len(settings.order)
        super().__init__(settings, vocabulary, memories, settings.speakers)
        self.order = settings.order
        self.encoder = nn.ModuleList(
            TripleChannelBlock(settings) for _ in range(settings.encoder_depth)
        )

    def encode(self, channels: Packed) -> Sequence[Packed]:
        states, by_channel = channels.values, channels.packing
        # Equation 5: the channels already lie side by side, so joining them moves nothing.
        by_example = Packing(by_channel.lengths.reshape(-1, len(CHANNELS)).sum(1), self.device)
        for block in self.encoder:
            states = block(states, by_channel, by_example)
        if self.order == "parallel":
            return [Packed(states, by_example)]
        encoded = Packed(states, by_channel)
        return [channel(encoded, CHANNELS[letter]) for letter in self.order]  # equation 10
