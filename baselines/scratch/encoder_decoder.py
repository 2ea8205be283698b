"""What the attention-only models share. Each adds its channels and its encoder."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from torch import Tensor, nn

from baselines.scratch.decoder import CachedDecoder, DecoderBlock
from baselines.scratch.layers import Embedding
from baselines.scratch.settings import TransformerSettings
from harness.engine.inputs import Encoded, Segment, Targets
from harness.engine.losses import summed_nll, token_nll
from harness.engine.network import Network
from harness.engine.packing import Integers, Packed, Packing
from harness.engine.vocabulary import Vocabulary


@dataclass(frozen=True)
class Batch:
    """An example's channels lie side by side, so one tensor serves both of the packings."""

    tokens: Tensor  # [tokens]
    speakers: Tensor  # [tokens]
    by_channel: Packing
    by_example: Packing
    responders: Integers  # [examples]
    targets: Targets | None


class EncoderDecoder(Network[Batch]):
    def __init__(
        self,
        settings: TransformerSettings,
        vocabulary: Vocabulary,
        *,
        memories: int,
        speakers: bool,
    ):
        super().__init__()
        self.embedding = Embedding(settings, vocabulary, speakers)
        self.decoder = nn.ModuleList(
            DecoderBlock(settings, memories) for _ in range(settings.layers)
        )

    @abstractmethod
    def channels(self, item: Encoded) -> Sequence[Sequence[Segment]]:
        """The example's input sequences. Positions count from 0 in each."""

    @abstractmethod
    def encode(self, states: Tensor, batch: Batch) -> Sequence[Packed]:
        """From the embedded inputs [tokens, width], the memories that the decoder reads in turn."""

    def collate(self, items: Sequence[Encoded]) -> Batch:
        channels = [channel for item in items for channel in self.channels(item)]
        segments = [segment for channel in channels for segment in channel]
        lengths = np.array([sum(len(part.tokens) for part in channel) for channel in channels])
        by_channel = Packing(lengths, self.device)
        speakers = np.repeat([s.speaker for s in segments], [len(s.tokens) for s in segments])
        return Batch(
            tokens=by_channel.per_token(np.concatenate([segment.tokens for segment in segments])),
            speakers=by_channel.per_token(speakers),
            by_channel=by_channel,
            by_example=Packing(lengths.reshape(len(items), -1).sum(1), self.device),
            responders=np.array([item.responder for item in items]),
            targets=Targets.of(items, self.device) if items[0].target else None,
        )

    def forward(self, batch: Batch) -> Tensor:
        """[target tokens, width]: the decoder's last states under teacher forcing."""
        assert batch.targets
        memories, inputs = self._memories(batch), batch.targets.inputs
        speakers = inputs.packing.per_token(np.repeat(batch.responders, inputs.packing.lengths))
        states = self._embed(inputs.values, speakers, inputs.packing)
        for block in self.decoder:
            states = block(states, inputs.packing, memories)
        return states[: inputs.packing.total]

    def losses(self, batch: Batch) -> Mapping[str, Tensor]:
        assert batch.targets
        return {"nll": summed_nll(self(batch), self.embedding.tokens.weight, batch.targets.gold)}

    def token_nll(self, batch: Batch) -> Tensor:
        assert batch.targets
        return token_nll(self(batch), self.embedding.tokens.weight, batch.targets.gold)

    def start_decoding(self, batch: Batch, beams: int) -> CachedDecoder:
        speakers = batch.by_example.tensor(np.repeat(batch.responders, beams))
        return CachedDecoder(self.embedding, self.decoder, self._memories(batch), speakers)

    def _memories(self, batch: Batch) -> Sequence[Packed]:
        return self.encode(self._embed(batch.tokens, batch.speakers, batch.by_channel), batch)

    def _embed(self, tokens: Tensor, speakers: Tensor, packing: Packing) -> Tensor:
        return self.embedding(tokens, speakers, packing.positions, packing.longest)
