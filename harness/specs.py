"""The `NAME,KEY=VALUE,...` form in which models and metrics are named."""

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any, TypeVar

from harness.errors import InputError

Name = TypeVar("Name", bound=str | PathLike[Any])


def assignments(pairs: Iterable[str]) -> dict[str, str]:
    settings = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(
                f"{pair!r} is not KEY=VALUE; to name several models or metrics, repeat the option"
            )
        settings[key] = value
    return settings


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    name, *pairs = spec.split(",")
    return name.strip(), assignments(pairs)


def unique(labels: Iterable[str]) -> list[str]:
    """The labels, with a number after any that is taken."""
    given: list[str] = []
    for label in labels:
        free, number = label, 1
        while free in given:
            number += 1
            free = f"{label}-{number}"
        given.append(free)
    return given


def listed(names: Name | Sequence[Name]) -> list[Name]:
    """A lone name is a list of one, not a sequence of letters."""
    return [names] if isinstance(names, str | PathLike) else list(names)
