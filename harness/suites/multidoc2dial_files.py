"""Reading MultiDoc2Dial's files (Feng et al., 2021), from the archive or its folder."""

import codecs
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import orjson

from harness.errors import InputError
from harness.suites.archives import read_members
from harness.suites.passages import Phrase, Source
from harness.text import normalize

SPLITS = ("train", "validation", "test")
_MEMBER = re.compile(r"(?:^|/)multidoc2dial_(?:doc|dial_(?P<split>train|validation|test))\.json$")

Parsed = TypeVar("Parsed")


class ServiceMessage(NamedTuple):
    """`cited` are (document, span id) pairs."""

    id: str
    role: str
    act: str
    text: str
    cited: tuple[tuple[str, str], ...]


class ServiceDialogue(NamedTuple):
    id: str
    domain: str
    messages: tuple[ServiceMessage, ...]


class Corpus(NamedTuple):
    sources: list[Source]
    dialogues: dict[str, list[ServiceDialogue]]


def read_corpus(path: Path) -> Corpus:
    """Any of the dialogue files may be missing."""
    files: dict[str | None, tuple[str, bytes]] = {}
    for match, content in read_members(path, _MEMBER):
        if match["split"] in files:
            raise InputError(f"{path} holds two copies of {match[0]}; pass one copy of the data")
        files[match["split"]] = match.string, content
    if None not in files or len(files) == 1:
        missing = "multidoc2dial_dial_*.json" if None in files else "multidoc2dial_doc.json"
        raise InputError(
            f"{path} has no {missing}; pass MultiDoc2Dial's zip archive or unpacked folder"
        )
    dialogues = {name: _parse(_dialogues, *files[name]) for name in SPLITS if name in files}
    return Corpus(parse_documents(*files[None]), dialogues)


def parse_documents(name: str, content: bytes) -> list[Source]:
    return _parse(_sources, name, content)


def check_citations(
    split: str, dialogues: list[ServiceDialogue], sources: Mapping[str, Source]
) -> None:
    for dialogue in dialogues:
        for message in dialogue.messages:
            for document, span in message.cited:
                if document not in sources or span not in sources[document].phrases:
                    what = (
                        f"span {span!r} of " if document in sources else ""
                    ) + f"document {document!r}"
                    raise InputError(
                        f"multidoc2dial_dial_{split}.json: turn {message.id} of dialogue "
                        f"{dialogue.id} cites {what}, which multidoc2dial_doc.json does not have"
                    )


def _parse(reader: Callable[[Any], Parsed], name: str, content: bytes) -> Parsed:
    try:
        with _within("the file"):
            return reader(orjson.loads(content.removeprefix(codecs.BOM_UTF8)))
    except _Malformed as error:
        raise InputError(f"{name} is not in MultiDoc2Dial's format: {error}") from error


class _Malformed(Exception):
    pass


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except KeyError as error:
        raise _Malformed(f"{place} lacks the field {error}") from error
    except orjson.JSONDecodeError as error:
        raise _Malformed(f"it is not valid JSON in UTF-8 ({error})") from error
    except ValueError as error:
        raise _Malformed(f"in {place}, {error}") from error
    except (TypeError, AttributeError) as error:
        raise _Malformed(f"{place} has a field of the wrong type ({error})") from error


def _sources(record: Any) -> list[Source]:
    sources: dict[str, Source] = {}
    for documents in record["doc_data"].values():
        for name, document in documents.items():
            with _within(f"document {name!r}"):
                if name in sources:
                    raise ValueError("the id is that of a document in another domain")
                text = _text(document["doc_text"])
                phrases = {key: _phrase(key, span, text) for key, span in document["spans"].items()}
                sources[name] = Source(name, _text(document["title"]), text, phrases)
    if not any(source.phrases for source in sources.values()):
        raise ValueError("no document has any span")
    return list(sources.values())


def _phrase(name: str, span: Any, document: str) -> Phrase:
    start, end = int(span["start_sp"]), int(span["end_sp"])
    if not 0 <= start <= min(end, len(document)):
        raise ValueError(f"span {name!r} runs from {start} to {end}, outside the text")
    parents = tuple(_text(each["text"]) for each in span["parent_titles"])
    title, text = _text(span["title"]), _text(span["text_sp"])
    return Phrase(start, end, str(span["id_sec"]), title, parents, text)


def _dialogues(record: Any) -> list[ServiceDialogue]:
    dialogues: dict[str, ServiceDialogue] = {}
    for domain, group in record["dial_data"].items():
        for number, dialogue in enumerate(group, 1):
            with _within(f"dialogue {number} of {domain!r}"):
                name, messages = str(dialogue["dial_id"]), tuple(map(_message, dialogue["turns"]))
                if name in dialogues:
                    raise ValueError(f"the id {name!r} is that of an earlier dialogue")
                if len({message.id for message in messages}) < len(messages):
                    raise ValueError("two turns have the same turn_id")
                dialogues[name] = ServiceDialogue(name, domain, messages)
    return list(dialogues.values())


def _message(turn: Any) -> ServiceMessage:
    if (role := turn["role"].strip().lower()) not in ("user", "agent"):
        raise ValueError(f"a role is {turn['role']!r}, not user or agent")
    cited = tuple((_text(r["doc_id"]), str(r["id_sp"])) for r in turn.get("references", ()))
    text = normalize(turn["utterance"])
    return ServiceMessage(str(turn["turn_id"]), role, _text(turn.get("da", "")), text, cited)


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError(f"{type(value).__name__}, not text")
    return value
