"""A user's file as text."""

import tomllib
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.notes import note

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
    if not content:
        return ""
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or ""
    if "\0" in text:
        raise InputError(f"{path} is not a text file; save it as plain text, in UTF-8")
    if decoded.contains_replacement_characters or not encoding.startswith("utf"):
        _require_windows_1252(path, content, encoding)
        note(
            "Not UTF-8, so read as Windows-1252. Any other encoding is garbled by that, and must "
            "be saved as UTF-8",
            [path.name],
        )
    # Files that were joined end to end have byte-order marks within.
    return text.replace("\ufeff", "")


def _require_windows_1252(path: Path, content: bytes, encoding: str) -> None:
    """One damaged line of a UTF-8 file must not change how all the others are read."""
    lines = [line.decode(errors="replace") for line in content.splitlines()]
    damaged = [number for number, line in enumerate(lines, 1) if "\ufffd" in line]
    partly_utf8 = any(
        sum(not letter.isascii() for letter in line) >= 2 * line.count("\ufffd")
        for line in lines
        if not line.isascii()
    )
    if partly_utf8 or encoding != "windows-1252":
        where = f"{path}, line {damaged[0]}" if damaged else path
        raise InputError(
            f"{where} is not valid UTF-8, and the file is not in the encoding Windows-1252 "
            "either; repair the line, or save the file as UTF-8"
        )


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path, MAX_SETTINGS_BYTES))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
