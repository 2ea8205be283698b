"""The plain transformer: one encoder over document, history and last utterance as one sequence."""

from collections.abc import Sequence

from torch import Tensor, nn

from baselines.scratch.encoder_decoder import Batch, EncoderDecoder
from baselines.scratch.layers import Attention, FeedForward
from baselines.scratch.settings import TransformerSettings
from harness.engine.inputs import Encoded, Segment
from harness.engine.packing import Packed
from harness.engine.vocabulary import Vocabulary


class EncoderBlock(nn.Module):
    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.attention = Attention(settings)
        self.feed_forward = FeedForward(settings)

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        return self.feed_forward(self.attention(states, batch.by_example))


class Transformer(EncoderDecoder):
    def __init__(self, settings: TransformerSettings, vocabulary: Vocabulary):
        super().__init__(settings, vocabulary, memories=1, speakers=False)
        depth = settings.encoder_layers or settings.layers
        self.encoder = nn.ModuleList(EncoderBlock(settings) for _ in range(depth))

    def channels(self, item: Encoded) -> Sequence[Sequence[Segment]]:
        return [[item.document, *item.history, item.utterance]]

    def encode(self, states: Tensor, batch: Batch) -> Sequence[Packed]:
        for block in self.encoder:
            states = block(states, batch)
        return [Packed(states, batch.by_example)]
