"""Errors that the command prints as one line, without a traceback."""

import difflib
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class HarnessError(Exception):
    """Work that could not finish, for a reason that the message gives."""


class InputError(HarnessError):
    """A mistake in an option or a file. The message names the cause and the remedy."""


def unknown_name(what: str, name: str, known: Iterable[str]) -> InputError:
    choices = sorted(known)
    by_folded = {choice.casefold(): choice for choice in choices}
    if close := difflib.get_close_matches(name.casefold(), by_folded, n=1):
        return InputError(f"unknown {what} {name!r}; did you mean {by_folded[close[0]]!r}?")
    return InputError(f"unknown {what} {name!r}; the choices are: {', '.join(choices) or 'none'}")


def name_some(names: Sequence[str], most: int = 3) -> str:
    shown = ", ".join(repr(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def describe(error: BaseException) -> str:
    """Any exception as one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, HarnessError) else f"{type(error).__name__}: {text}"


def explain(error: "ValidationError") -> str:
    """The first thing that pydantic found wrong, in one line."""
    first = error.errors()[0]
    why = first["msg"].removeprefix("Value error, ")
    where = ".".join(part for part in first["loc"] if isinstance(part, str))
    if not where:
        return why
    if first["type"] == "missing":
        return f"{where} is missing, and has no default"
    value = "" if isinstance(first["input"], dict) else f" cannot be {first['input']!r:.200}"
    return f"{where}{value}: {why[0].lower()}{why[1:]}"
