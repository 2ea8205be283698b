"""BM25 for labelling data, at a cost a query that does not grow with the collection."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.languages import matching_words
from harness.records import Collection
from harness.search import best, bm25_index

Ids = NDArray[np.int32]
Weights = NDArray[np.float32]

# Up to this many passages are all scored. Beyond it, each word puts forward those where it weighs
# most, and only the best of these get their whole score.
_MOST_SCORED, _PUT_FORWARD, _SHORTLIST = 5000, 128, 100


class PassageSearch:
    def __init__(self, collection: Collection) -> None:
        self._index = bm25_index([matching_words(each.text) for each in collection])
        # By passage and by word. A query fills a few cells of each, and clears them after.
        self._totals = np.zeros(len(collection), np.float32)
        self._counts = np.zeros(len(self._index.scores["indptr"]) - 1, np.float32)
        self._postings, self._heaviest = cache(self._all_of), cache(self._heaviest_of)

    def top(self, query: str, number: int, among: range) -> list[int]:
        """The ids of the best passages. Ties go to the lower id."""
        words = self._index.get_tokens_ids(matching_words(query))
        if len(among) <= _MOST_SCORED:
            return (among.start + best(self._scores(words, among), number)).tolist()
        if not len(ids := self._shortlist(words, among)):
            return []
        return ids[best(self._scores_at(words, ids), number)].tolist()

    def _scores(self, words: Sequence[int], among: range) -> Weights:
        scores = np.zeros(len(among), np.float32)
        for word in words:
            ids, weights = self._within(word, among)
            scores[ids - among.start] += weights
        return scores

    def _shortlist(self, words: Sequence[int], among: range) -> Ids:
        if not (found := [self._heaviest(word, among) for word in words]):
            return np.empty(0, np.int32)
        ids, weights = map(np.concatenate, zip(*found, strict=True))
        np.add.at(self._totals, ids, weights)
        ids = np.sort(ids)
        ids = np.concatenate([ids[:1], ids[1:][ids[1:] != ids[:-1]]])
        kept = ids[best(self._totals[ids], _SHORTLIST)]
        self._totals[ids] = 0
        return np.sort(kept)

    def _scores_at(self, words: Sequence[int], wanted: Ids) -> Weights:
        """These rows times the query, without the cost of a SciPy matrix for each query."""
        rows, counts = self._by_passage, self._counts
        starts = rows.indptr[wanted]
        lengths = rows.indptr[wanted + 1] - starts
        firsts = lengths.cumsum() - lengths
        cells = np.repeat(starts - firsts, lengths) + np.arange(lengths.sum())
        np.add.at(counts, words, np.float32(1))
        scores = np.add.reduceat(rows.data[cells] * counts[rows.indices[cells]], firsts)
        counts[words] = 0
        return scores

    @cached_property
    def _by_passage(self) -> Any:
        from scipy.sparse import csc_array

        parts = tuple(self._index.scores[name] for name in ("data", "indices", "indptr"))
        return csc_array(parts, (len(self._totals), len(self._counts))).tocsr()

    def _all_of(self, word: int) -> tuple[Ids, Weights]:
        """The passages that have the word, in order, and its weight in each."""
        matrix = self._index.scores
        part = slice(*matrix["indptr"][word : word + 2])
        order = matrix["indices"][part].argsort()
        return matrix["indices"][part][order], matrix["data"][part][order]

    def _within(self, word: int, among: range) -> tuple[Ids, Weights]:
        ids, weights = self._postings(word)
        if len(among) == len(self._totals):
            return ids, weights
        part = slice(*ids.searchsorted(np.array([among.start, among.stop], ids.dtype)))
        return ids[part], weights[part]

    def _heaviest_of(self, word: int, among: range) -> tuple[Ids, Weights]:
        ids, weights = self._within(word, among)
        kept = best(weights, _PUT_FORWARD)
        return ids[kept], weights[kept]
