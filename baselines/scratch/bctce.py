"""BCTCE, reconstructed: the document is read in the light of the history, a hop in each block."""

from collections.abc import Sequence

from torch import Tensor

from baselines.scratch.channels import DOCUMENT, HISTORY, UTTERANCE, ChannelLayout
from baselines.scratch.encoder_decoder import EncoderDecoder
from baselines.scratch.settings import TransformerSettings
from baselines.scratch.stacks import Stack
from harness.engine.packing import Packed
from harness.engine.vocabulary import Vocabulary


class Bctce(EncoderDecoder):
    shares_documents = True

    def __init__(self, settings: TransformerSettings, vocabulary: Vocabulary):
        super().__init__(settings, vocabulary, memories=2)
        self.utterance_encoder = Stack(settings)
        self.history_encoder = Stack(settings)
        self.context_encoder = Stack(settings, memories=1)

    def encode(self, states: Tensor, layout: ChannelLayout) -> Sequence[Packed]:
        history = self.history_encoder(layout.channel(states, HISTORY))
        document = layout.channel(states, DOCUMENT)
        context = self.context_encoder(document, [history], layout.documents)
        return [context, self.utterance_encoder(layout.channel(states, UTTERANCE))]
