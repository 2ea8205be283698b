"""What the one-pass transformers share. Each adds its channels and its encoder."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
import torch
from torch import Tensor

from baselines.scratch.cached_decoder import CachedDecoder
from baselines.scratch.layers import Embedding
from baselines.scratch.settings import TransformerSettings
from baselines.scratch.stacks import Block, Stack
from harness.engine.batches import Sequences, Targets
from harness.engine.inputs import Encoded, Segment
from harness.engine.losses import Output
from harness.engine.network import Network
from harness.engine.packing import Integers, Packed
from harness.engine.vocabulary import Vocabulary

DOCUMENT, HISTORY, UTTERANCE = range(3)


@dataclass(frozen=True)
class Batch:
    """In `sources`, each example's channels lie side by side."""

    sources: Sequences
    responders: Integers  # [examples]
    targets: Targets | None


class EncoderDecoder(Network[Batch]):
    """The output layer is tied to the embedding."""

    def __init__(
        self,
        settings: TransformerSettings,
        vocabulary: Vocabulary,
        memories: int,
        speakers: bool = False,
    ):
        super().__init__()
        self.embedding = Embedding(settings, vocabulary, speakers)
        self.decoder = Stack(settings, memories, decoder=True)
        self._start_from(vocabulary.log_prior())

    @torch.no_grad()
    def _start_from(self, log_prior: Tensor) -> None:
        """Make the first predictions follow the prior.

        A tied output has no bias, and left to learn how common words are, a post-norm decoder
        first drowns its input in a constant. A layer norm's output sums to its bias, so that and
        the embeddings' means can carry the prior instead.
        """
        table, gain = self.embedding.tokens.weight, 0.5
        norm = cast(Block, self.decoder.blocks[-1]).feed_forward.residual.norm
        norm.weight.fill_(gain)
        norm.bias.fill_(gain)
        table += (log_prior - log_prior.mean())[:, None] / norm.bias.sum() - table.mean(1, True)

    def channels(self, item: Encoded) -> Sequence[Sequence[Segment]]:
        """The example's input sequences. Positions count from 0 in each."""
        return [[item.document], item.history, [item.utterance]]

    @abstractmethod
    def encode(self, channels: Packed) -> Sequence[Packed]:
        """From the embedded channels, the memories that the decoder reads in turn."""

    @property
    def output(self) -> Output:
        return Output(self.embedding.tokens.weight)

    def collate(self, items: Sequence[Encoded]) -> Batch:
        sources = Sequences.of(
            [each for item in items for each in self.channels(item)], self.device
        )
        responders = np.array([item.responder for item in items])
        return Batch(sources, responders, Targets.of(items, self.device))

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Under teacher forcing: the decoder's last states [rows, width], and the gold tokens."""
        assert batch.targets
        memories = self.encode(self.embedding(batch.sources))
        return self.decoder(
            self.embedding(batch.targets.inputs), memories
        ).values, batch.targets.gold

    def losses(self, batch: Batch) -> Mapping[str, Tensor]:
        return {"nll": self.output.summed_nll(*self(batch))}

    def token_nll(self, batch: Batch) -> Tensor:
        return self.output.token_nll(*self(batch))

    def start_decoding(self, batch: Batch, beams: int) -> CachedDecoder:
        memories = self.encode(self.embedding(batch.sources))
        speakers = batch.sources.packing.tensor(np.repeat(batch.responders, beams))
        return CachedDecoder(self.embedding, self.decoder, self.output, memories, speakers)


def channel(channels: Packed, which: int) -> Packed:
    """Every example's DOCUMENT, HISTORY or UTTERANCE."""
    return channels.select(np.arange(which, len(channels.packing.lengths), 3))
