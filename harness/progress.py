"""Messages and progress bars. All go to standard error, which leaves standard output to results."""

import os
import re
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from harness.process_group import ProcessGroup

_FORMAT = "  {desc}: {percentage:3.0f}% {bar:20} {n:,}/{total:,} {unit}, {remaining} left{postfix}"
_BAR_LINE = re.compile(r"  .+: +\d+% .+ left")


def say(message: str) -> None:
    if ProcessGroup.launched().is_main:
        tqdm.write(message, file=sys.stderr)


class _LogLines(tqdm):  # type: ignore[type-arg]
    """A bar for a log file: whole lines, which are never redrawn."""

    def display(self, msg: str | None = None, pos: int | None = None) -> None:
        if msg is None:
            print(self, file=sys.stderr, flush=True)

    def clear(self, nolock: bool = False) -> None:
        pass


def progress(label: str, total: int, unit: str, done: int = 0) -> "tqdm[Any]":
    """A bar with the time left. Quick work never shows one."""
    terminal = sys.stderr.isatty()
    return (tqdm if terminal else _LogLines)(
        desc=label,
        total=total,
        initial=done,
        unit=unit,
        delay=1,
        mininterval=0.2 if terminal else 15,
        miniters=1,
        ncols=None if terminal else 200,
        bar_format=_FORMAT,
        leave=False,
        disable=not ProcessGroup.launched().is_main,
    )


class FollowedLog:
    """Shows here what another process adds to its log. On a terminal its bars take one line."""

    def __init__(self, path: Path, label: str) -> None:
        path.touch()
        self._file, self._label = path.open(encoding="utf-8", errors="replace"), label
        self._file.seek(0, os.SEEK_END)
        self._bar = tqdm(bar_format="{desc}", leave=False, disable=not sys.stderr.isatty())

    def show(self) -> None:
        for line in self._file.read().splitlines():
            has_label = line.lstrip().startswith((f"{self._label}:", f"{self._label} "))
            named = line if has_label else f"  {self._label}: {line.strip()}"
            redrawn = _BAR_LINE.match(line) and not self._bar.disable
            self._bar.set_description_str(named if redrawn else "")
            if not redrawn:
                say(named)

    def close(self) -> None:
        self.show()
        self._bar.close()
        self._file.close()
