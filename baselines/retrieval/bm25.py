"""BM25: the official baseline's, and a library's with stemming and stop words."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from baselines.retrieval.queries import query_text
from harness.languages import needs_search_terms, often_need_search_terms, search_terms
from harness.records import Collection, Context, Hit, Prediction
from harness.search import best as best, bm25_index, stop_words

Scores = NDArray[np.floating[Any]]

_K1, _B, _IDF_FLOOR = 1.5, 0.75, 0.25
_SCORES_AT_ONCE = 1 << 21
_WORD = re.compile(r"\w\w+")  # bm25s's own tokens


def ranking(collection: Collection, scores: Scores, number: int) -> tuple[Hit, ...]:
    places = best(scores, number)
    return tuple(map(Hit, map(collection.__getitem__, places.tolist()), scores[places].tolist()))


class Index(ABC):
    @abstractmethod
    def scores(self, queries: Sequence[str]) -> Iterator[Scores]:
        """For each query, the score of every passage."""

    @abstractmethod
    def query(self, context: Context) -> str: ...


class OfficialIndex(Index):
    """Okapi on lower-cased whitespace tokens, with rank_bm25's floor under negative idf.

    A collection that whitespace cannot split is searched by `search_terms` instead.
    """

    def __init__(self, collection: Collection) -> None:
        numbering = defaultdict[str, int](count().__next__)
        unsplit = often_need_search_terms([each.text for each in collection])
        self._split = search_terms if unsplit else lambda text: text.lower().split()
        texts = [[numbering[word] for word in self._split(each.text)] for each in collection]
        self._words = dict(numbering)
        counts = self._counts(texts)
        lengths, holders = counts.sum(axis=1), np.bincount(counts.indices)
        idf = np.log(len(texts) - holders + 0.5) - np.log(holders + 0.5)
        idf[idf < 0] = _IDF_FLOOR * idf.mean()
        damping = np.repeat(_K1 * (1 - _B + _B * lengths / lengths.mean()), np.diff(counts.indptr))
        counts.data = idf[counts.indices] * counts.data * (_K1 + 1) / (counts.data + damping)
        self._weights = counts.T.tocsr()

    def query(self, context: Context) -> str:
        return query_text(context)

    def scores(self, queries: Sequence[str]) -> Iterator[Scores]:
        words, block = self._words, max(_SCORES_AT_ONCE // self._weights.shape[1], 1)
        for start in range(0, len(queries), block):
            known = [
                [words[word] for word in self._split(query) if word in words]
                for query in queries[start : start + block]
            ]
            yield from (self._counts(known) @ self._weights).toarray()

    def _counts(self, texts: list[list[int]]) -> Any:
        """[texts, words], sparse."""
        from scipy.sparse import csr_array

        columns = np.fromiter(chain.from_iterable(texts), np.int64)
        rows = np.repeat(np.arange(len(texts)), list(map(len, texts)))
        return csr_array((np.ones(len(rows)), (rows, columns)), (len(texts), len(self._words)))


class StemmedIndex(Index):
    def __init__(self, collection: Collection) -> None:
        import Stemmer

        self._stem = cache(Stemmer.Stemmer("english").stemWord)
        self._stop_words = stop_words()
        self._index = bm25_index([self._terms(each.text) for each in collection])

    def query(self, context: Context) -> str:
        return " ".join(turn.text for turn in context.turns)

    def scores(self, queries: Sequence[str]) -> Iterator[Scores]:
        for words in map(self._terms, queries):
            yield self._index.get_scores_from_ids(self._index.get_tokens_ids(words))

    def _terms(self, text: str) -> list[str]:
        words = search_terms(text) if needs_search_terms(text) else _WORD.findall(text.lower())
        return [self._stem(word) for word in words if word not in self._stop_words]


@lru_cache(maxsize=2)
def index_of(collection: Collection, stemmed: bool) -> Index:
    return (StemmedIndex if stemmed else OfficialIndex)(collection)


def collection_of(contexts: Sequence[Context]) -> Collection:
    """The contexts of one call share their collection."""
    assert contexts[0].collection
    return contexts[0].collection


def sparse_scores(contexts: Sequence[Context], stemmed: bool) -> Iterator[Scores]:
    index = index_of(collection_of(contexts), stemmed)
    return index.scores([index.query(context) for context in contexts])


class Bm25:
    def __init__(self, stemmed: bool, passages: int) -> None:
        self._stemmed, self._passages = stemmed, passages

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        return [
            Prediction("", passages=ranking(collection_of(contexts), scores, self._passages))
            for scores in sparse_scores(contexts, self._stemmed)
        ]
