"""EMDR2 (Singh et al., 2021): FiD and its retriever learn together, without passage labels."""

from collections.abc import Mapping, Sequence

from torch import Tensor

from baselines.generation.joint import JointModel
from baselines.generation.mixture import alone, mixture
from baselines.generation.passage_inputs import Marked, PassageInputs
from baselines.generation.runner import SubwordTargets
from baselines.generation.seq2seq import Exchange, fused
from baselines.generation.settings import Emdr2Settings
from baselines.retrieval.towers import Towers
from harness.engine.backbone import BackboneLoader
from harness.engine.decoding import DecoderState
from harness.engine.devices import without_gradient
from harness.engine.trainable import Hook
from harness.records import Collection, Context, Hit, Prediction
from harness.settings import Settings

Rankings = Sequence[Sequence[Hit]]


class Emdr2(JointModel):
    settings: Emdr2Settings

    def __init__(
        self, loader: BackboneLoader, settings: Emdr2Settings, retriever: Settings
    ) -> None:
        super().__init__(loader, settings, retriever, towers_apart=False)
        self.forms = PassageInputs(self.subwords, settings.input_tokens, settings.query_tokens)

    def gold_log_probs(self, contexts: Sequence[Context], targets: SubwordTargets) -> Tensor:
        _, rankings = self.search(contexts, self.settings.passages)
        return self.runner.gold_log_probs(fused(self._states(contexts, rankings)), targets)

    def losses(self, batch: Sequence[Exchange]) -> Mapping[str, Tensor]:
        targets, contexts = self.targets(batch), [item.context for item in batch]
        queries, rankings = self.search(contexts, self.settings.passages)
        states = self._states(contexts, rankings)
        response = self.runner.summed_nll(fused(states), targets, self.settings.label_smoothing)
        weights = self._log_weights(queries, rankings)
        with without_gradient(self.backbone):
            likelihoods = self.runner.gold_log_probs(*alone(states, targets))
        return {"response": response, "retriever": -mixture(likelihoods, weights, targets).sum()}

    def start_decoding(self, contexts: Sequence[Context]) -> tuple[DecoderState, list[Prediction]]:
        _, rankings = self.search(contexts, self.settings.passages)
        memories = fused(self._states(contexts, rankings))
        decoder = self.runner.start_decoding(memories, self.settings.beams)
        return decoder, [Prediction("", (), each) for each in rankings]

    def example_bytes(self) -> int:
        passages = self.settings.passages
        return self.passages_bytes(passages) + self.towers.training_bytes(passages)

    def hooks(self, train: Sequence[Exchange], epoch_steps: int) -> Sequence[Hook]:
        return [Reindex(self.towers, self.collection, self.settings.index_every)]

    def conclude(self) -> None:
        self.towers.refresh(self.collection)

    def _states(self, contexts: Sequence[Context], rankings: Rankings) -> list[list[Tensor]]:
        forms, count = self.forms, self.settings.passages
        inputs = [
            [forms.build(query, Marked(hit.passage), None)[0] for hit in hits[:count]]
            for query, hits in zip(map(forms.query, contexts), rankings, strict=True)
        ]
        return self.encode(inputs)

    def _log_weights(self, queries: Tensor, rankings: Rankings) -> Tensor:
        """log r, [contexts, passages], from passage vectors made afresh with gradient."""
        top = [hit.passage for hits in rankings for hit in hits[: self.settings.passages]]
        vectors = self.towers.passages(top).unflatten(0, (len(rankings), -1))
        scores = (vectors * queries[:, None]).sum(-1)
        # Cosine scores already have a temperature, and would be flat with a second one.
        temperature = 1 if self.towers.settings.cosine_scale else queries.shape[1] ** 0.5
        return (scores / temperature).log_softmax(-1)


class Reindex:
    """The index is as old as its last rebuild, so a checkpoint has to hold it."""

    def __init__(self, towers: Towers, collection: Collection, every: int) -> None:
        self._towers, self._collection, self._every = towers, collection, every

    def before_step(self, step: int) -> None:
        if step and step % self._every == 0:
            self._towers.refresh(self._collection)

    def state_dict(self) -> dict[str, Tensor]:
        return self._towers.index

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self._towers.index = tensors
