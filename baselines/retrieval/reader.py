"""G4's reader (section 2.3): a span starts where a phrase starts and ends where one ends."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad, softplus

from baselines.retrieval.bm25 import Scores
from baselines.retrieval.negatives import Pool, labelled
from baselines.retrieval.queries import query_ids
from baselines.retrieval.settings import ReaderSettings
from harness.engine.backbone import BackboneLoader
from harness.engine.devices import autocast
from harness.engine.length_groups import Group
from harness.engine.pretrained import PretrainedNetwork
from harness.engine.subwords import Input
from harness.engine.transfers import to_device, to_host
from harness.evidence import top_span
from harness.records import Context, Hit, Passage, Prediction, Span
from harness.split import Split

_START, _END, _RELEVANT = range(3)
_NEGATIVE_DEPTH = 50
_PASSAGES_KEPT = 1 << 15


class Question(NamedTuple):
    """`gold` is the first and the last phrase of the grounding."""

    context: Context
    query: list[int]
    passage: Passage
    gold: tuple[int, int]
    others: Pool


class ReaderInput(NamedTuple):
    """A query with one passage. `gold` is None where the passage is irrelevant, or unknown."""

    query: list[int]
    passage: Passage
    gold: tuple[int, int] | None = None


class Logits(NamedTuple):
    """`starts` and `ends` are [readings, phrases], and -inf past a passage's last phrase.

    `relevant` is [readings], and above 0 where the passage is accepted.
    """

    starts: Tensor
    ends: Tensor
    relevant: Tensor


class Reader(PretrainedNetwork[Question, list[ReaderInput]]):
    def __init__(self, loader: BackboneLoader, settings: ReaderSettings) -> None:
        super().__init__()
        self.settings = settings
        self.backbone = loader.load(
            ["reader"], settings.backbone, "encoder", settings, lambda width: nn.Linear(width, 3)
        )
        self.backbone.require_room(settings.input_tokens, "input_tokens")
        self._edges = lru_cache(_PASSAGES_KEPT)(self._find_edges)

    def items(self, split: Split) -> list[Question]:
        items = []
        for label in labelled(split.examples):
            context, gold = label.example.context, label.example.grounding
            if not (gold and gold.places and context.collection):
                continue
            passage, (start, end) = context.collection[label.positive], gold.places[0][1]
            starts, ends = zip(*passage.phrases, strict=True)
            wrong = label.wrong(hit.passage.id for hit in context.retrieved[:_NEGATIVE_DEPTH])
            others = Pool(wrong, int(self.settings.reject))
            phrases = starts.index(start), ends.index(end)
            items.append(Question(context, self._query(context), passage, phrases, others))
        return items

    def collate(self, items: Sequence[Question]) -> list[ReaderInput]:
        readings = []
        for context, query, passage, gold, others in items:
            assert context.collection
            readings.append(ReaderInput(query, passage, gold))
            drawn = others.draw(self.rng(context.id))
            readings += [ReaderInput(query, context.collection[each]) for each in drawn]
        return readings

    def loss_counts(self, items: Sequence[Question]) -> Mapping[str, int]:
        negatives = sum(min(item.others.drawn, len(item.others.passages)) for item in items)
        return {"span": len(items), "reject": len(items) + negatives}

    def example_bytes(self) -> int:
        """A passage seldom needs more than two windows."""
        tokens = (4 if self.settings.reject else 2) * self.settings.input_tokens
        return self.backbone.training_bytes(tokens, self.settings.gradient_checkpointing)

    def losses(self, batch: list[ReaderInput]) -> Mapping[str, Tensor]:
        starts, ends, relevant = self._read(batch)
        gold = np.array([(row, *each.gold) for row, each in enumerate(batch) if each.gold])
        rows, first, last = to_device(gold, self.device).unbind(1)
        of_first = cross_entropy(starts[rows], first, reduction="sum")
        losses = {"span": of_first + cross_entropy(ends[rows], last, reduction="sum")}
        if self.settings.reject:
            signs = to_device(np.array([-1 if each.gold else 1 for each in batch]), self.device)
            losses["reject"] = softplus(signs * relevant).sum()
        return losses

    def predict(self, contexts: Sequence[Context]) -> list[Prediction]:
        depth = self.settings.passages
        readings = [
            ReaderInput(query, hit.passage)
            for context, query in zip(contexts, map(self._query, contexts), strict=True)
            for hit in context.retrieved[:depth]
        ]
        logits = [each.numpy() for each in to_host(*self._read(readings))] if readings else []
        found = map(self._best_spans, readings, *logits)
        predictions = []
        for hits in (context.retrieved for context in contexts):
            read = [
                Hit(hit.passage, hit.score, next(found) if rank < depth else ())
                for rank, hit in enumerate(hits)
            ]
            span = top_span(read)
            flags = ("no-span",) if span is None else ()
            predictions.append(Prediction(span or "", flags, read, span or ""))
        return predictions

    def _query(self, context: Context) -> list[int]:
        return query_ids(self.backbone.subwords, context, self.settings.query_tokens)

    def _find_edges(self, passage: Passage) -> NDArray[np.intp]:
        """[phrases, 2]: each one's first and last token."""
        tokens = self.backbone.subwords.tokens(passage.text)
        ranges = [tokens.within(phrase) for phrase in passage.phrases]
        edges = np.array([(first, max(first, stop - 1)) for first, stop in ranges], np.intp)
        return edges.reshape(-1, 2).clip(max=max(len(tokens.ids) - 1, 0))

    def _windows(
        self, reading: ReaderInput
    ) -> tuple[list[Input], NDArray[np.intp], NDArray[np.intp]]:
        """The inputs, and for each edge the window that it is most central in, and its place."""
        subwords, settings = self.backbone.subwords, self.settings
        ids = subwords.tokens(reading.passage.text).ids
        room = settings.input_tokens - subwords.pair_overhead - len(reading.query)
        step = room - min(settings.overlap, room // 2)
        starts = np.arange(0, max(len(ids) - room, 0) + step, step)
        inputs = [subwords.pair(reading.query, ids[start : start + room]) for start in starts]
        edges = self._edges(reading.passage)
        window = np.abs(edges[..., None] - (starts + (room - 1) / 2)).argmin(-1)
        return inputs, window, edges - starts[window] + inputs[0].second

    def _read(self, readings: Sequence[ReaderInput]) -> Logits:
        """A passage's windows share one softmax, so a span may cross from one to the next."""

        def score(group: Group) -> Tensor:
            states = self.backbone.states(group).float()
            with autocast(self.device, "float32"):
                return self.backbone.head(states)

        layouts = list(map(self._windows, readings))
        rows = self.backbone.each([each for inputs, *_ in layouts for each in inputs], score)
        # All windows lie end to end, and one more token stands for a missing phrase or window.
        scores = pad(torch.cat(rows), (0, 0, 0, 1), value=-torch.inf)
        offsets = iter(np.cumsum([0, *map(len, rows)]))
        windows = np.full((len(layouts), max(len(inputs) for inputs, *_ in layouts)), -1)
        edges = np.full((len(layouts), max(len(place) for *_, place in layouts), 2), -1)
        for number, (inputs, window, place) in enumerate(layouts):
            own = windows[number, : len(inputs)] = np.fromiter(offsets, np.int64, len(inputs))
            edges[number, : len(place)] = own[window] + place
        first, last = to_device(edges, self.device).unbind(2)
        relevant = scores[:, _RELEVANT][to_device(windows, self.device)].amax(1)
        return Logits(scores[:, _START][first], scores[:, _END][last], relevant)

    def _best_spans(
        self, reading: ReaderInput, starts: Scores, ends: Scores, relevant: float
    ) -> tuple[Span, ...]:
        """A single phrase is always allowed, however long."""
        if self.settings.reject and relevant < 0:
            return ()
        phrases, edges = reading.passage.phrases, self._edges(reading.passage)
        first, last = np.triu_indices(len(phrases))
        length = edges[last, 1] - edges[first, 0] + 1
        allowed = (first == last) | ((length > 0) & (length <= self.settings.span_tokens))
        first, last = first[allowed], last[allowed]
        scores = starts[first] + ends[last]
        order = np.argsort(-scores, kind="stable")[: self.settings.nbest]
        return tuple((phrases[first[each]][0], phrases[last[each]][1]) for each in order)
