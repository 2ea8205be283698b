"""The `NAME,KEY=VALUE,...` form in which models and metrics are named."""

import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import PurePath
from typing import Any, TypeVar

from harness.credentials import hidden, split_commas
from harness.errors import InputError

Name = TypeVar("Name", bound=str | PathLike[Any])


def assignments(pairs: Iterable[str]) -> dict[str, str]:
    settings: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not (key and equals):
            raise InputError(
                f"{hidden('', pair)!r} is not KEY=VALUE; "
                "to name several models or metrics, repeat the option"
            )
        if settings.setdefault(key, value) != value:
            raise InputError(
                f"{key} is set twice; to try both values, name the model twice, "
                f"as in --model NAME,{key}=A --model NAME,{key}=B"
            )
    return settings


def split_spec(spec: str) -> tuple[str, dict[str, str]]:
    name, *pairs = split_commas(spec)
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


def shortest_name(path: PurePath, others: Iterable[PurePath]) -> str:
    """The file's name, behind only as many folders as tell it from the other paths."""
    rivals, size = [each.parts for each in others if each != path], 1
    while size < len(path.parts) and any(each[-size:] == path.parts[-size:] for each in rivals):
        size += 1
    return "/".join(part for part in path.parts[-size:] if part not in (path.anchor, ".."))


def listed(names: Name | Sequence[Name]) -> list[Name]:
    """A lone name is a list of one, not a sequence of letters."""
    return [names] if isinstance(names, str | PathLike) else list(names)


def check_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f"device cannot be {name!r}: use auto, cpu, cuda or cuda:N")
    return name
