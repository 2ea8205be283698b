"""ITDD: an incremental encoder over the turns, and a decoder that drafts and then revises."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn

from baselines.scratch.cached_decoder import CachedDecoder
from baselines.scratch.layers import Embedding
from baselines.scratch.settings import ItddSettings
from baselines.scratch.stacks import Stack
from harness.engine.batches import Sequences, Targets
from harness.engine.decoding import decode
from harness.engine.inputs import NOTHING, Encoded, Segment, distinct_segments
from harness.engine.losses import Output
from harness.engine.network import Network
from harness.engine.packing import Integers, Packed
from harness.engine.vocabulary import END, Vocabulary


@dataclass(frozen=True)
class ItddBatch:
    """`cited` [turns + 1, examples] numbers the section of each turn, and then the response's."""

    turns: list[Sequences]
    sections: Sequences
    cited: Integers
    targets: Targets | None


class Itdd(Network[ItddBatch]):
    shares_documents = True

    def __init__(self, settings: ItddSettings, vocabulary: Vocabulary):
        super().__init__()
        self.settings = settings
        self.source_embedding = Embedding(settings, vocabulary)
        self.target_embedding = Embedding(settings, vocabulary)
        self.document_encoder = Stack(settings)
        self.utterance_encoder = Stack(settings)
        self.incremental_encoder = Stack(settings, memories=2)
        self.first_decoder = Stack(settings, memories=2, decoder=True)
        self.second_decoder = Stack(settings, memories=2, decoder=True)
        self.projection = nn.Linear(settings.width, len(vocabulary))

    @property
    def output(self) -> Output:
        return Output(self.projection.weight, self.projection.bias)

    def collate(self, items: Sequence[Encoded]) -> ItddBatch:
        count = self.settings.history_turns + 1
        dialogues = [[*[NOTHING] * count, *item.history, item.utterance][-count:] for item in items]
        turns = list(zip(*dialogues, strict=True))
        sections = [turn.section or NOTHING for step in turns for turn in step]
        sections += [item.document for item in items]
        # Turns mostly share their section, so each distinct one is encoded once.
        distinct, cited = distinct_segments(sections)
        return ItddBatch(
            [Sequences.of([[turn] for turn in step], self.device) for step in turns],
            Sequences.of([[section] for section in distinct], self.device),
            cited.reshape(-1, len(items)),
            Targets.of(items, self.device),
        )

    def encode(self, batch: ItddBatch) -> tuple[list[Packed], Packed]:
        """The first pass's memories, and the response's section."""
        sections = self.document_encoder(self.source_embedding(batch.sections))
        so_far: list[Packed] = []
        for turn, cited in zip(batch.turns, batch.cited[:-1], strict=True):
            memories = [sections.read_by(cited), *so_far]
            so_far = [self.incremental_encoder(self.source_embedding(turn), memories)]
        last = self.utterance_encoder(self.source_embedding(batch.turns[-1]))
        return [*so_far, last], sections.read_by(batch.cited[-1])

    @torch.no_grad()
    def write_draft(self, dialogue: Sequence[Packed], beams: int) -> Sequences:
        """The first pass's response, decoded without sight of the reference."""
        settings, examples = self.settings, len(dialogue[0].packing.lengths)
        drafts = decode(
            self._decoder(self.first_decoder, dialogue, beams),
            examples,
            self.device,
            beams=beams,
            limit=settings.output_tokens,
            length_penalty=settings.length_penalty,
        )
        return Sequences.of([[Segment(np.array([*d.tokens, END]))] for d in drafts], self.device)

    def loss_counts(self, items: Sequence[Encoded]) -> Mapping[str, int]:
        return dict.fromkeys(("draft", "response"), super().loss_counts(items)["nll"])

    def losses(self, batch: ItddBatch) -> Mapping[str, Tensor]:
        assert batch.targets
        (dialogue, section), inputs = self.encode(batch), batch.targets.inputs
        first = self.first_decoder(self.target_embedding(inputs), dialogue).values
        if self.settings.training_draft == "forced":
            draft = replace(inputs, tokens=self.output.likeliest(first))
        else:
            draft = self.write_draft(dialogue, beams=1)
        second = self.second_decoder(self.target_embedding(inputs), self._revising(section, draft))
        gold, smoothing = batch.targets.gold, self.settings.label_smoothing
        return {
            "draft": self.output.summed_nll(first, gold, smoothing),
            "response": self.output.summed_nll(second.values, gold, smoothing),
        }

    def token_nll(self, batch: ItddBatch) -> Tensor:
        """With a decoded draft: a teacher-forced one would show the second pass the reference."""
        assert batch.targets
        inputs = self.target_embedding(batch.targets.inputs)
        second = self.second_decoder(inputs, self._after_first_pass(batch))
        return self.output.token_nll(second.values, batch.targets.gold)

    def start_decoding(self, batch: ItddBatch, beams: int) -> CachedDecoder:
        return self._decoder(self.second_decoder, self._after_first_pass(batch), beams)

    def _after_first_pass(self, batch: ItddBatch) -> list[Packed]:
        dialogue, section = self.encode(batch)
        return self._revising(section, self.write_draft(dialogue, self.settings.beams))

    def _revising(self, section: Packed, draft: Sequences) -> list[Packed]:
        return [section, self.utterance_encoder(self.source_embedding(draft))]

    def _decoder(self, stack: Stack, memories: Sequence[Packed], beams: int) -> CachedDecoder:
        rows = len(memories[0].owners) * beams
        nobody = torch.zeros(rows, dtype=torch.int64, device=self.device)
        return CachedDecoder(self.target_embedding, stack, self.output, memories, nobody)
