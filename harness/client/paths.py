"""Paths into JSON, and a reply's shape for the error that a wrong one gets."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError, JMESPathTypeError

from harness.errors import InputError

_MOST_FIELDS, _MOST_SHAPES, _DEEPEST = 20, 6, 5


class JsonPath:
    def __init__(self, setting: str, expression: str) -> None:
        self.name = setting if setting.startswith("{{") else f"{setting}={expression}"
        try:
            self._compiled = jmespath.compile(expression)
            self.search({})  # an unknown function shows only now
        except JMESPathError as error:
            why = str(error).partition("\n")[0].rstrip(":")
            raise InputError(
                f"{self.name} is not a JMESPath expression, such as data.items[0].text ({why})"
            ) from None

    def search(self, value: Any) -> Any:
        """None if there is nothing there."""
        try:
            return self._compiled.search(value)
        except JMESPathTypeError:
            return None


def shape(events: Sequence[Any]) -> str:
    """The fields and their types, without any value."""
    shapes = list(dict.fromkeys(_shape(each, _DEEPEST) for each in events))
    if len(events) == 1:
        return shapes[0]
    return f"a stream of {' and '.join(shapes[:_MOST_SHAPES]) or 'no events'}"


def _shape(value: Any, depth: int) -> str:
    if isinstance(value, dict | list) and value and not depth:
        return "..."
    if isinstance(value, dict):
        names = list(value)[:_MOST_FIELDS]
        fields = [f"{_field(name)}: {_shape(value[name], depth - 1)}" for name in names]
        return f"{{{', '.join(fields)}{', ...' if len(value) > len(names) else ''}}}"
    if isinstance(value, list):
        return f"[{_shape(value[0], depth - 1)}]" if value else "[]"
    if isinstance(value, str):
        return "text" if value else '""'
    return json.dumps(value) if value is None or isinstance(value, bool) else "number"


def _field(name: str) -> str:
    """As a path would spell it."""
    return name if name.isascii() and name.isidentifier() else json.dumps(name)


def lists_in(value: Any) -> Iterator[list[Any]]:
    if isinstance(value, list):
        yield value
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from lists_in(each)
