"""Documents cut into a collection, and where in it a grounding lies."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import accumulate

from harness.records import Grounding, Passage, Span
from harness.split import collect
from harness.suites.passage_search import PassageSearch
from harness.suites.passages import Cutter, Source
from harness.text import normalize


class Library:
    def __init__(self, sources: Iterable[Source], cut: Cutter) -> None:
        self.sources = {source.id: source for source in sources}
        self.by_document: dict[str, list[Passage]] = {name: [] for name in self.sources}
        self.origins: list[tuple[Span, ...]] = []
        for source in self.sources.values():
            for text, body, phrases, origins in cut(source):
                passage = Passage(len(self.origins), source.id, text, body, phrases)
                self.by_document[source.id].append(passage)
                self.origins.append(origins)
        self.collection = collect(each for group in self.by_document.values() for each in group)

    def search(self, query: str, number: int, document: str | None) -> list[Passage]:
        """BM25's best passages, of one document or of all."""
        pool = self.by_document[document] if document else self.collection.passages
        among = range(pool[0].id, pool[-1].id + 1) if pool else range(0)
        return [self.collection[each] for each in self._index.top(query, number, among)]

    @cached_property
    def _index(self) -> PassageSearch:
        return PassageSearch(self.collection)

    def grounding(self, document: str, cited: Sequence[tuple[str, str]]) -> Grounding:
        """`cited` are the response's (document, span id) pairs, and `document` is the gold one.

        The published protocol looks the ids up in the gold document even where they are
        another's. Its text and passages follow that; `places` are where the response points.
        """
        names = [name for _, name in cited]
        own = [name for each, name in cited if each == cited[0][0]]
        if not set(names) <= self.sources[document].phrases.keys():
            document, names = cited[0][0], own
        text = normalize(self.sources[document].text[slice(*self._extent(document, names))])
        places = self.places_in(self.by_document[cited[0][0]], *self._extent(cited[0][0], own))
        return Grounding(text, document, self._matching(document, text), places)

    def _extent(self, document: str, names: Sequence[str]) -> Span:
        phrases = [self.sources[document].phrases[name] for name in names]
        return min(each.start for each in phrases), max(each.end for each in phrases)

    def places_in(
        self, passages: Sequence[Passage], start: int, end: int
    ) -> tuple[tuple[int, Span], ...]:
        """The whole phrases of these passages that a span of their document touches."""
        places = []
        for passage in passages:
            pairs = zip(passage.phrases, self.origins[passage.id], strict=True)
            if inside := [phrase for phrase, (a, b) in pairs if a < end and b > start]:
                places.append((passage.id, (min(inside)[0], max(b for _, b in inside))))
        return tuple(sorted(places, key=lambda place: place[1][0] - place[1][1]))

    def _matching(self, document: str, grounding: str) -> tuple[int, ...]:
        """The first passage that holds the grounding, or else the latest run that does."""
        wanted, passages = _squeezed(grounding)[3:-3], self.by_document[document]
        texts = [self._squeezed_texts[each.id] for each in passages]
        for passage, text in zip(passages, texts, strict=True):
            if wanted in text:
                return (passage.id,)
        joined, starts = "".join(texts), [0, *accumulate(map(len, texts))]
        if not passages or (latest := joined.rfind(wanted)) < 0:
            return ()
        first = bisect_right(starts, latest) - 1
        stop = bisect_left(starts, joined.find(wanted, starts[first]) + len(wanted))
        return tuple(each.id for each in passages[first:stop])

    @cached_property
    def _squeezed_texts(self) -> list[str]:
        return [_squeezed(passage.text) for passage in self.collection]


def _squeezed(text: str) -> str:
    return "".join(text.lower().split())
