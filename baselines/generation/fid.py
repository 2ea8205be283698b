"""Fusion-in-Decoder (Izacard and Grave, 2020), and G4, which adds a reader's spans to it."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from baselines.generation.passage_inputs import Marked, PassageInputs
from baselines.generation.runner import SubwordTargets
from baselines.generation.seq2seq import Exchange, Seq2Seq, fused
from baselines.generation.settings import FidSettings
from harness.engine.backbone import BackboneLoader
from harness.engine.decoding import DecoderState
from harness.engine.subwords import Input
from harness.records import Context, Passage, Prediction


class FusionInDecoder(Seq2Seq):
    settings: FidSettings

    def __init__(self, loader: BackboneLoader, settings: FidSettings) -> None:
        super().__init__(loader, settings)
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
        rng = self.rng(context.id)
        kept = [hit for hit in hits if rng.random() >= settings.passage_dropout] or hits[:1]
        noises = [settings.noise if rng.random() < settings.noise_rate else None for _ in kept]
        return [self.forms.marked(*pair, rng) for pair in zip(kept, noises, strict=True)]

    def inputs(self, context: Context) -> list[tuple[Input, bool]]:
        query, form = self.forms.query(context), self.settings.grounding
        return [self.forms.build(query, each, form) for each in self.passages(context)]

    def losses(self, batch: Sequence[Exchange]) -> Mapping[str, Tensor]:
        memories = self._fused([self.inputs(item.context) for item in batch])
        smoothing = self.settings.label_smoothing
        return {"response": self.runner.summed_nll(memories, self.targets(batch), smoothing)}

    def example_bytes(self) -> int:
        return self.passages_bytes(self.settings.passages)

    def gold_log_probs(self, contexts: Sequence[Context], targets: SubwordTargets) -> Tensor:
        return self.runner.gold_log_probs(self._fused(list(map(self.inputs, contexts))), targets)

    def start_decoding(self, contexts: Sequence[Context]) -> tuple[DecoderState, list[Prediction]]:
        inputs = list(map(self.inputs, contexts))
        cuts = [any(cut for _, cut in own) for own in inputs]
        found = [Prediction("", ("cut-passage",) if cut else ()) for cut in cuts]
        return self.runner.start_decoding(self._fused(inputs), self.settings.beams), found

    def _fused(self, inputs: Sequence[Sequence[tuple[Input, bool]]]) -> list[Tensor]:
        return fused(self.encode([[each for each, _ in own] for own in inputs]))
