"""Which of the files that the commands need go into the export, and why any does not."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from harness.commands.rerun import screening
from harness.commands.rerun.project import Need
from harness.errors import InputError
from harness.files import hash_bytes, hash_file, hash_folder, hash_value
from harness.store.store import MARKER

CHANGED = "it has changed since it was used"
TAKEN = "another file has its place"

_MOST_BYTES = 1 << 20
_CONFIGURATION_SUFFIXES = (".toml", ".yaml", ".yml", ".ini", ".cfg", ".j2", ".jinja", ".jinja2")
# A `.txt` or `.json` file may as well be data, so its name or its folder's has to say otherwise.
_CONFIGURATION_NAME = re.compile(r"prompt|template|rubric|config|setting|instruction", re.I)
_TEXT_SUFFIXES = (".txt", ".md", ".json", ".prompt")


@dataclass
class Decision:
    """A file or folder is left out if there is a reason `why`. `members` are otherwise its files,
    by place, and `skipped` the places of any that a folder goes without.
    """

    why: str | None = None
    members: dict[str, bytes | Path] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def asked_for(needs: Sequence[Need], include: Sequence[Path], here: Path) -> list[Need]:
    """Those of `include` that no command is known to need, such as a README."""
    more = []
    for path in include:
        source = Path(os.path.abspath(path.expanduser()))
        if not source.exists():
            raise InputError(f"--include {path}: there is no such file or folder")
        if any(_is_within(need.source, source) for need in needs):
            continue
        if not source.is_relative_to(here):
            raise InputError(f"--include {path}: no command needs it, and it is not in this folder")
        more.append(Need(source.relative_to(here).as_posix(), source, None, "data", optional=True))
    return more


def review(
    needs: Iterable[Need], include: Sequence[Path], data: Iterable[str]
) -> dict[Need, Decision]:
    """`data` are the texts of the scored examples."""
    decisions, unasked = {}, {}
    for need in dict.fromkeys(needs):
        named = any(_is_within(need.source, p) and _is_within(p, need.source) for p in include)
        asked = any(_is_within(need.source, path) for path in include)
        decisions[need] = decision = _decide(need, asked, named)
        if not asked and isinstance(content := decision.members.get(need.place), bytes):
            unasked[need] = content.decode(errors="replace")
    for need in screening.quoting(unasked, data):
        decisions[need] = Decision("it quotes the data")
    owners: dict[str, Need] = {}
    for need in sorted(decisions, key=lambda each: bool(decisions[each].why)):
        first = owners.setdefault(need.place, need)
        same = first.source == need.source or (first.hash and first.hash == need.hash)
        if not same and decisions[need].why != CHANGED:
            decisions[need] = Decision(TAKEN)
    return decisions


def _decide(need: Need, asked: bool, named: bool) -> Decision:
    """It was `asked` for if `--include` has it or a folder above it, and `named` if itself."""
    source = need.source
    if not (source.is_file() or source.is_dir()):
        return Decision("it is not here")
    names = (source, source.resolve())
    if not named and source.is_file() and any(map(screening.has_secret_name, names)):
        return Decision("its name is that of a file of secrets")
    if not asked and (why := _needs_asking(need)):
        return Decision(why)
    if source.is_dir():
        return _folder(need)
    if source.stat().st_size > _MOST_BYTES or need.kind == "data":
        changed = need.hash and hash_file(source) != need.hash
        return Decision(CHANGED) if changed else Decision(members={need.place: source})
    content = source.read_bytes()
    if need.hash and hash_bytes(content) != need.hash:
        return Decision(CHANGED)
    if not named and (why := _objection(content, need, asked)):
        return Decision(why)
    return Decision(members={need.place: content})


def _needs_asking(need: Need) -> str | None:
    if need.kind == "data":
        return "it is data"
    if need.far:
        return "it lies outside the project"
    if need.source.is_dir():
        return "it is a folder"
    if not need.hash:
        return "its hash was not recorded, so it may have changed"
    if need.source.stat().st_size > _MOST_BYTES:
        return f"it is over {_MOST_BYTES >> 20} MiB"
    if need.kind == "file" and not _is_configuration(need):
        return "it may be data"
    return None


def _is_configuration(need: Need) -> bool:
    suffix = need.source.suffix.lower()
    is_named_so = suffix in _TEXT_SUFFIXES and _CONFIGURATION_NAME.search(need.place)
    return bool(is_named_so) or suffix in _CONFIGURATION_SUFFIXES


def _objection(content: bytes, need: Need, asked: bool) -> str | None:
    if b"\0" in content:  # such as UTF-16, in which no secret would be seen
        return None if asked else "it is not plain text in UTF-8"
    text = content.decode("utf-8-sig", errors="replace")
    if line := screening.line_of_secret(text, is_python=need.kind == "code"):
        return f"line {line} may hold a secret"
    if line := screening.line_of_folder(text):
        return f"line {line} names a folder of the machine that it ran on"
    return None


def _folder(need: Need) -> Decision:
    if need.hash and hash_value(hash_folder(need.source)) != need.hash:
        return Decision(CHANGED)
    decision = Decision()
    for path, private in _walk(need.source):
        place = (need.place / path.relative_to(need.source)).as_posix()
        if private:
            decision.skipped.append(place)
        else:
            decision.members[place] = path
    return decision


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[tuple[Path, bool]]:
    """Through links, as a suite's folder is read. Each file says whether it is a private one."""
    for path in sorted(folder.iterdir()):
        if path.name == "__pycache__" or path.resolve() in above:
            continue
        if screening.is_private_file(path) or (path / MARKER).is_file():
            yield path, True
        elif path.is_dir():
            yield from _walk(path, above | {folder.resolve()})
        elif path.is_file():
            yield path, _may_be_secret(path.resolve())


def _may_be_secret(path: Path) -> bool:
    """Of a folder's files only code and configuration are read: data is full of addresses."""
    suffix = path.suffix.lower()
    if suffix in (".py", *_CONFIGURATION_SUFFIXES) and path.stat().st_size <= _MOST_BYTES:
        text = path.read_text("utf-8-sig", errors="replace")
        if screening.line_of_secret(text, is_python=suffix == ".py"):
            return True
    return screening.is_private_file(path) or (suffix != ".md" and screening.has_secret_name(path))


def _is_within(path: Path, folder: Path) -> bool:
    return path.expanduser().resolve().is_relative_to(folder.expanduser().resolve())
