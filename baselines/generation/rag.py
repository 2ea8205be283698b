"""RAG-Token (Lewis et al., 2020): each token's probability is a mixture over the passages."""

from collections.abc import Mapping, Sequence

import numpy as np
from torch import Tensor

from baselines.generation.joint import JointModel
from baselines.generation.mixture import MixtureDecoder, PassageMemories, alone, mixture
from baselines.generation.runner import SubwordTargets
from baselines.generation.seq2seq import Exchange
from baselines.generation.settings import RagSettings
from baselines.retrieval.bm25 import collection_of
from baselines.retrieval.queries import history, last_turn
from harness.engine.backbone import BackboneLoader
from harness.engine.decoding import DecoderState
from harness.engine.subwords import Input
from harness.engine.transfers import to_device
from harness.records import Context, Hit, Prediction
from harness.settings import Settings


class Rag(JointModel):
    settings: RagSettings

    def __init__(self, loader: BackboneLoader, settings: RagSettings, retriever: Settings) -> None:
        super().__init__(loader, settings, retriever, towers_apart=True)
        self.towers.passage_encoder.requires_grad_(False)
        self._separator = self.subwords.ids(" //")

    def inputs(self, context: Context, hits: Sequence[Hit]) -> list[Input]:
        subwords, settings = self.subwords, self.settings
        text = f"{last_turn(context)} {history(context, ' ')}".rstrip()
        head = subwords.ids(text, settings.query_tokens) + self._separator
        room = settings.input_tokens - subwords.single_overhead
        return [subwords.single((head + subwords.tokens(h.passage.text).ids)[:room]) for h in hits]

    def read(
        self, contexts: Sequence[Context], passages: int
    ) -> tuple[PassageMemories, Tensor, list[tuple[Hit, ...]]]:
        """A memory for each passage, their log-weights [contexts, passages], and the rankings."""
        queries, rankings = self.search(contexts, passages)
        top = [hits[:passages] for hits in rankings]
        ids = to_device(np.array([[hit.passage.id for hit in hits] for hits in top]), self.device)
        scores = (self.towers.vectors(collection_of(contexts))[ids] * queries[:, None]).sum(-1)
        return self.encode(list(map(self.inputs, contexts, top))), scores.log_softmax(-1), rankings

    def gold_log_probs(self, contexts: Sequence[Context], targets: SubwordTargets) -> Tensor:
        passages, weights, _ = self.read(contexts, self.settings.passages)
        return mixture(self.runner.gold_log_probs(*alone(passages, targets)), weights, targets)

    def losses(self, batch: Sequence[Exchange]) -> Mapping[str, Tensor]:
        settings, targets = self.settings, self.targets(batch)
        passages, weights, _ = self.read([item.context for item in batch], settings.train_passages)
        log_probs = mixture(self.runner.log_probs(*alone(passages, targets)), weights, targets)
        return {"response": targets.summed_nll(log_probs, settings.label_smoothing)}

    def example_bytes(self) -> int:
        """Each passage also has a decoder of its own, and all its logits, in several copies."""
        settings, passages = self.settings, self.settings.train_passages
        logits = passages * settings.target_tokens * self.backbone.model.config.vocab_size * 24
        return 2 * self.passages_bytes(passages) + logits + self.towers.training_bytes(0)

    def start_decoding(self, contexts: Sequence[Context]) -> tuple[DecoderState, list[Prediction]]:
        passages, weights, rankings = self.read(contexts, self.settings.passages)
        decoder = MixtureDecoder(self.runner, passages, weights, self.settings.beams)
        return decoder, [Prediction("", (), each) for each in rankings]
