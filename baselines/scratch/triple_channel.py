"""The triple-channel transformer. Equation numbers are those of its paper's section 3."""

from collections.abc import Sequence

from torch import Tensor, nn

from baselines.scratch.channels import DOCUMENT, HISTORY, UTTERANCE, ChannelLayout
from baselines.scratch.encoder_decoder import EncoderDecoder
from baselines.scratch.layers import FeedForward, SelfAttention
from baselines.scratch.settings import TripleChannelSettings
from harness.engine.packing import Integers, Packed
from harness.engine.vocabulary import Vocabulary

CHANNELS = {"d": DOCUMENT, "h": HISTORY, "u": UTTERANCE}


class TripleChannelBlock(nn.Module):
    def __init__(self, settings: TripleChannelSettings):
        super().__init__()
        self.self_reference = SelfAttention(settings)
        self.global_reference = SelfAttention(settings)
        self.feed_forward = FeedForward(settings)

    def forward(self, states: Tensor, layout: ChannelLayout, copies: Integers | None) -> Tensor:
        states = self.self_reference(states, layout.by_channel, copies=copies)  # equation 4
        # Equation 5: the channels already lie side by side, so joining them moves nothing.
        states = self.global_reference(states, layout.by_example)  # equation 6
        return self.feed_forward(states)  # equation 8


class TripleChannel(EncoderDecoder):
    shares_documents = True

    def __init__(self, settings: TripleChannelSettings, vocabulary: Vocabulary):
        memories = 1 if settings.order == "parallel" else len(settings.order)
        super().__init__(settings, vocabulary, memories, settings.speakers)
        self.order = settings.order
        self.encoder = nn.ModuleList(
            TripleChannelBlock(settings) for _ in range(settings.encoder_depth)
        )

    def encode(self, states: Tensor, layout: ChannelLayout) -> Sequence[Packed]:
        for number, block in enumerate(self.encoder):
            states = block(states, layout, None if number else layout.copies)
        if self.order == "parallel":
            return [Packed(states, layout.by_example)]
        return [layout.channel(states, CHANNELS[letter]) for letter in self.order]  # equation 10
