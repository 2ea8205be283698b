"""Which files of a suite's folder are what, and the folder's own options."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from harness.errors import InputError, unknown_name
from harness.suites.suite import split_name
from harness.systems.settings import explain
from harness.userfiles.text import read_toml

MOST_FILES = 100_000
MOST_BYTES = 1 << 30
TEXT_SUFFIXES = (".md", ".markdown", ".txt")
SPLITS = ("train", "valid", "test")

_OPENING_BYTES = 1 << 16
_TABLE_SUFFIXES = (".jsonl", ".ndjson", ".json")
_DOCUMENTS = ("documents", "docs")
_DIALOGUES = ("dialogues", "dialogs", "conversations")
# A document in these forms would otherwise be left out without a word.
_UNREADABLE = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".html", ".htm", ".rst", ".csv", ".xlsx")

Share = Annotated[float, Field(gt=0, le=0.45)]


class Options(BaseModel):
    """What suite.toml may set."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    seed: int = 0
    valid_share: Share = 0.1
    test_share: Share = 0.1
    passage_words: Annotated[int, Field(ge=10, le=10_000)] = 150
    retrieval: bool = False


class Layout(NamedTuple):
    """A document's id is its path from `root`. A file of dialogues may name their split."""

    root: Path
    documents: list[Path]
    dialogues: dict[Path, str | None]
    options: Options


def find_files(folder: Path) -> Layout:
    """Outputs, such as reports and predictions, may lie in the same folder."""
    entries = [path for path in sorted(folder.iterdir()) if not path.name.startswith(".")]
    root, documents = _documents(folder, entries)
    candidates = [path for path in entries if path not in documents and _holds_dialogues(path)]
    for each in (path for path in entries if path.is_dir() and path.name.lower() in _DIALOGUES):
        candidates += _under(each)
    dialogues = {
        path: _split_in(path.relative_to(folder))
        for path in candidates
        if path.suffix.lower() in _TABLE_SUFFIXES
    }
    if not dialogues:
        raise InputError(
            f"{folder} has no dialogues; put them in dialogues.jsonl, or in train.jsonl, "
            "valid.jsonl and test.jsonl"
        )
    if not documents:
        raise InputError(f"{folder} has no documents; put .md, .txt or .jsonl files in documents/")
    if (size := sum(path.stat().st_size for path in (*documents, *dialogues))) > MOST_BYTES:
        raise InputError(f"{folder} holds {size:,} bytes; the limit is {MOST_BYTES:,}")
    return Layout(root, documents, dialogues, _options(folder / "suite.toml"))


def _documents(folder: Path, entries: list[Path]) -> tuple[Path, list[Path]]:
    named = [path for path in entries if path.stem.lower() in _DOCUMENTS]
    folders = [path for path in named if path.is_dir()]
    tables = [path for path in named if path.suffix.lower() in _TABLE_SUFFIXES]
    if len(folders) > 1:
        raise InputError(f"{folder} has both {folders[0].name}/ and {folders[1].name}/; keep one")
    if not (folders or tables):
        loose = [path for path in entries if path.suffix.lower() in TEXT_SUFFIXES]
        return folder, [path for path in loose if path.stem.lower() != "readme"]
    inside = _under(folders[0]) if folders else []
    for path in (path for path in inside if path.suffix.lower() in _UNREADABLE):
        raise InputError(f"cannot read {path}; save it as Markdown or text, or move it away")
    readable = [
        path for path in inside if path.suffix.lower() in (*TEXT_SUFFIXES, *_TABLE_SUFFIXES)
    ]
    return (folders[0] if folders else folder), readable + tables


def _under(folder: Path) -> list[Path]:
    found = []
    for path in folder.rglob("*"):
        hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
        if not hidden and path.is_file():
            found.append(path)
        if len(found) > MOST_FILES:
            raise InputError(f"{folder} is over the limit of {MOST_FILES:,} files")
    return sorted(found)


def _words(name: str) -> list[str]:
    return [split_name(word) for word in re.findall("[a-z]+", name.lower())]


def _holds_dialogues(path: Path) -> bool:
    """By its name or, since predictions and scores may lie beside it, by how it starts."""
    words = set(_words(path.stem))
    if words and words <= {*_DIALOGUES, *SPLITS}:
        return True
    if path.suffix.lower() not in _TABLE_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        found = bool(
            re.search(rb'"messages"\s*:', file.read(_OPENING_BYTES).replace(b"\0", b""), re.I)
        )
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
