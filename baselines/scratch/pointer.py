"""A transformer that either writes a word, or copies one from the document or the dialogue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from baselines.scratch.cached_decoder import CachedDecoder
from baselines.scratch.copying import (
    GRAIN,
    LONGEST_MATCH,
    Copyable,
    PointerSentinel,
    quoted_lengths,
)
from baselines.scratch.layers import Embedding
from baselines.scratch.settings import PointerSettings
from baselines.scratch.stacks import Stack
from harness.engine.batches import Sequences, Targets
from harness.engine.inputs import Encoded, distinct_segments
from harness.engine.losses import Mixture, Output
from harness.engine.network import Network
from harness.engine.packing import Integers, Packed, Packing, runs
from harness.engine.vocabulary import PAD, START, UNKNOWN, Vocabulary


@dataclass(frozen=True)
class PointerBatch:
    """Each of the `documents` serves as many consecutive examples as its `readers` says.

    `words` [examples, places] is what can be copied: the document, then the dialogue, each padded.
    Ids past the vocabulary are an example's unknown words, of which none has over `extra_words`.
    """

    documents: Sequences
    readers: Integers
    dialogues: Sequences
    quoted: Tensor
    words: Tensor
    extra_words: int
    responders: Integers
    targets: Targets | None


class Pointer(Network[PointerBatch]):
    """The document is encoded without the dialogue, so examples that share it share that work."""

    shares_documents = True

    def __init__(self, settings: PointerSettings, vocabulary: Vocabulary):
        super().__init__()
        self.size = len(vocabulary)
        self.embedding = Embedding(settings, vocabulary, speakers=True)
        self.quotations = nn.Embedding(1 + LONGEST_MATCH, settings.width)
        self.document_encoder = Stack(settings)
        self.dialogue_encoder = Stack(settings)
        self.decoder = Stack(settings, memories=2, decoder=True)
        self.pointer = PointerSentinel(settings.width)
        self.embedding.start_from(vocabulary.log_prior(), self.decoder.last_norm)
        nn.init.normal_(self.quotations.weight, std=0.3)

    @property
    def output(self) -> Output:
        return Output(self.embedding.tokens.weight)

    def collate(self, items: Sequence[Encoded]) -> PointerBatch:
        firsts, readers = runs(distinct_segments([item.document for item in items])[1])
        documents = [items[first].document for first in firsts]
        # The newest turn goes first, so that it always starts at the same position.
        turns = [[item.utterance, *reversed(item.history)] for item in items]
        dialogues = Sequences.of(turns, self.device)
        quoted = quoted_lengths(
            np.concatenate([turn.tokens for each in turns for turn in each]),
            dialogues.packing,
            np.arange(len(documents)).repeat(readers),
            [each.tokens for each in documents],
        )
        copyable = (
            [item.copy_ids([item.document], self.size) for item in items],
            [item.copy_ids(own, self.size) for item, own in zip(items, turns, strict=True)],
        )
        words = np.hstack([_padded(each, self.device) for each in copyable])
        return PointerBatch(
            Sequences.of([[each] for each in documents], self.device),
            readers,
            dialogues,
            dialogues.packing.per_token(quoted),
            dialogues.packing.tensor(np.where(words == START, PAD, words)),
            max(0, int(words.max()) + 1 - self.size),
            np.array([item.responder for item in items]),
            Targets.of(items, self.device),
        )

    def encode(self, batch: PointerBatch) -> list[Packed]:
        documents = self.document_encoder(self.embedding(batch.documents))
        said = self.embedding(batch.dialogues).values + self.quotations(batch.quoted)
        return [
            Packed(documents.values, documents.packing, batch.readers),
            self.dialogue_encoder(Packed(said, batch.dialogues.packing)),
        ]

    def forward(self, batch: PointerBatch) -> tuple[Tensor, Tensor, Mixture]:
        """Under teacher forcing. All unknown words count as one, as for the other models."""
        assert batch.targets
        memories, inputs, gold = self.encode(batch), batch.targets.inputs, batch.targets.gold
        states = self.decoder(self.embedding(inputs), memories).values[: len(gold)]
        examples = np.arange(len(batch.words)).repeat(inputs.packing.lengths)
        words = self.known(batch.words).int()[inputs.packing.tensor(examples)]
        # A match never reaches into the example before, since no input has the start token.
        recent = pad(inputs.tokens[: len(gold)], (LONGEST_MATCH - 1, 0)).unfold(0, LONGEST_MATCH, 1)
        copyable = [Copyable.of(each, examples, GRAIN) for each in memories]
        shares = self.pointer(states, copyable, words, recent.int())
        copied = shares.copying.where(words == gold.int()[:, None], 0).sum(1)
        return states, gold, Mixture(shares.writing, copied)

    def losses(self, batch: PointerBatch) -> Mapping[str, Tensor]:
        states, gold, mixture = self(batch)
        return {"nll": self.output.summed_nll(states, gold, mixture=mixture)}

    def token_nll(self, batch: PointerBatch) -> Tensor:
        return self.output.token_nll(*self(batch))

    def start_decoding(self, batch: PointerBatch, beams: int) -> "_Decoding":
        return _Decoding(self, batch, beams)

    def known(self, ids: Tensor) -> Tensor:
        return ids.masked_fill(ids >= self.size, UNKNOWN)


def _padded(sequences: Sequence[Integers], device: torch.device) -> Integers:
    """On the grid that the pointer lays these inputs' states on."""
    places, real = Packing(np.array([len(each) for each in sequences]), device).grid(grain=GRAIN)
    return np.where(real, np.concatenate(sequences)[places], PAD)


class _Decoding:
    """The engine's `DecoderState`."""

    def __init__(self, network: Pointer, batch: PointerBatch, beams: int):
        self.network, self.beams, self.extra_words = network, beams, batch.extra_words
        memories, examples = network.encode(batch), np.arange(len(batch.words)).repeat(beams)
        on_device = batch.dialogues.packing.tensor
        speakers = on_device(batch.responders[examples])
        self.decoder = CachedDecoder(
            network.embedding, network.decoder, network.output, memories, speakers
        )
        self.copyable = [Copyable.of(each, examples, 1) for each in memories]
        self.words = batch.words[on_device(examples)]
        self.known_words = network.known(self.words)
        self.recent = self.words.new_full((len(examples), LONGEST_MATCH), PAD)

    def step(self, tokens: Tensor) -> Tensor:
        network, tokens = self.network, self.network.known(tokens)
        self.recent = torch.cat([self.recent[:, 1:], tokens[:, None]], 1)
        states = self.decoder.advance(tokens)
        shares = network.pointer(states, self.copyable, self.known_words, self.recent)
        written = network.output.logits(states).softmax(-1, dtype=shares.writing.dtype)
        written = pad(written.mul_(shares.writing[:, None]), (0, self.extra_words))
        return written.scatter_add_(1, self.words, shares.copying).log_()

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self.decoder.select(rows, examples)
        self.recent = self.recent[rows]
        if examples is not None:
            self.words, self.known_words = self.words[rows], self.known_words[rows]
            self.copyable = [
                Copyable(states, slots.keep(examples, self.beams))
                for states, slots in self.copyable
            ]
