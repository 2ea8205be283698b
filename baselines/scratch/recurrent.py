"""What the recurrent models share: an embedding, an LSTM encoder and an attending LSTM decoder."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from baselines.scratch.recurrent_layers import Lstm, LstmMemory, LuongAttention, State
from baselines.scratch.settings import RecurrentSettings
from harness.engine.batches import Sequences, Targets
from harness.engine.devices import autocast
from harness.engine.inputs import Encoded, Segment
from harness.engine.losses import Output
from harness.engine.network import Network
from harness.engine.packing import Packed
from harness.engine.vocabulary import UNKNOWN, Vocabulary


@dataclass(frozen=True)
class RecurrentBatch:
    items: Sequence[Encoded]
    targets: Targets | None


@dataclass(frozen=True)
class EncoderOutput:
    """What the encoder hands to the decoder.

    `summary` [examples, width] joins the decoder's input at every step. `words` [examples, length]
    has the id of each place in the memories, end to end, for a model that copies.
    """

    start: State
    memories: list[LstmMemory]
    summary: Tensor | None = None
    words: Tensor | None = None


class Attended(NamedTuple):
    """`features` is [examples, queries, width]; each of `weights`, [examples, queries, length]."""

    features: Tensor
    weights: Sequence[Tensor]


class Recurrent(Network[RecurrentBatch]):
    """Only the output layer uses mixed precision: an LSTM's rounding errors grow with each step."""

    def __init__(
        self,
        settings: RecurrentSettings,
        vocabulary: Vocabulary,
        memories: int,
        summary: bool = False,
    ):
        super().__init__()
        width, words = settings.width, settings.embedding_width
        self.embedding = nn.Embedding(len(vocabulary), words)
        self.dropout = nn.Dropout(settings.dropout)
        self.encoder = Lstm(settings, words, bidirectional=True)
        self.decoder = Lstm(settings, words + width if summary else words)
        self.attentions = nn.ModuleList(LuongAttention(width) for _ in range(memories))
        self.combine = nn.Linear((1 + memories) * width, width)
        self.projection = nn.Linear(width, len(vocabulary))
        # The bias starts at the words' frequencies, or the tanh before it saturates to learn them.
        with torch.no_grad():
            self.projection.bias.copy_(vocabulary.log_prior())

    @abstractmethod
    def read(self, items: Sequence[Encoded]) -> EncoderOutput: ...

    def next_word(self, attended: Attended, reading: EncoderOutput) -> Tensor:
        """[examples, beams, words]: logits."""
        return self.output.logits(attended.features)

    @property
    def output(self) -> Output:
        return Output(self.projection.weight, self.projection.bias)

    def collate(self, items: Sequence[Encoded]) -> RecurrentBatch:
        return RecurrentBatch(items, Targets.of(items, self.device))

    def encode(self, sequences: Sequence[Sequence[Segment]]) -> tuple[Packed, State]:
        inputs = Sequences.of(sequences, self.device)
        return self.encoder(Packed(self.dropout(self.embedding(inputs.tokens)), inputs.packing))

    def attend(self, states: Tensor, memories: Sequence[LstmMemory]) -> Attended:
        """`states` is [examples, queries, width]."""
        pairs = zip(self.attentions, memories, strict=True)
        mixed, weights = zip(*(attend(states, memory) for attend, memory in pairs), strict=True)
        return Attended(self.dropout(self.combine(torch.cat([states, *mixed], -1)).tanh()), weights)

    def forward(self, batch: RecurrentBatch) -> tuple[Attended, EncoderOutput]:
        """Teacher forcing. The queries are the target's places, padded."""
        assert batch.targets
        packing = batch.targets.inputs.packing
        with self.full_precision():
            reading = self.read(batch.items)
            inputs = self.dropout(self.embedding(batch.targets.inputs.tokens))
            if reading.summary is not None:
                owners = packing.per_token(np.repeat(np.arange(len(batch.items)), packing.lengths))
                inputs = torch.cat([inputs, reading.summary.index_select(0, owners)], -1)
            states, _ = self.decoder(Packed(inputs, packing), reading.start)
            return self.attend(LstmMemory.of(states).values, reading.memories), reading

    def start_decoding(self, batch: RecurrentBatch, beams: int) -> "_Decoding":
        with self.full_precision():
            return _Decoding(self, self.read(batch.items), beams)

    def full_precision(self) -> torch.autocast:
        return autocast(self.device, "float32")


class _Decoding:
    """The engine's `DecoderState`. Beams share their example's reading."""

    def __init__(self, network: Recurrent, reading: EncoderOutput, beams: int):
        self.network, self.reading, self.beams = network, reading, beams
        hidden, cell = (each.repeat_interleave(beams, 1) for each in reading.start)
        self.state = hidden, cell

    def step(self, tokens: Tensor) -> Tensor:
        network, reading = self.network, self.reading
        with network.full_precision():
            copied = tokens >= network.embedding.num_embeddings
            inputs = network.embedding(tokens.masked_fill(copied, UNKNOWN))
            if reading.summary is not None:
                inputs = torch.cat([inputs, reading.summary.repeat_interleave(self.beams, 0)], -1)
            states, self.state = network.decoder.step(inputs, self.state)
            attended = network.attend(states.unflatten(0, (-1, self.beams)), reading.memories)
        return network.next_word(attended, reading).flatten(0, 1)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self.state = self.state[0].index_select(1, rows), self.state[1].index_select(1, rows)
        if examples is not None:
            old = self.reading
            summary, words = (x if x is None else x[examples] for x in (old.summary, old.words))
            memories = [memory.select(examples) for memory in old.memories]
            self.reading = EncoderOutput(old.start, memories, summary, words)
