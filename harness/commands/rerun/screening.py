"""Why a file should not go to a stranger unasked: a secret, a folder of ours, or the data's text.

Each test errs towards leaving a file out, since the user can still ask for it by name.
"""

import ast
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import TypeVar

from harness.credentials import hidden, is_secret_name, scrubbed

Key = TypeVar("Key")

QUOTED_WORDS = 8

_KEY_SUFFIXES = (".env", ".pem", ".key", ".p12", ".pfx", ".keytab")
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY")
# Letters and digits that make no word, but for a pinned revision.
_RANDOM = re.compile(r"(?<![A-Za-z0-9@])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{24,}")
_PINS_A_REVISION = re.compile(r"revision|commit|sha", re.IGNORECASE)
_ASSIGNMENT = re.compile(r"""(?<![\w-])(?=([\w-]+)["']?[ \t]*[:=]\s*["'\[]*([^\s"',]+))""")
# Where a value comes from, and not the value.
_REFERENCE = re.compile(r"[A-Z]+(_[A-Z]+)+|[$<{].*|none|null|true|false")
_ABSOLUTE = re.compile(r"""(?:(?<![\w.}/)\]])|(?<=///)|(?<=://))/([\w.@+-]+)/([\w.@+-]+)""")
_ON_A_DRIVE = re.compile(r"(?<!\w)[A-Za-z]:(\\+|/)[\w .-]{2,}[\\/]")
_HOMES = ("home", "Users")
_SYSTEM = ("usr", "bin", "dev", "etc", "proc", "sys", "lib")


def is_private_file(path: PurePath) -> bool:
    """By its name alone, even among the files of a data set."""
    return path.name.startswith((".", "id_rsa", "id_ed25519")) or path.suffix in _KEY_SUFFIXES


def has_secret_name(path: PurePath) -> bool:
    return is_private_file(path) or is_secret_name(path.stem)


def line_of_secret(text: str, is_python: bool) -> int | None:
    found = [number for number, line in enumerate(text.split("\n"), 1) if _looks_secret(line)]
    try:
        values = list(_python_values(text) if is_python else _assigned_values(text))
    except (SyntaxError, ValueError, RecursionError):
        values = list(_assigned_values(text))
    for number, name, value in values:
        if not _REFERENCE.fullmatch(value) and hidden(name, value) != value:
            return min([number, *found])
    return min(found, default=None)


def _looks_secret(line: str) -> bool:
    if _PRIVATE_KEY.search(line) or scrubbed(line) != line:
        return True
    return bool(_RANDOM.search(line)) and not _PINS_A_REVISION.search(line)


def _assigned_values(text: str) -> Iterator[tuple[int, str, str]]:
    """Each with its line and name. A whole line is one too, for the addresses in it."""
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        yield number, "", line
        # In YAML a value may stand on the next line.
        for found in _ASSIGNMENT.finditer("\n".join(lines[number - 1 : number + 1])):
            if found.start() < len(line):
                yield number, found[1], found[2]


def _python_values(source: str) -> Iterator[tuple[int, str, str]]:
    """Only a literal can be a secret: `token=token` is none. A comment is read as plain text."""
    for node in ast.walk(ast.parse(source)):
        for name, value in [("", node), *_named_parts(node)]:
            parts: list[ast.AST | None] = [value]
            if isinstance(value, ast.Tuple | ast.List):
                parts = list(value.elts)
            elif isinstance(value, ast.BoolOp):
                parts = list(value.values)
            for part in parts:
                if isinstance(part, ast.Constant) and isinstance(part.value, str):
                    yield part.lineno, name, part.value
    comments = "\n".join(line.partition("#")[2] for line in source.split("\n"))
    yield from _assigned_values(comments)


def _named_parts(node: ast.AST) -> Iterator[tuple[str, ast.AST | None]]:
    match node:
        case ast.Assign(targets=[target, *_], value=value) | ast.AnnAssign(target, value=value):
            yield ast.unparse(target).strip("'\"]"), value
        case ast.keyword(arg=str(name), value=given):
            yield name, given
        case ast.Dict(keys, values):
            for key, each in zip(keys, values, strict=True):
                if isinstance(key, ast.Constant):
                    yield str(key.value), each
        case ast.Call(args=[ast.Constant(str(name)), default]):  # such as os.getenv's
            yield name, default
        case ast.arguments():
            positional = [*node.posonlyargs, *node.args][::-1]
            for arguments, defaults in (
                (positional, node.defaults[::-1]),
                (node.kwonlyargs, node.kw_defaults),
            ):
                yield from zip([each.arg for each in arguments], defaults, strict=False)


def line_of_folder(text: str) -> int | None:
    """The first that names a folder of this machine, or anyone's home."""
    for number, line in enumerate(text.split("\n"), 1):
        if _ON_A_DRIVE.search(line):
            return number
        for top, inner in _ABSOLUTE.findall(line):
            if top in _HOMES or (top not in _SYSTEM and os.path.exists(f"/{top}/{inner}")):
                return number
    return None


def quoting(files: Mapping[Key, str], data: Iterable[str]) -> set[Key]:
    """The files that have `QUOTED_WORDS` words in a row of any of the data's texts."""
    owners: dict[tuple[str, ...], list[Key]] = {}
    for key, text in files.items():
        for run in set(_runs(text)):
            owners.setdefault(run, []).append(key)
    if not owners:
        return set()
    return {key for text in data for run in owners.keys() & _runs(text) for key in owners[run]}


def _runs(text: str) -> Iterator[tuple[str, ...]]:
    words = re.findall(r"\w+", text.lower())
    return zip(*(words[start:] for start in range(QUOTED_WORDS)), strict=False)
