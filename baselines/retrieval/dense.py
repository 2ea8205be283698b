"""The dense retrievers: DPR (Karpukhin et al., 2020) and ANCE (Xiong et al., 2020)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, softplus

from baselines.retrieval.bm25 import Scores, collection_of, ranking, sparse_scores
from baselines.retrieval.negatives import Labelled, Pool, bm25_pools, copies, labelled
from baselines.retrieval.settings import DenseSettings
from baselines.retrieval.towers import Towers
from harness.engine.backbone import BackboneLoader
from harness.engine.devices import autocast
from harness.engine.pretrained import PretrainedNetwork
from harness.engine.subwords import Input
from harness.engine.trainable import Hook, Part
from harness.engine.transfers import to_device
from harness.process_group import current_processes
from harness.records import Collection, Context, Prediction
from harness.split import Split

_MINED_DEPTH = 200
_MINED_DRAWN = 4


@dataclass
class Query:
    label: Labelled
    input: Input
    pools: list[Pool]


@dataclass(frozen=True)
class Contrast:
    """`rivals` is [queries, passages]: which passages each query's positive has to beat."""

    queries: list[Input]
    passages: list[int]
    positives: Tensor
    rivals: Tensor


class DenseRetriever(PretrainedNetwork[Query, Contrast]):
    collection: Collection

    def __init__(self, loader: BackboneLoader, settings: DenseSettings) -> None:
        super().__init__()
        self.settings, self.towers = settings, Towers(loader, settings)

    def items(self, split: Split) -> list[Query]:
        if not (split.collection and (labels := labelled(split.examples))):
            return []
        self.collection = split.collection
        pools = bm25_pools(labels, split.collection, self.settings.negatives)
        inputs = [self.towers.query_input(label.example.context) for label in labels]
        return list(map(Query, labels, inputs, pools))

    def collate(self, items: Sequence[Query]) -> Contrast:
        """A passage that several queries bring, or its copy, takes part once."""
        twins = copies(self.collection)
        positives = [twins[item.label.positive][0] for item in items]
        drawn = [{twins[each][0] for each in self._negatives(item)} for item in items]
        passages = sorted({*positives}.union(*drawn))
        in_batch = self.settings.loss == "in_batch"
        rivals = [
            [each not in item.label.right if in_batch else each in own for each in passages]
            for item, own in zip(items, drawn, strict=True)
        ]
        return Contrast(
            [item.input for item in items],
            passages,
            to_device(np.searchsorted(passages, positives), self.device),
            to_device(np.array(rivals), self.device),
        )

    def loss_counts(self, items: Sequence[Query]) -> Mapping[str, int]:
        return {"contrast": len(items)}

    def example_bytes(self) -> int:
        return self.towers.training_bytes(
            2 if self.settings.negatives == "dpr" else 1 + _MINED_DRAWN
        )

    def loss_parts(self, items: Sequence[Query], size: int) -> list[Part]:
        """The softmax spans the batch, so it is the encoders' work that is cut into parts."""
        return [partial(self.losses, self.collate(items), size if size < len(items) else None)]

    def losses(self, batch: Contrast, recompute: int | None = None) -> Mapping[str, Tensor]:
        processes, texts = current_processes(), [self.collection[each] for each in batch.passages]
        queries = processes.rows(partial(self.towers.queries, recompute=recompute), batch.queries)
        passages = processes.rows(partial(self.towers.passages, recompute=recompute), texts)
        with autocast(self.device, "float32"):
            loss = self._contrast(queries @ passages.T, batch)
        # Each process has its own share of the gradient, but the whole loss.
        return {"contrast": loss if processes.is_main else loss - loss.detach()}

    def _contrast(self, scores: Tensor, batch: Contrast) -> Tensor:
        gold = batch.positives[:, None]
        if self.settings.loss == "in_batch":
            scores = scores.masked_fill(~batch.rivals.scatter(1, gold, True), -torch.inf)
            return cross_entropy(scores, batch.positives, reduction="sum")
        # A softmax over the positive and one negative at a time.
        pairs = softplus(scores - scores.gather(1, gold)) * batch.rivals
        return (pairs.sum(1) / batch.rivals.sum(1).clamp(min=1)).sum()

    def hooks(self, train: Sequence[Query], epoch_steps: int) -> Sequence[Hook]:
        every = self.settings.mine_every or epoch_steps
        return [Miner(self, train, every)] if self.settings.mines else []

    def conclude(self) -> None:
        self.towers.refresh(self.collection)

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.towers.save_index(folder)

    def predict(self, contexts: Sequence[Context]) -> list[Prediction]:
        collection, weight = collection_of(contexts), self.settings.sparse_weight
        queries = self.towers.queries([self.towers.query_input(each) for each in contexts])
        scores = self.towers.scores(queries, collection)
        if weight:
            pairs = zip(scores, sparse_scores(contexts, stemmed=True), strict=True)
            scores = ((1 - weight) * _standard(a) + weight * _standard(b) for a, b in pairs)
        depth = self.settings.passages
        return [Prediction("", passages=ranking(collection, each, depth)) for each in scores]

    def _negatives(self, item: Query) -> list[int]:
        rng = self.rng(item.label.example.id)
        return [passage for pool in item.pools for passage in pool.draw(rng)]


def _standard(scores: Scores) -> Scores:
    return (scores - scores.mean()) / (scores.std() or 1)


class Miner:
    """ANCE's refresh: each query's negatives become the retriever's own best mistakes."""

    def __init__(self, network: DenseRetriever, queries: Sequence[Query], every: int) -> None:
        self._network, self._queries, self._every = network, queries, every
        self._state: dict[str, Tensor] = {}

    def before_step(self, step: int) -> None:
        if step == 0 or step % self._every:
            return
        network, towers = self._network, self._network.towers
        towers.refresh(network.collection)
        inputs = [each.input for each in self._queries]
        vectors = towers.embed_all(towers.queries, inputs, current_processes())
        mined = np.full((len(vectors), _MINED_DEPTH), -1, np.int32)
        for row, scores in enumerate(towers.scores(vectors, network.collection)):
            wrong = self._queries[row].label.best_wrong(scores, _MINED_DEPTH)
            mined[row, : len(wrong)] = wrong
        self.load_state_dict({"mined": torch.from_numpy(mined)})

    def state_dict(self) -> dict[str, Tensor]:
        return self._state

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        self._state = tensors
        for query, row in zip(self._queries, tensors.get("mined", ()), strict=False):
            query.pools = [Pool(row[row >= 0].tolist(), _MINED_DRAWN)]
