"""Reading CMU_DoG's files (Zhou, Prabhumoye and Black, 2018), from the archive or its folder."""

import codecs
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import orjson

from harness.errors import InputError
from harness.records import Document
from harness.suites.archives import read_members
from harness.text import normalize

FOLDERS = ("train", "valid", "test")
_MEMBER = re.compile(
    r"(?:^|/)(?:WikiData|Conversations/(?P<folder>train|valid|test))/(?P<stem>[^/.][^/]*)\.json$"
)
_INTRODUCTION_FIELDS = (
    "movieName", "year", "genre", "director", "introduction", "cast", "rating", "critical_response",
)  # fmt: skip
_SECTIONS = 4

Parsed = TypeVar("Parsed")


class FilmChat(NamedTuple):
    """A conversation file. A message is (index in the raw history, speaker, text, section)."""

    id: str
    film: int
    saw_document: tuple[str, ...]
    messages: tuple[tuple[int, str, str, int], ...]
    blank_messages: int


class FilmCorpus(NamedTuple):
    films: dict[int, tuple[Document, ...]]
    chats: dict[str, list[FilmChat]]


def read_corpus(source: Path) -> FilmCorpus:
    files: dict[str | None, dict[str, tuple[str, bytes]]] = {key: {} for key in (None, *FOLDERS)}
    for match, content in read_members(source, _MEMBER):
        folder = files[match["folder"]]
        if match["stem"] in folder:
            raise InputError(f"{source} holds two copies of {match[0]}; pass one copy of the data")
        folder[match["stem"]] = (match.string, content)
    for name, members in files.items():
        if not members:
            missing = f"Conversations/{name}" if name else "WikiData"
            raise InputError(
                f"{source} has no {missing}/*.json; pass CMU_DoG's zip archive or unpacked folder"
            )
    films = dict(_parse(_film, *member) for member in sorted(files[None].values()))
    chats = {
        folder: [_parse(_chat, *files[folder][stem], stem, films) for stem in sorted(files[folder])]
        for folder in FOLDERS
    }
    return FilmCorpus(dict(sorted(films.items())), chats)


def _parse(reader: Callable[..., Parsed], name: str, content: bytes, *more: object) -> Parsed:
    try:
        return reader(orjson.loads(content.removeprefix(codecs.BOM_UTF8)), *more)
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        cause = f"it lacks the field {error}" if isinstance(error, KeyError) else str(error)
        raise InputError(f"{name} is not a CMU_DoG file: {cause}; get the data again") from error


def _film(record: dict[str, Any]) -> tuple[int, tuple[Document, ...]]:
    index, title = int(record["wikiDocumentIdx"]), normalize(record["0"]["movieName"])
    values = [record["0"][name] for name in _INTRODUCTION_FIELDS]
    texts = [" ".join(" ".join(each) if isinstance(each, list) else str(each) for each in values)]
    texts += [record[str(section)] for section in range(1, _SECTIONS)]
    return index, tuple(
        Document(f"{index}_{section}", title, normalize(text)) for section, text in enumerate(texts)
    )


def _chat(record: dict[str, Any], stem: str, films: dict[int, tuple[Document, ...]]) -> FilmChat:
    film = int(record["wikiDocumentIdx"])
    if film not in films:
        raise ValueError(f"no file in WikiData has the index {film}")
    messages = tuple(
        (index, str(message["uid"]), text, int(message["docIdx"]))
        for index, message in enumerate(record["history"])
        if (text := normalize(message["text"]))
    )
    if not all(0 <= section < _SECTIONS for *_, section in messages):
        raise ValueError(f"a docIdx is not between 0 and {_SECTIONS - 1}")
    blank = len(record["history"]) - len(messages)
    return FilmChat(stem, film, tuple(sorted(record["whoSawDoc"])), messages, blank)
