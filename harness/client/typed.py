"""From the settings that a user types for a remote model to those of its client."""

import json
import os
from collections.abc import Mapping
from typing import Any

from harness.client import keys
from harness.client.secrets import check_variable
from harness.errors import InputError

REQUEST = "request."
_OUR_FIELDS = {
    "model": "name the model as openai:NAME",
    "messages": "set prompt",
    "temperature": "set temperature",
    "max_tokens": "set output_tokens",
    "max_completion_tokens": "set output_tokens",
    "stream": "replies are read whole",
    "n": "one response an example is scored; use --seed for more",
}


def with_address(values: Mapping[str, Any]) -> dict[str, Any]:
    """An endpoint's address is settled here, so that another server's answers are never reused."""
    url = str(values.get("base_url") or os.environ.get("OPENAI_BASE_URL") or keys.OPENAI_URL)
    if set("@?#") & set(url):
        raise InputError(
            "base_url takes no password or query; name a key's variable with key_variable"
        )
    for name in _request_fields(values):
        if remedy := _OUR_FIELDS.get(name.partition(".")[0]):
            raise InputError(f"{REQUEST}{name} cannot be set: {remedy}")
    return {"key_variable": keys.default_variable(url), **values, "base_url": url}


def with_request(values: Mapping[str, Any]) -> dict[str, Any]:
    """Each `request.FIELD` goes into one table, `request`."""
    check_variable("key_variable", values.get("key_variable"))
    own = {key: value for key, value in values.items() if not key.startswith(REQUEST)}
    return own | {"request": _request_fields(values)}


def _request_fields(values: Mapping[str, Any]) -> dict[str, Any]:
    """A value is JSON if it can be read so, and otherwise text."""
    fields = {k.removeprefix(REQUEST): v for k, v in values.items() if k.startswith(REQUEST)}
    for name, value in fields.items():
        if any(other.startswith(f"{name}.") for other in fields):
            raise InputError(f"{REQUEST}{name} is set both whole and in parts; keep one")
        if isinstance(value, str):
            try:
                fields[name] = json.loads(value)
            except ValueError as error:
                if value.startswith(("{", "[")) and not value.startswith("{{"):
                    raise InputError(f"{REQUEST}{name} is not valid JSON: {error}") from None
    return fields
