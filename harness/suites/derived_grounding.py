"""Guessing a response's grounding by similarity, for data without labels (G4, section 2.3)."""

from collections import Counter
from collections.abc import Iterator
from functools import cache

from harness.languages import matching_words
from harness.records import Grounding, Passage, Span
from harness.suites.library import Library

_CANDIDATE_PASSAGES = 5
_MOST_PHRASES = 6


class GroundingGuesser:
    def __init__(self, library: Library) -> None:
        self._library, self._words = library, cache(self._phrase_words)

    def guess(self, response: str, question: str, document: str | None) -> Grounding | None:
        """The run of phrases with the best word F1 against the response, if any shares a word.

        It looks in the passages that BM25 finds for the response and its question, within
        `document` if that is known.
        """
        wanted = Counter(matching_words(response))
        candidates = self._library.search(f"{response} {question}", _CANDIDATE_PASSAGES, document)
        runs = (
            (f1, each, span)
            for each in candidates
            for f1, span in _runs(each, self._words(each.id), wanted)
        )
        f1, passage, span = max(runs, key=lambda run: run[0], default=(0, None, (0, 0)))
        if not (f1 and passage):
            return None
        text, place = passage.text[slice(*span)], (passage.id, span)
        return Grounding(text, passage.document, (passage.id,), (place,), derived=True)

    def _phrase_words(self, passage: int) -> list[list[str]]:
        found = self._library.collection[passage]
        return [matching_words(found.text[start:end]) for start, end in found.phrases]


def _runs(
    passage: Passage, phrases: list[list[str]], wanted: Counter[str]
) -> Iterator[tuple[float, Span]]:
    size = wanted.total()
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
            span = passage.phrases[first][0], passage.phrases[last][1]
            yield 2 * shared / (length + size), span
