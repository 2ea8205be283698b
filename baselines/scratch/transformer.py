"""The plain transformer: one encoder over document, history and last utterance as one sequence."""

from collections.abc import Sequence

from torch import Tensor

from baselines.scratch.channels import ChannelLayout
from baselines.scratch.encoder_decoder import EncoderDecoder
from baselines.scratch.settings import TransformerSettings
from baselines.scratch.stacks import Stack
from harness.engine.inputs import Encoded, Segment
from harness.engine.packing import Packed
from harness.engine.vocabulary import Vocabulary


class Transformer(EncoderDecoder):
    def __init__(self, settings: TransformerSettings, vocabulary: Vocabulary):
        super().__init__(settings, vocabulary, memories=1)
        self.encoder = Stack(settings)

    def channels(self, item: Encoded) -> Sequence[Sequence[Segment]]:
        return [item.sources]

    def encode(self, states: Tensor, layout: ChannelLayout) -> Sequence[Packed]:
        return [self.encoder(Packed(states, layout.by_channel))]
