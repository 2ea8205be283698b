"""Rows that are written down as they come, so that interrupted work can go on from them."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from harness.files import json_lines


class Journal:
    """A file of JSON Lines that several threads may add to, and that a kill may cut off."""

    def __init__(self, path: Path) -> None:
        # Absolute, since a user's code may change the current folder.
        self.path, self._writing = path.absolute(), threading.Lock()

    def append(self, *rows: object) -> None:
        self.append_lines(json_lines(rows))

    def append_lines(self, lines: bytes) -> None:
        with self._writing, self.path.open("ab") as file:
            file.write(b"\n" + lines)  # on a new line, in case the last was cut off

    def __iter__(self) -> Iterator[Any]:
        """Every whole row, oldest first."""
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            for line in file:
                with suppress(orjson.JSONDecodeError):
                    yield orjson.loads(line)
