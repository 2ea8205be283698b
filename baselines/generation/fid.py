"""Fusion-in-Decoder (Izacard and Grave, 2020), and G4, which adds a reader's spans to it."""

from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from baselines.generation.passage_inputs import Marked, PassageInputs
from baselines.generation.seq2seq import CachedDecoder, Memory, Seq2Seq, Targets
from baselines.generation.settings import FidSettings
from harness.engine.backbone import Shelf
from harness.engine.decoding import DecoderState
from harness.engine.subwords import Input
from harness.records import Context, Passage, Prediction


class FusionInDecoder(Seq2Seq):
    settings: FidSettings

    def __init__(self, shelf: Shelf, settings: FidSettings) -> None:
        super().__init__(shelf, settings)
        self.forms = PassageInputs(self.subwords, settings.input_tokens, settings.query_tokens)

    def passages(self, context: Context) -> list[Marked]:
        """Noise and dropout are for training alone."""
        if context.document:
            return [Marked(Passage(0, context.document.id, context.document.text, 0, ()))]
        settings, hits = self.settings, context.retrieved[: self.settings.passages]
        if not hits:
            return [Marked(Passage(0, "", "", 0, ()))]
        if not self.training:
            return list(map(self.forms.marked, hits))
        chance = self.chance(context.id)
        kept = [hit for hit in hits if chance.random() >= settings.passage_dropout] or hits[:1]
        noises = [settings.noise if chance.random() < settings.noise_rate else None for _ in kept]
        return [self.forms.marked(*pair, chance) for pair in zip(kept, noises, strict=True)]

    def inputs(self, context: Context) -> list[tuple[Input, bool]]:
        query, form = self.forms.query(context), self.settings.grounding
        return [self.forms.build(query, each, form) for each in self.passages(context)]

    def log_probs(self, contexts: Sequence[Context], targets: Targets) -> Tensor:
        return self.next_tokens(self._fused(list(map(self.inputs, contexts))), targets.inputs)

    def start_decoding(self, contexts: Sequence[Context]) -> tuple[DecoderState, list[Prediction]]:
        inputs = list(map(self.inputs, contexts))
        found = [Prediction("", ("cut-passage",) * any(cut for _, cut in own)) for own in inputs]
        return CachedDecoder(self, self._fused(inputs)), found

    def _fused(self, inputs: Sequence[Sequence[tuple[Input, bool]]]) -> Memory:
        """Each passage is encoded alone. The decoder sees them end to end, without padding."""
        states = iter(self.encode([each for own in inputs for each, _ in own]))
        return self.memory([torch.cat(list(islice(states, len(own)))) for own in inputs])
