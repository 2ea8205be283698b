"""A sweep's keys and values, as the flags, a configuration file or Python give them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from harness.credentials import hidden, split_commas
from harness.errors import InputError

MOST_POINTS = 256


def grid_of(given: Any) -> dict[str, tuple[Any, ...]]:
    """From a mapping of keys to their values, or from texts such as `beams=1,4`."""
    if isinstance(given, Mapping):
        return {key: _values(key, values) for key, values in given.items()}
    grid: dict[str, tuple[Any, ...]] = {}
    for text in given if isinstance(given, list | tuple) else [given]:
        key, equals, values = (part.strip() for part in str(text).partition("="))
        if not (key and equals):
            raise InputError(f"--sweep takes KEY=A,B,..., which {hidden('', text)!r} is not")
        if key in grid:
            raise InputError(f"{key} is swept twice; give all its values at once, as {key}=A,B")
        grid[key] = _values(key, values)
    return grid


def _values(key: str, given: Any) -> tuple[Any, ...]:
    if isinstance(given, str):
        # No argument of a command can hold a NUL, so it can stand for an escaped comma.
        parts = split_commas(given.replace(r"\,", "\0"))
        given = [each.replace("\0", ",").strip() for each in parts]
        if "" in given:
            raise InputError(f"the sweep of {key} has an empty value; give {key}=A,B,...")
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(f"the sweep of {key} needs a list of values")
    if not (values := tuple(given)):
        raise InputError(f"the sweep of {key} has no values")
    return values


def check_grid(
    grid: Mapping[str, Sequence[Any]], select: str | None, settings: Mapping[str, Any]
) -> None:
    if select and not grid:
        raise InputError("--select chooses among the values of a sweep; add --sweep KEY=A,B,...")
    if grid and not select:
        raise InputError("name the metric that selects the sweep's winner, as in --select f1")
    for key in grid.keys() & settings.keys():
        raise InputError(f"{key} is both set and swept; keep one")
    if (size := math.prod(map(len, grid.values()))) > MOST_POINTS:
        raise InputError(f"the grid has {size:,} points, and a sweep takes at most {MOST_POINTS}")
