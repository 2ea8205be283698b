"""What the one-pass transformers share. Each adds its channels and its encoder."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from torch import Tensor
from torch.nn.functional import cross_entropy

from baselines.scratch.cached_decoder import CachedDecoder
from baselines.scratch.channels import Budgets, ChannelBatch, ChannelLayout
from baselines.scratch.compiled_step import CompiledStep
from baselines.scratch.layers import Embedding
from baselines.scratch.settings import TransformerSettings
from baselines.scratch.stacks import Stack
from harness.engine.batches import Sequences, Targets
from harness.engine.inputs import Encoded, Segment, distinct_segments
from harness.engine.losses import Output
from harness.engine.network import Network
from harness.engine.packing import Integers, Packed
from harness.engine.trainable import Part
from harness.engine.vocabulary import PAD, Vocabulary
from harness.process_group import current_processes


class EncoderDecoder(Network[ChannelBatch]):
    """The output layer is tied to the embedding."""

    def __init__(
        self,
        settings: TransformerSettings,
        vocabulary: Vocabulary,
        memories: int,
        speakers: bool = False,
    ):
        super().__init__()
        self.settings = settings
        self.compiled: CompiledStep | None = None
        self.embedding = Embedding(settings, vocabulary, speakers)
        self.decoder = Stack(settings, memories, decoder=True)
        self.embedding.start_from(vocabulary.log_prior(), self.decoder.last_norm)

    def channels(self, item: Encoded) -> Sequence[Sequence[Segment]]:
        """The example's input sequences. Positions count from 0 in each."""
        return [[item.document], item.history, [item.utterance]]

    @abstractmethod
    def encode(self, states: Tensor, layout: ChannelLayout) -> Sequence[Packed]:
        """From the embedded channels, the memories that the decoder reads in turn."""

    @property
    def output(self) -> Output:
        return Output(self.embedding.tokens.weight)

    def collate(self, items: Sequence[Encoded], budgets: Budgets | None = None) -> ChannelBatch:
        channels = [each for item in items for each in self.channels(item)]
        of_sources, of_targets = budgets[:2] if budgets else (None, None)
        sources = Sequences.of(channels, self.device, of_sources)
        documents = None
        # Under dropout no two copies of a document are equal, and a compiled step has one shape.
        if self.shares_documents and not (budgets or (self.training and self.settings.dropout)):
            _, documents = distinct_segments([item.document for item in items])
        layout = ChannelLayout(sources.packing, len(channels) // len(items), budgets, documents)
        responders = np.array([item.responder for item in items])
        return ChannelBatch(sources, layout, responders, Targets.of(items, self.device, of_targets))

    def forward(self, batch: ChannelBatch) -> tuple[Tensor, Tensor]:
        """Under teacher forcing: the decoder's last states [rows, width], and the gold tokens."""
        assert batch.targets is not None
        memories = self._memories(batch)
        states = self.decoder(self.embedding(batch.targets.inputs), memories).values
        return states, batch.targets.gold

    def losses(self, batch: ChannelBatch) -> Mapping[str, Tensor]:
        return {"nll": self.output.summed_nll(*self(batch))}

    def token_nll(self, batch: ChannelBatch) -> Tensor:
        return self.output.token_nll(*self(batch))

    def start_decoding(self, batch: ChannelBatch, beams: int) -> CachedDecoder:
        memories = self._memories(batch)
        speakers = batch.sources.packing.tensor(np.repeat(batch.responders, beams))
        return CachedDecoder(self.embedding, self.decoder, self.output, memories, speakers)

    def before_training(self, train: Sequence[Encoded]) -> None:
        if self.settings.compile and current_processes().size == 1:
            lengths = self._lengths(train)
            self.embedding.positions_up_to(int(lengths.sum(1).max()))
            self.compiled = CompiledStep(self._budgeted_nll, lengths, self.settings, self.device)

    def loss_parts(self, items: Sequence[Encoded], size: int) -> list[Part]:
        # A graph overwrites its last gradient, so it cannot add up micro-batches.
        step = self.compiled if self.training and size >= len(items) else None
        if step and (budgets := step.budgets_for(self._lengths(items))):
            return [partial(step, self.collate(items, budgets))]
        return super().loss_parts(items, size)

    def _memories(self, batch: ChannelBatch) -> Sequence[Packed]:
        return self.encode(self.embedding(batch.sources).values, batch.layout)

    def _budgeted_nll(self, batch: ChannelBatch) -> Tensor:
        states, gold = self(batch)
        return cross_entropy(self.output.logits(states), gold, ignore_index=PAD, reduction="sum")

    def _lengths(self, items: Sequence[Encoded]) -> Integers:
        parts = ([*self.channels(item), [item.target]] for item in items if item.target)
        return np.array([[sum(len(s.tokens) for s in each) for each in own] for own in parts])
