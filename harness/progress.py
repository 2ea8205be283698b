"""Messages and progress bars. All go to standard error, which leaves standard output to results."""

import sys
from typing import Any

from tqdm import tqdm

from harness.process_group import ProcessGroup

_FORMAT = "  {desc}: {percentage:3.0f}% {bar:20} {n:,}/{total:,} {unit}, {remaining} left{postfix}"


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
