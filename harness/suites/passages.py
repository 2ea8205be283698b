"""Cutting documents into passages, in MultiDoc2Dial's two ways (Feng et al., 2021)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from harness.records import Span
from harness.text import normalize

_ITEMS_A_PASSAGE = 100


class Phrase(NamedTuple):
    """A marked span of a document. `parents` are the titles above its section's own."""

    start: int
    end: int
    section: str
    title: str
    parents: tuple[str, ...]
    text: str


class Source(NamedTuple):
    """A whole document, with its whitespace as it was, since offsets count it."""

    id: str
    title: str
    text: str
    phrases: dict[str, Phrase]
    headings: tuple[Span, ...] = ()


class Piece(NamedTuple):
    """A passage before it has an id. `origins` are its phrases' offsets in the document."""

    text: str
    body: int
    phrases: tuple[Span, ...]
    origins: tuple[Span, ...]


Cutter = Callable[[Source], Iterable[Piece]]


def cut_by_structure(source: Source) -> Iterator[Piece]:
    group: list[Phrase] = []
    for phrase in source.phrases.values():
        if group and not _same_passage(group[-1], phrase):
            yield _titled(source, group)
            group = []
        group.append(phrase)
    if group:
        yield _titled(source, group)


def _same_passage(a: Phrase, b: Phrase) -> bool:
    return a.section == b.section or a.title.strip() == b.title.strip()


def _titled(source: Source, group: Sequence[Phrase]) -> Piece:
    titles = group[-1].parents if len(group[-1].parents) > 1 else (source.title,)
    header = " / ".join(title.replace("/", "-").partition("#")[0] for title in titles)
    return piece_of(header, group)


def piece_of(header: str, group: Sequence[Phrase]) -> Piece:
    kept = [(phrase, text) for phrase in group if (text := normalize(phrase.text))]
    texts = [normalize(f"{header} //"), *(text for _, text in kept)]
    ends = list(accumulate(len(text) + 1 for text in texts))
    return Piece(
        " ".join(texts),
        ends[0],
        tuple((start, end - 1) for start, end in pairwise(ends)),
        tuple((phrase.start, phrase.end) for phrase, _ in kept),
    )


def cut_by_tokens(source: Source) -> Iterator[Piece]:
    items, start = source.text.split(" "), 0
    for first in range(0, len(items), _ITEMS_A_PASSAGE):
        end = start + len(" ".join(items[first : first + _ITEMS_A_PASSAGE]))
        if text := normalize(source.text[start:end]):
            clipped = [
                (max(each.start, start), min(each.end, end))
                for each in source.phrases.values()
                if each.start < end and each.end > start
            ]
            origins = [(a, b) for a, b in clipped if source.text[a:b].strip()] or [(start, end)]
            phrases = tuple(_once_normalized(source.text, start, *each) for each in origins)
            yield Piece(text, 0, phrases, tuple(origins))
        start = end + 1


def _once_normalized(text: str, origin: int, start: int, end: int) -> Span:
    """Where text[start:end] lies in normalize(text[origin:])."""
    last = len(normalize(text[origin:end]))
    return last - len(normalize(text[start:end])), last
