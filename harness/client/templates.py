"""A request template: JSON, some of whose texts hold placeholders such as {{question}}.

It is parsed before it is filled in, so nothing that a user wrote can change its structure.
"""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any
from urllib.parse import quote

from harness.client.paths import JsonPath
from harness.errors import InputError, unknown_name

PLACEHOLDER = re.compile(r"\{\{\s*(.*?)\s*\}\}(?!\})")
_NAME = re.compile(r"env\.\w+|\w*")


class Template:
    """A placeholder is a JMESPath expression that starts with a variable, or is `env.NAME`."""

    def __init__(self, source: Any, sample: Mapping[str, Any], read: Callable[[str], str]) -> None:
        """`sample` has a value for each variable, and `read` gives an environment variable's."""
        self._source, self._paths, self._environment = source, {}, {}
        self.variables: set[str] = set()
        try:
            json.dumps(source, ensure_ascii=False, allow_nan=False).encode()
        except ValueError as error:  # such as NaN, or half of a surrogate pair
            raise InputError(f"the request cannot be sent as JSON: {error}") from None
        for expression in (each for text in _texts(source) for each in PLACEHOLDER.findall(text)):
            name = _NAME.findall(expression)[0]
            if name == expression and name.startswith("env."):
                self._environment[name] = read(name.removeprefix("env."))
                continue
            if name not in sample:
                raise unknown_name("variable in the request:", name or expression, sample)
            self._paths[expression] = path = JsonPath(f"{{{{{expression}}}}}", expression)
            if _has_nothing(path.search(sample)):
                fields = json.dumps(sample[name])
                raise InputError(f"{{{{{expression}}}}} finds nothing: {name} is like {fields}")
            self.variables.add(name)

    def filled(self, values: Mapping[str, Any]) -> Any:
        """A text that is one placeholder and no more becomes its value, such as a list."""

        def fill(part: Any) -> Any:
            if isinstance(part, dict):
                return {name: fill(each) for name, each in part.items()}
            if isinstance(part, list):
                return list(map(fill, part))
            if not isinstance(part, str):
                return part
            if (first := PLACEHOLDER.match(part)) and first[0] == part:
                return self._value(first[1], values)
            return PLACEHOLDER.sub(lambda found: as_text(self._value(found[1], values)), part)

        return fill(self._source)

    def filled_address(self, values: Mapping[str, Any]) -> str:
        return PLACEHOLDER.sub(
            lambda found: quote(as_text(self._value(found[1], values)), safe=""), self._source
        )

    def _value(self, expression: str, values: Mapping[str, Any]) -> Any:
        return self._environment.get(expression) or self._paths[expression].search(values)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _texts(source: Any) -> Iterator[str]:
    if isinstance(source, str):
        yield source
    elif isinstance(source, dict | list):
        for each in source.values() if isinstance(source, dict) else source:
            yield from _texts(each)


def _has_nothing(value: Any) -> bool:
    """JMESPath gives null, or leaves a list empty, where a field's name is mistyped."""
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return not value or any(map(_has_nothing, parts))
    return value is None
