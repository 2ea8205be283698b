"""A user's file as text."""

import tomllib
from pathlib import Path
from typing import Any

from harness.errors import InputError

MAX_FILE_BYTES = 512 << 20
MAX_SETTINGS_BYTES = 1 << 20


def read_text(path: Path, limit: int = MAX_FILE_BYTES) -> str:
    """The encoding is that of the byte-order mark, else UTF-8, else Windows-1252."""
    from bs4.dammit import UnicodeDammit

    try:
        with path.open("rb") as file:
            too_large = path.stat().st_size > limit
            content = b"" if too_large else file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if too_large or len(content) > limit:
        raise InputError(f"{path} is over the limit of {limit >> 20} MiB")
    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if "\0" in text:
        raise InputError(f"{path} is not a text file; save it as plain text, in UTF-8")
    return text


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_SETTINGS_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
