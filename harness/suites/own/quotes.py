"""Where the groundings that a user quotes lie in the documents."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

from harness.records import Grounding, Span
from harness.suites.library import Library
from harness.text import normalize

# A quote that is in more passages than this says too little; the dialogue then narrows them down.
MOST_GOLD_PASSAGES = 50
_ANCHOR_SIZES = (12, 4, 1)
_WORD_GOES_ON = re.compile(r"[0-9A-Za-zÀ-ɏ]{2}|[0-9][.,][0-9]")


class _Occurrence(NamedTuple):
    document: str
    places: tuple[tuple[int, Span], ...]


class Quotes:
    """All the quotes are found in one pass over the documents."""

    def __init__(self, library: Library, quotes: Iterable[str]) -> None:
        self._library, self._holders = library, cache(self._passages_with)
        self._starts: dict[str, dict[str, list[int]]] = {quote: {} for quote in quotes}
        lengths: dict[int, dict[str, set[int]]] = {}
        for quote in self._starts:
            size = next(size for size in _ANCHOR_SIZES if size <= len(quote))
            lengths.setdefault(size, {}).setdefault(quote[:size], set()).add(len(quote))
        for name, source in library.sources.items():
            for start, part in _anchored(source.text, lengths):
                if part in self._starts:
                    self._starts[part].setdefault(name, []).append(start)

    def is_repeated(self, quote: str, document: str | None) -> bool:
        holders = self._holders(quote, document)
        return len(holders) > len(next(iter(holders.values())).places)

    def grounding(self, quote: str, dialogue: str, document: str | None) -> Grounding | None:
        """Every passage with the quote is gold. Models learn from the one nearest the dialogue."""
        if not (holders := self._holders(quote, document)):
            return None
        chosen = next(iter(holders.values()))
        gold = [passage for passage, _ in chosen.places]
        if self.is_repeated(quote, document):
            ranked = self._library.search(f"{dialogue} {quote}", MOST_GOLD_PASSAGES, document)
            nearest = [each.id for each in ranked if each.id in holders]
            chosen = holders[nearest[0]] if nearest else chosen
            gold = [passage for passage, _ in chosen.places]
            gold += holders if len(holders) <= MOST_GOLD_PASSAGES else nearest
        text = self._whole_sentences(chosen)
        passages, given = tuple(sorted(set(gold))), None if text == quote else quote
        return Grounding(text, chosen.document, passages, chosen.places, quote=given)

    def _passages_with(self, quote: str, document: str | None) -> dict[int, _Occurrence]:
        """`5 euros` is in `15 euros` only if it is nowhere as words of its own."""
        starts = self._starts[quote]
        whole: dict[int, _Occurrence] = {}
        partial: dict[int, _Occurrence] = {}
        for name in [document] if document else starts:
            text = self._library.sources[name].text
            for start in starts.get(name, ()):
                end = start + len(quote)
                found = partial if _splits_word(text, start) or _splits_word(text, end) else whole
                occurrence = _Occurrence(name, self._places(name, start, end))
                for passage, _ in occurrence.places:
                    found.setdefault(passage, occurrence)
        return whole or partial

    def _places(self, document: str, start: int, end: int) -> tuple[tuple[int, Span], ...]:
        passages, origins = self._library.by_document[document], self._library.origins
        first = bisect_right(passages, start, key=lambda each: origins[each.id][-1][1])
        stop = bisect_left(passages, end, key=lambda each: origins[each.id][0][0])
        return self._library.places_in(passages[first:stop], start, end)

    def _whole_sentences(self, found: _Occurrence) -> str:
        ends = []
        for passage, span in found.places:
            shift = self._library.origins[passage][0][0] - self._library.collection[passage].body
            ends += [each + shift for each in span]
        return normalize(self._library.sources[found.document].text[min(ends) : max(ends)])


def _anchored(text: str, lengths: dict[int, dict[str, set[int]]]) -> Iterator[tuple[int, str]]:
    """The parts of the text that start as some quote does, and are as long as it."""
    for size, anchors in lengths.items():
        for start in [n for n in range(len(text)) if text[n : n + size] in anchors]:
            for length in anchors[text[start : start + size]]:
                if start + length <= len(text):
                    yield start, text[start : start + length]


def _splits_word(text: str, place: int) -> bool:
    matches = (_WORD_GOES_ON.match(text, start) for start in range(max(place - 2, 0), place))
    return any(match and match.end() > place for match in matches)
