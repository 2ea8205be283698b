"""Guessing a response's grounding by similarity, for data without labels (G4, section 2.3)."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import Any

from harness.records import Grounding, Passage, Span
from harness.suites.library import Library
from harness.text import squad_words

_CANDIDATE_PASSAGES = 5
_MOST_PHRASES = 6


class GroundingGuesser:
    def __init__(self, library: Library) -> None:
        self._library = library

    def guess(self, response: str, question: str, document: str | None) -> Grounding | None:
        """The run of phrases with the best word F1 against the response, if any shares a word.

        It looks in the passages that BM25 finds for the response and its question, within
        `document` if that is known.
        """
        wanted = Counter(squad_words(response))
        candidates = self._candidates(f"{response} {question}", document)
        runs = ((f1, each, span) for each in candidates for f1, span in _runs(each, wanted))
        f1, passage, span = max(runs, key=lambda run: run[0], default=(0, None, (0, 0)))
        if not (f1 and passage):
            return None
        text, place = passage.text[slice(*span)], (passage.id, span)
        return Grounding(text, passage.document, (passage.id,), (place,), derived=True)

    def _candidates(self, query: str, document: str | None) -> Sequence[Passage]:
        library = self._library
        scores = self._index.get_scores_from_ids(self._index.get_tokens_ids(squad_words(query)))
        pool = library.by_document[document] if document else library.collection.passages
        scores = scores[[each.id for each in pool]] if document else scores
        return [pool[place] for place in (-scores).argsort(kind="stable")[:_CANDIDATE_PASSAGES]]

    @cached_property
    def _index(self) -> Any:
        import bm25s

        index = bm25s.BM25()
        texts = [squad_words(each.text) or [""] for each in self._library.collection]
        index.index(texts, show_progress=False)
        return index


def _runs(passage: Passage, wanted: Counter[str]) -> Iterator[tuple[float, Span]]:
    phrases, size = _phrase_words(passage), wanted.total()
    for first in range(len(phrases)):
        left, shared, length = dict(wanted), 0, 0
        for last in range(first, min(first + _MOST_PHRASES, len(phrases))):
            length += len(phrases[last])
            for word in phrases[last]:
                if left.get(word):
                    left[word] -= 1
                    shared += 1
            if not shared:  # a run that starts with no shared word is never the best
                break
            yield (
                2 * shared / (length + size),
                (passage.phrases[first][0], passage.phrases[last][1]),
            )


@lru_cache(maxsize=1 << 13)
def _phrase_words(passage: Passage) -> list[list[str]]:
    return [squad_words(passage.text[start:end]) for start, end in passage.phrases]
