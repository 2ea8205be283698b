"""Which files of a suite's folder are what, and the folder's own options."""

import os
import re
from itertools import islice
from os.path import exists
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harness.errors import InputError, explain, name_some, unknown_name
from harness.notes import note
from harness.suites.own.walking import entries_of, walk
from harness.suites.suite import split_name
from harness.userfiles.text import read_toml

MOST_FILES = 100_000
MOST_BYTES = 1 << 30
TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")
SPLITS = ("train", "valid", "test")

_OPENING_BYTES = 1 << 16
_TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json")
_DOCUMENTS = ("documents", "docs")
_DIALOGUES = ("dialogues", "dialogs", "conversations")
# A suite would be incomplete without a document in one of these forms.
_UNREADABLE = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".html", ".htm", ".rst", ".csv", ".xlsx")
_WORTH_NAMING = (*TEXT_SUFFIXES, *_TABLE_SUFFIXES, *_UNREADABLE, ".tsv", ".yaml", ".yml", ".adoc")
# A store, a Python environment and a conda environment.
_MARKS_OF_TOOLS = ("store.json", "pyvenv.cfg", "conda-meta")
# How the Markdown of `harness report` and `harness leaderboard build` starts.
_OUR_MARKDOWN = re.compile(rb"# Leaderboards\n|[^#\n].*\n\n\| .*\n\|(?::--\|)+(?:--:\|)+\n")

SplitShare = Annotated[float, Field(gt=0, le=0.45)]


class Options(BaseModel):
    """What suite.toml may set."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: int = 0
    valid_share: SplitShare = 0.1
    test_share: SplitShare = 0.1
    passage_words: Annotated[int, Field(ge=10, le=10_000)] = 150
    retrieval: bool = False


class Layout(NamedTuple):
    """A document's id is its path from `root`. A file of dialogues may name their split.

    `loose` documents have no folder of their own, so outputs may lie among them. Those that
    may be outputs are moved to `doubtful`.
    """

    root: Path
    documents: list[Path]
    dialogues: dict[Path, str | None]
    options: Options
    loose: bool
    doubtful: tuple[str, ...] = ()


def find_files(folder: Path) -> Layout:
    """Outputs, such as reports and predictions, may lie in the same folder."""
    entries = list(filter(_is_visible, entries_of(folder)))
    named = [path for path in entries if path.stem.lower() in _DOCUMENTS]
    folders = [path for path in named if path.is_dir()]
    if len(folders) > 1:
        raise InputError(f"{folder} has both {folders[0].name}/ and {folders[1].name}/; keep one")
    tables = [path for path in named if _is_file(path, _TABLE_SUFFIXES)]
    groups = [path for path in entries if path.is_dir() and path.name.lower() in _DIALOGUES]
    inside = _under(folders[0]) if folders else []
    for path in (path for path in inside if _is_file(path, _UNREADABLE)):
        raise InputError(f"cannot read {path}; save it as Markdown or text, or move it away")
    grouped = [path for each in groups for path in _under(each)]
    candidates = [path for path in entries if path not in tables and _holds_dialogues(path)]
    dialogues = {
        path: _split_in(path.relative_to(folder))
        for path in (*candidates, *grouped)
        if _is_file(path, _TABLE_SUFFIXES)
    }
    others, loose = _others(folder, {*folders, *groups}), not (folders or tables)
    if loose:
        documents = [p for p in others if _is_file(p, TEXT_SUFFIXES) and not _is_output(p)]
    else:
        documents = [p for p in inside if _is_file(p, (*TEXT_SUFFIXES, *_TABLE_SUFFIXES))] + tables
    read = {*documents, *dialogues}
    unread = [
        path.relative_to(folder).as_posix()
        for path in (*inside, *grouped, *others)
        if path not in read
    ]
    hint = f" (not read: {name_some(unread)})" if unread else ""
    if not dialogues:
        raise InputError(
            f"{folder} has no dialogues{hint}; put them in dialogues.jsonl, or in train.jsonl, "
            "valid.jsonl and test.jsonl"
        )
    if not documents:
        raise InputError(
            f"{folder} has no documents{hint}; put .md, .txt or .jsonl files in documents/"
        )
    if unread:
        note(
            "These files of the suite's folder are read as neither documents nor dialogues", unread
        )
    if (size := sum(path.stat().st_size for path in read)) > MOST_BYTES:
        raise InputError(f"{folder} holds {size:,} bytes; the limit is {MOST_BYTES:,}")
    root = folders[0] if folders else folder
    return Layout(root, documents, dialogues, _options(folder / "suite.toml"), loose)


def _is_visible(path: Path) -> bool:
    return not path.name.startswith(".")


def _is_file(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.suffix.lower() in suffixes and _is_visible(path) and path.is_file()


def _under(folder: Path) -> list[Path]:
    found = list(islice(walk(folder, _is_visible), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise InputError(f"{folder} is over the limit of {MOST_FILES:,} files")
    return found


def _others(folder: Path, known: set[Path]) -> list[Path]:
    """The files outside the `known` folders that could be meant as data."""

    def enters(path: Path) -> bool:
        of_tools = any(exists(path / name) for name in _MARKS_OF_TOOLS)
        closed = of_tools or path.name == "node_modules" or not os.access(path, os.R_OK)
        return _is_visible(path) and path not in known and not closed

    found = list(islice(walk(folder, enters), MOST_FILES + 1))
    if len(found) > MOST_FILES:
        raise InputError(
            f"{folder} is over the limit of {MOST_FILES:,} files; give the suite its own folder"
        )
    return [
        path
        for path in found
        if path.suffix.lower() in _WORTH_NAMING and _is_visible(path)
        if not (path.parent == folder and path.stem.lower() == "readme")
    ]


def _opening(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_OPENING_BYTES).replace(b"\0", b"")


def _is_output(path: Path) -> bool:
    return bool(_OUR_MARKDOWN.match(_opening(path)))


def _words(name: str) -> list[str]:
    return [split_name(word) for word in re.findall("[a-z]+", name.lower())]


def _holds_dialogues(path: Path) -> bool:
    """By its name or, since predictions and scores may lie beside it, by how it starts."""
    words = set(_words(path.stem))
    if words and words <= {*_DIALOGUES, *SPLITS}:
        return True
    if path.suffix.lower() not in _TABLE_SUFFIXES or not path.is_file():
        return False
    keys = set(re.findall(rb'"(messages|prediction)"\s*:', _opening(path).lower()))
    found = keys == {b"messages"}
    if found and (splits := sorted(words.intersection(SPLITS))):
        raise InputError(
            f"cannot tell whether {path} is the {splits[0]} split; "
            f"name it {splits[0]}{path.suffix}, or move it into dialogues/"
        )
    return found


def _split_in(path: Path) -> str | None:
    """Only a name that says nothing else is a split's: `driving-test.jsonl` is not."""
    for name in (path.stem, path.parent.name):
        if len(words := set(_words(name)) - set(_DIALOGUES)) == 1 and words <= set(SPLITS):
            return words.pop()
    return None


def _options(path: Path) -> Options:
    table = {key.lower(): value for key, value in read_toml(path).items()} if path.exists() else {}
    for name in table.keys() - Options.model_fields.keys():
        raise unknown_name(f"option in {path}:", name, Options.model_fields)
    try:
        return Options(**table)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from error
