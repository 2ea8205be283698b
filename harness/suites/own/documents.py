"""The user's documents: reading them, finding one by name, and cutting them into passages."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError, name_some, unknown_name
from harness.notes import note
from harness.suites.own.converting import CONVERTED_SUFFIXES, converted_blocks
from harness.suites.own.layout import DOCUMENT_SUFFIXES, Layout
from harness.suites.own.prose import TextBlock, markdown_blocks, text_blocks
from harness.suites.passages import Phrase, Piece, Source
from harness.text import normalize, sentences
from harness.userfiles.row import Row
from harness.userfiles.tables import read_table
from harness.userfiles.text import read_text

MOST_CHARACTERS = 5_000_000
# Counting this many characters as a word bounds a passage in scripts without spaces too.
_LONGEST_MEAN_WORD = 8
_CHUNK_IDS = ("_id", "chunk_id")


class _Read(NamedTuple):
    """A document with the title that it was given. A `chunk` is a passage that the user cut."""

    name: str
    title: str | None
    blocks: list[TextBlock]
    place: str
    chunk: bool = False


class Documents:
    def __init__(self, layout: Layout) -> None:
        found: dict[str, tuple[Source, str]] = {}
        self.chunks: set[str] = set()
        for path in layout.documents:
            for name, title, blocks, place, chunk in _read(path, layout.root):
                if name in found:
                    raise InputError(f"{place} and {found[name][1]} are both the document {name!r}")
                if blocks and (chunk or layout.options.chunks):
                    found[name] = _uncut(name, title, blocks), place
                    self.chunks.add(name)
                elif blocks:
                    found[name] = _source(name, title, blocks, layout.options.passage_words), place
                else:
                    note("These documents are empty, and were left out", [name])
        if layout.documents and not found:
            raise InputError(f"every document in {layout.root} is empty")
        self.sources = {name: found[name][0] for name in sorted(found)}
        self.doubtful = layout.doubtful
        self._by_spelling: dict[str, list[str]] = {}
        for name in self.sources:
            spellings = name, f"{layout.root.name}/{name}", name.rpartition("/")[2]
            for spelling in set(map(_folded, spellings)):
                self._by_spelling.setdefault(spelling, []).append(name)

    def id_of(self, typed: str) -> str | None:
        """Of the one document that is meant, if there is one."""
        matches = [typed] if typed in self.sources else self._by_spelling.get(_folded(typed), [])
        return matches[0] if len(matches) == 1 else None

    def find(self, typed: str, place: str) -> Source:
        """By its id or its file's name or path, in any case."""
        if name := self.id_of(typed):
            return self.sources[name]
        if matches := self._by_spelling.get(_folded(typed)):
            raise InputError(f"{place}: the document {typed!r} could be {name_some(matches)}")
        if not self.sources:
            raise InputError(f"{place} names {typed[:200]!r}, and the suite has no documents")
        known = {name.rpartition("/")[2] for name in self.sources}
        error = unknown_name("or empty document", typed[:200], known)
        raise InputError(f"{place}: {textwrap.shorten(str(error), 400)}")


def cut_by_section(source: Source) -> Iterator[Piece]:
    for _, group in groupby(source.phrases.values(), key=lambda phrase: phrase.section):
        phrases = list(group)
        parents = phrases[0].parents
        header = normalize(" / ".join(parents) + " //") + " " if parents else ""
        origins = tuple((each.start, each.end) for each in phrases)
        shift = len(header) - phrases[0].start
        spans = tuple((start + shift, end + shift) for start, end in origins)
        yield Piece(
            header + source.text[phrases[0].start : phrases[-1].end], len(header), spans, origins
        )


def _folded(name: str) -> str:
    name = unicodedata.normalize("NFC", name).casefold().replace("\\", "/").removeprefix("./")
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix in DOCUMENT_SUFFIXES else name


def _read(path: Path, root: Path) -> Iterator[_Read]:
    if (suffix := path.suffix.lower()) not in DOCUMENT_SUFFIXES:
        yield from map(_row, read_table(path, "text", also=("content",)))
        return
    if suffix in CONVERTED_SUFFIXES:
        blocks = converted_blocks(path)
        _check_size(path, sum(len(each.text) for each in blocks))
    else:
        _check_size(path, len(text := read_text(path)))
        blocks = text_blocks(text) if suffix == ".txt" else markdown_blocks(text, suffix == ".mdx")
    name = unicodedata.normalize("NFC", path.relative_to(root).with_suffix("").as_posix())
    yield _Read(name, None, blocks, str(path))


def _check_size(path: Path, characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise InputError(f"{path} is over the limit of {MOST_CHARACTERS:,} characters; split it")


def _row(row: Row) -> _Read:
    body = row.first_of("text", "content", "page_content")
    key = row.first_of("id", *_CHUNK_IDS, "doc_id", "name", "title")
    if unread := sorted(row.cells.keys() - {body, key, "title"}):
        note("These fields of documents are not read", unread)
    blocks = text_blocks(row.text(body, limit=MOST_CHARACTERS))
    title = normalize(row.text("title", null="")) if "title" in row.cells else None
    if title and not blocks and key in _CHUNK_IDS:  # some of BEIR's have only a title
        blocks, title = [TextBlock(title)], None
    return _Read(row.name(key), title, blocks, row.place, chunk=key in _CHUNK_IDS)


def _uncut(name: str, title: str | None, blocks: Sequence[TextBlock]) -> Source:
    """One passage, whose header is its title if it has one."""
    source = _source(name, title, [TextBlock(each.text) for each in blocks], MOST_CHARACTERS)
    parents = (title[:200],) if title else ()
    return source._replace(
        phrases={key: each._replace(parents=parents) for key, each in source.phrases.items()}
    )


def _source(name: str, title: str | None, blocks: Sequence[TextBlock], most_words: int) -> Source:
    """A passage is whole sentences under one heading, and its header is the headings above it."""
    title = title or (blocks[0].text if blocks[0].level == 1 else name)
    headings: list[TextBlock] = []
    phrases: dict[str, Phrase] = {}
    text, start, section, size = " ".join(block.text for block in blocks), 0, 0, 0
    for block, following in zip(blocks, [*blocks[1:], TextBlock("", 1)], strict=True):
        if block.level:
            headings = [*(each for each in headings if each.level < block.level), block]
            section, size = section + 1, 0
            # A heading with nothing under it is text of its own. Others live on in the header.
            if not 0 < following.level <= block.level:
                start += len(block.text) + 1
                continue
        parents = tuple(dict.fromkeys(each[:200] for each in (title, *(h.text for h in headings))))
        for phrase in _phrases(block.text, most_words):
            if size and size + _size(phrase) > most_words:
                section, size = section + 1, 0
            first = text.index(phrase, start)
            start, size = first + len(phrase), size + _size(phrase)
            phrases[str(len(phrases))] = Phrase(first, start, str(section), "", parents, phrase)
        start += 1
    starts = accumulate((len(each.text) + 1 for each in blocks), initial=0)
    spans = [(at, at + len(b.text)) for at, b in zip(starts, blocks, strict=False) if b.level]
    return Source(name, title, text, phrases, tuple(spans))


def _size(text: str) -> int:
    return max(text.count(" ") + 1, len(text) // _LONGEST_MEAN_WORD)


def _phrases(text: str, most_words: int) -> Iterator[str]:
    """Sentences, and pieces of those that are longer than a passage."""
    for sentence in sentences(text):
        if _size(sentence) <= most_words:
            yield sentence
        else:
            width = max(len(sentence) * most_words // _size(sentence), 1)
            pieces = re.findall(rf"\S.{{0,{width}}}(?= |$)|\S{{1,{width}}}", sentence)
            yield from map(str.strip, pieces)
