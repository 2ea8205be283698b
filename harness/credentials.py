"""Keeping keys, passwords and tokens out of all that is stored or shown."""

import hashlib
import os
import re
from collections.abc import Mapping
from functools import cache
from itertools import pairwise
from typing import Any

HIDDEN = "[hidden]"

_MARK = re.compile(r"\[hidden(-[0-9a-f]+)?\]")
_SECRET_NAME = re.compile(
    r"(token|secret|passw(or)?d|passphrase|credential|cookie|bearer|authorization)s?(_?\d+)?$"
    r"|(api|access|secret|private|auth|licen[cs]e|subscription)_?keys?(_?\d+)?$"
    r"|(^|_)(auth|pass|pw|pwd|pat|jwt|creds?)$"
)
# A tokeniser's tokens are no secrets, nor is a number of them.
_ORDINARY_NAME = re.compile(
    r"(^|_)(bos|eos|pad|sep|unk|cls|mask|start|stop|end|special|max|min|new|num|n)_?tokens?$"
)
_KEY_NAME = re.compile(r"(^|_)keys?(_?\d+)?$")
_PLAIN_WORD = re.compile(r"[a-z_]{1,20}")
_KNOWN_FORM = re.compile(
    r"\b(sk-[\w-]{16,}|(hf|gsk|gh[pousr]|github_pat)_\w{20,}|xox[abp]-[\w-]{10,}|AIza[\w-]{30,}"
    r"|eyJ[\w-]+\.[\w-]+\.[\w-]+)|(?<=\bBearer )[\w.~+/=-]{8,}"
)
_ADDRESS = re.compile(
    r"(?P<scheme>\b[a-zA-Z][\w+]{0,30}://)(?:(?P<login>[^/\s]*)@)?(?P<host>[^/?#\s,]*)"
    r"(?P<path>[^?#\s,]*)(?P<query>[?#][^\s,]*)?"
)
# Within a text, as in JSON or a connection string.
_NAMED = re.compile(
    r"""(?<![\w-])(?P<before>(?P<name>[\w-]+)(?:["']\s*:\s*["']|=))"""
    r"""(?P<value>(?<=["'])[^"']+|[^\s"'&;?#/@]+)"""
)
# In the settings of `http:`, these say where a value comes from, and are not the value.
_NAMES_A_VARIABLE = re.compile(r"\{\{ *(env\.\w+|[a-z]+) *\}\}")
_NAMES_A_HEADER = re.compile(r"header\.[\w-]+=[A-Z_][A-Z0-9_]*")
_RANDOM_STEP = re.compile(r"(?=.*[0-9A-Z])(?=.*[A-Za-z]).{12,}")
# Shorter values are also ordinary words, so they are not searched for in other text.
_SHORTEST_SEARCHED, _SHORTEST_IN_ENVIRONMENT = 6, 12

_seen: set[str] = set()


def hidden(name: str, value: Any, *, fingerprints: bool = False) -> Any:
    """A setting's value without its secrets.

    What only looks secret, such as a query in an address, leaves a fingerprint, so that systems
    which differ in it stay apart. With `fingerprints` every secret does, as a stage's key needs.
    """
    if isinstance(value, Mapping):
        outer = is_secret_name(name)
        return {
            key: hidden(name if outer else str(key), each, fingerprints=fingerprints)
            for key, each in value.items()
        }
    if isinstance(value, list | tuple):
        return [hidden(name, each, fingerprints=fingerprints) for each in value]
    if not isinstance(value, str) or value in ("", "none") or _MARK.fullmatch(value):
        return value
    if _NAMES_A_VARIABLE.fullmatch(value) or _NAMES_A_HEADER.fullmatch(f"{name}={value}"):
        return value
    if is_secret_name(name, value):
        return _mark(value, fingerprints)
    for secret in _in_environment():
        if secret in value:
            value = value.replace(secret, _mark(secret, fingerprints))
    value = _KNOWN_FORM.sub(lambda found: _mark(found[0], fingerprints), value)
    value = _ADDRESS.sub(_hidden_address, value)
    return _NAMED.sub(
        lambda m: (
            m["before"] + _mark(m["value"], fingerprints)
            if is_secret_name(m["name"], m["value"])
            else m[0]
        ),
        value,
    )


def hidden_settings(settings: Mapping[str, Any], *, fingerprints: bool = False) -> dict[str, Any]:
    return {key: hidden(key, each, fingerprints=fingerprints) for key, each in settings.items()}


def hidden_label(label: str) -> str:
    """For `NAME,KEY=VALUE,...`."""
    name, *pairs = split_commas(label)
    parts = (pair.partition("=") for pair in pairs)
    return ",".join([name, *(key + equals + hidden(key, value) for key, equals, value in parts)])


def split_commas(spec: str) -> list[str]:
    """A comma within brackets that close, as in JSON, is part of its value."""
    commas: list[int] = []
    opened: list[int] = []
    for place, character in enumerate(spec):
        if character == ",":
            commas.append(place)
        elif character in "[{":
            opened.append(len(commas))
        elif character in "]}" and opened:
            del commas[opened.pop() :]
    return [spec[start + 1 : end] for start, end in pairwise([-1, *commas, len(spec)])]


def has_hidden(value: Any) -> bool:
    return bool(_MARK.search(str(value)))


def scrubbed(text: str) -> str:
    """A message or a traceback, without the secrets that this process has met."""
    for secret in sorted({*_seen, *_in_environment()}, key=len, reverse=True):
        text = text.replace(secret, HIDDEN)
    return _KNOWN_FORM.sub(HIDDEN, text)


def is_secret_name(name: str, value: str = "?") -> bool:
    """A `sort_key` of `title` is no secret, so a mere `key` is judged with its value."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()
    if _SECRET_NAME.search(words):
        return not _ORDINARY_NAME.search(words) and not (words.endswith("s") and value.isdigit())
    return bool(_KEY_NAME.search(words)) and not _PLAIN_WORD.fullmatch(value)


@cache
def fingerprint(secret: str) -> str:
    """Slow and short, so that it tells secrets apart and does not help to guess one."""
    content = secret.encode(errors="replace")
    return hashlib.scrypt(content, salt=b"harness", n=1 << 13, r=8, p=1, dklen=4).hex()


def _mark(secret: str, with_fingerprint: bool = True) -> str:
    if not secret or _MARK.match(secret) or _NAMES_A_VARIABLE.fullmatch(secret):
        return secret
    if len(secret) >= _SHORTEST_SEARCHED:
        _seen.add(secret)
    return f"[hidden-{fingerprint(secret)}]" if with_fingerprint else HIDDEN


def _hidden_address(address: re.Match[str]) -> str:
    if address["scheme"] == "file://":
        return address[0]
    login = ""
    if address["login"]:
        _mark(address["login"].rpartition(":")[2], with_fingerprint=False)
        login = f"{_mark(address['login'])}@"
    steps = [
        _mark(step) if _RANDOM_STEP.fullmatch(step) and not has_hidden(step) else step
        for step in address["path"].split("/")
    ]
    query = re.sub(
        r"([?#&](?:[\w.-]+=)?)([^#&]*)", lambda m: m[1] + _mark(m[2]), address["query"] or ""
    )
    return f"{address['scheme']}{login}{address['host']}{'/'.join(steps)}{query}"


def _in_environment() -> list[str]:
    return [
        os.environ[name]
        for name in _secret_variables(tuple(os.environ))
        if len(os.environ[name]) >= _SHORTEST_IN_ENVIRONMENT and os.environ[name][0] != "/"
    ]


@cache
def _secret_variables(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if is_secret_name(name) and name != "PWD"]
