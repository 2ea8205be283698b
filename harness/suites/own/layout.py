"""Which files of a suite's folder are what, and the folder's own options."""

import os
import re
from itertools import islice
from os.path import exists
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harness.errors import InputError, explain, name_some, unknown_name
from harness.notes import collected_notes, note
from harness.suites.own.converting import CONVERTED_SUFFIXES
from harness.suites.own.walking import entries_of, walk
from harness.suites.suite import split_name
from harness.userfiles.tables import read_table
from harness.userfiles.text import read_toml

MOST_FILES = 100_000
MOST_BYTES = 1 << 30
TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt")
DOCUMENT_SUFFIXES = (*TEXT_SUFFIXES, *CONVERTED_SUFFIXES)
QUESTION_COLUMNS = ("question", "user_input", "query", "input")
SPLITS = ("train", "valid", "test")

_OPENING_BYTES = 1 << 16
_TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json")
_SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx", ".ods")
_ROW_SUFFIXES = (*_TABLE_SUFFIXES, *_SHEET_SUFFIXES)
_CHUNKS = ("corpus", "chunks", "passages")
_QUESTIONS = ("questions", "queries", "qa", "faq", "tasks")
_DOCUMENTS = ("documents", "docs")
_DIALOGUES = ("dialogues", "dialogs", "conversations")
# A suite would be incomplete without a document in one of these forms.
_UNREADABLE = (".doc", ".odt", ".rtf", ".csv", ".xlsx")
_WORTH_NAMING = (
    *DOCUMENT_SUFFIXES, *_TABLE_SUFFIXES, *_UNREADABLE, ".tsv", ".yaml", ".yml", ".adoc",
)  # fmt: skip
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
    chunks: bool = False
    ask_last: bool = False


class Layout(NamedTuple):
    """A document's id is its path from `root`. A file of dialogues or qrels may name a split.

    `loose` documents have no folder of their own, so outputs may lie among them. Those that
    may be outputs are moved to `doubtful`.
    """

    root: Path
    documents: list[Path]
    dialogues: dict[Path, str | None]
    options: Options
    loose: bool
    qrels: dict[Path, str | None]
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
    options, grouped = _options(folder / "suite.toml"), [p for g in groups for p in _under(g)]
    chunks = [p for p in entries if p.stem.lower() in _CHUNKS and _is_file(p, _ROW_SUFFIXES)]
    if chunks and (options.chunks or not (folders or tables)):
        options = options.model_copy(update={"chunks": True})
    else:
        chunks = []
    qrels = {path: _split_in(Path(path.name.replace("qrels", ""))) for path in _qrels(entries)}
    dialogues = {
        path: _split_in(path.relative_to(folder))
        for path in _dialogue_files([p for p in entries if p not in (*tables, *chunks)], grouped)
    }
    others, loose = _others(folder, {*folders, *groups}), not (folders or tables or chunks)
    if loose:
        texts = (p for p in others if _is_file(p, TEXT_SUFFIXES) and p not in qrels)
        documents = [path for path in texts if not _is_output(path)]
    else:
        kinds = (*DOCUMENT_SUFFIXES, *_TABLE_SUFFIXES)
        documents = chunks or [p for p in inside if _is_file(p, kinds)] + tables
    read = {*documents, *dialogues, *qrels}
    unread = [
        path.relative_to(folder).as_posix()
        for path in (*inside, *grouped, *others)
        if path not in read
    ]
    hint = f" (not read: {name_some(unread)})" if unread else ""
    if not dialogues:
        raise InputError(
            f"{folder} has no dialogues{hint}; put them in dialogues.jsonl or questions.csv, or in "
            "train.jsonl, valid.jsonl and test.jsonl"
        )
    # Our own report may lie beside the questions, but other such files were meant as documents.
    meant = [p for p in others if p.suffix.lower() in CONVERTED_SUFFIXES and "htm" not in p.suffix]
    if not documents and (folders or meant):
        raise InputError(f"{folder} has no documents{hint}; put them in documents/")
    if unread:
        note(
            "These files of the suite's folder are read as neither documents nor dialogues", unread
        )
    if (size := sum(path.stat().st_size for path in read)) > MOST_BYTES:
        raise InputError(f"{folder} holds {size:,} bytes; the limit is {MOST_BYTES:,}")
    root = folders[0] if folders and not chunks else folder
    return Layout(root, documents, dialogues, options, loose, qrels)


def _qrels(entries: list[Path]) -> list[Path]:
    named = [path for path in entries if "qrels" in _words(path.name)]
    found = [each for path in named for each in (_under(path) if path.is_dir() else [path])]
    return [path for path in found if path.is_file() and _is_visible(path)]


def _dialogue_files(entries: list[Path], grouped: list[Path]) -> list[Path]:
    """Files of dialogues by name, else of questions by name, else any that holds either.

    Logs may lie in the same folder, and look much the same.
    """
    tables = [path for path in entries if _is_file(path, _ROW_SUFFIXES)]
    questions = [p for p in tables if _is_named(p, _QUESTIONS) and not _is_of_dialogues(p)]
    questions += [path for path in grouped if _is_file(path, _SHEET_SUFFIXES)]
    in_groups = [path for path in grouped if _is_file(path, _TABLE_SUFFIXES)]
    if in_groups or any(map(_is_of_dialogues, tables)) or not questions:
        found = [p for p in tables if _is_file(p, _TABLE_SUFFIXES) and _holds_dialogues(p)]
        if found or in_groups:
            return found + in_groups
    if questions:
        return questions
    if len(asking := list(filter(_holds_questions, tables))) > 1:
        names = name_some([path.name for path in asking])
        raise InputError(f"any of {names} could be the suite's; name that one questions")
    return asking


def _is_named(path: Path, names: tuple[str, ...] = ()) -> bool:
    words = set(_words(path.stem))
    return bool(words) and words <= {*_DIALOGUES, *SPLITS, *names}


def _is_of_dialogues(path: Path) -> bool:
    return _is_named(path) and path.suffix.lower() in _TABLE_SUFFIXES


def _holds_questions(path: Path) -> bool:
    try:
        with collected_notes():
            rows = read_table(path, "question", also=QUESTION_COLUMNS)
    except InputError:
        return False
    names = rows[0].cells.keys() if rows else set[str]()
    return "prediction" not in names and bool(names & {*QUESTION_COLUMNS, "conversations"})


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
    if _is_named(path):
        return True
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
        if len(words := set(_words(name)) - {*_DIALOGUES, *_QUESTIONS}) == 1 and words <= set(
            SPLITS
        ):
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
