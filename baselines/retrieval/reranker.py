"""A cross-encoder that reorders a retriever's top passages, trained on that one's mistakes."""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from baselines.retrieval.negatives import Labelled, Pool, copies, labelled
from baselines.retrieval.queries import query_ids
from baselines.retrieval.settings import RerankerSettings
from harness.engine.backbone import BackboneLoader
from harness.engine.length_groups import Group
from harness.engine.pretrained import PretrainedNetwork
from harness.engine.subwords import Input
from harness.records import Context, Hit, Prediction
from harness.split import Split


class RankingQuery(NamedTuple):
    label: Labelled
    query: list[int]
    mistakes: Pool


# Each query's inputs, with the positive passage first.
Lists = list[list[Input]]


class Reranker(PretrainedNetwork[RankingQuery, Lists]):
    def __init__(self, loader: BackboneLoader, settings: RerankerSettings) -> None:
        super().__init__()
        self.settings = settings
        self.backbone = loader.load(["reranker"], settings.backbone, "scorer", settings)
        self.backbone.require_room(settings.input_tokens, "input_tokens")

    def items(self, split: Split) -> list[RankingQuery]:
        settings, items = self.settings, []
        for label in labelled(split.examples):
            context = label.example.context
            assert context.collection
            twins = copies(context.collection)
            wrong = label.wrong(twins[hit.passage.id][0] for hit in context.retrieved)
            pool = Pool(list(dict.fromkeys(wrong))[: settings.negative_depth], settings.negatives)
            items.append(RankingQuery(label, self._query(context), pool))
        return items

    def collate(self, items: Sequence[RankingQuery]) -> Lists:
        lists = []
        for (example, positive, _), query, mistakes in items:
            collection = example.context.collection
            assert collection
            passages = [positive, *mistakes.draw(self.rng(example.id))]
            lists.append([self._input(query, collection[each].text) for each in passages])
        return lists

    def loss_counts(self, items: Sequence[RankingQuery]) -> Mapping[str, int]:
        return {"rank": len(items)}

    def example_bytes(self) -> int:
        tokens = (1 + self.settings.negatives) * self.settings.input_tokens
        return self.backbone.training_bytes(tokens, self.settings.gradient_checkpointing)

    def losses(self, batch: Lists) -> Mapping[str, Tensor]:
        scores = self._scores([each for inputs in batch for each in inputs])
        lists = scores.split([len(inputs) for inputs in batch])
        return {"rank": -torch.stack([each.log_softmax(0)[0] for each in lists]).sum()}

    def predict(self, contexts: Sequence[Context]) -> list[Prediction]:
        depth = self.settings.passages
        # Copies of a passage are scored once.
        texts = [dict.fromkeys(hit.passage.text for hit in c.retrieved[:depth]) for c in contexts]
        queries = map(self._query, contexts)
        inputs = [self._input(q, t) for q, own in zip(queries, texts, strict=True) for t in own]
        scores = iter(self._scores(inputs).tolist() if inputs else ())
        return [
            self._reordered(
                context.retrieved, dict(zip(own, islice(scores, len(own)), strict=True))
            )
            for context, own in zip(contexts, texts, strict=True)
        ]

    def _reordered(self, hits: Sequence[Hit], scores: Mapping[str, float]) -> Prediction:
        """The retriever's rank is a prior. Passages past those read keep their order."""
        depth, weight = self.settings.passages, self.settings.retriever_weight
        ranks = {text: rank for rank, text in enumerate(scores, 1)}
        top = [
            Hit(each, scores[each.text] - weight * math.log(ranks[each.text]))
            for each in (hit.passage for hit in hits[:depth])
        ]
        top.sort(key=lambda hit: -hit.score)
        rest = [Hit(hit.passage, top[-1].score - n) for n, hit in enumerate(hits[depth:], 1)]
        return Prediction("", passages=top + rest)

    def _query(self, context: Context) -> list[int]:
        return query_ids(self.backbone.subwords, context, self.settings.query_tokens)

    def _input(self, query: list[int], passage: str) -> Input:
        subwords = self.backbone.subwords
        room = self.settings.input_tokens - subwords.pair_overhead - len(query)
        return subwords.pair(query, subwords.tokens(passage).ids[:room])

    def _scores(self, inputs: Sequence[Input]) -> Tensor:
        def score(group: Group) -> Tensor:
            return self.backbone.model(**self.backbone.arguments(group)).logits[:, 0].float()

        return torch.stack(self.backbone.each(inputs, score))
