"""Keys and headers from the environment: reading them, and keeping them to their one address."""

import os
import re
from typing import Any
from urllib.parse import quote, urljoin, urlsplit

from harness.credentials import is_secret_name, scrubbed
from harness.errors import HarnessError, InputError

# A shorter value, such as the "none" that local servers are given, is also a word.
_SHORTEST = 8
_RANDOM = re.compile(r"(?=.*[0-9])\S{16,}")


class Secrets:
    """The values that one client sends, which a server may quote back."""

    def __init__(self) -> None:
        self._sent: set[str] = set()
        self._keys: set[str] = set()

    def key(self, variable: str | None) -> str:
        if not variable:
            return ""
        if " " in (key := self.value(variable, "api_key")):
            raise InputError(f"{variable} holds a space or a character that no key has")
        return key

    def value(self, variable: str, purpose: str = "") -> str:
        """`purpose` is the name that it is sent under, which may show that it is a key."""
        if not (value := os.environ.get(variable, "").strip()):
            raise InputError(f"put the key in the environment variable {variable}")
        if not re.fullmatch(r"[ -~]*", value):
            raise InputError(f"{variable} holds a character that no key has")
        # The last word, since a header's value may be "Token KEY".
        forms = {value, value.split()[-1], quote(value, safe="")}
        forms = {each for each in forms if len(each) >= _SHORTEST}
        self._sent |= forms
        if is_secret_name(purpose) or is_secret_name(variable):
            self._keys |= forms
        self._keys |= set(filter(_RANDOM.fullmatch, forms))
        return value

    def without_keys(self, text: str) -> str:
        """For a response. A header such as a tenant's name may be a word of it, and stays."""
        return _replaced(text, self._keys)

    def quoted(self, text: str, most: int = 300) -> str:
        """What a server said, fit for an error message."""
        text = re.sub(r"\bsk-[\w*.-]+", "[key]", _replaced(text, self._sent))
        return "".join(c if c.isprintable() else " " for c in scrubbed(text)[:most])


def _replaced(text: str, secrets: set[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "[key]")
    return text


def check_variable(setting: str, name: object) -> None:
    """Before the settings' own validation, whose message would print a key given by mistake."""
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(name or "_")):
        raise InputError(f"{setting} is the name of an environment variable, not its value")


def origin(url: str) -> tuple[str, str | None, int]:
    parts = urlsplit(url.strip())
    return parts.scheme, parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)


def check_redirect(response: Any) -> None:
    """An httpx hook. That library would pass on the body and all headers but Authorization."""
    if not response.has_redirect_location:
        return
    asked = str(response.request.url)
    scheme, host, port = target = origin(urljoin(asked, response.headers["location"]))
    adds_tls = (origin(asked), target) == (("http", host, 80), ("https", host, 443))
    if origin(asked) != target and not adds_tls:
        raise HarnessError(
            f"the endpoint redirects to {scheme}://{host}:{port}, and nothing is sent on to "
            "another host; if that is the service, name its address"
        )
    if response.status_code in (301, 302) and response.request.method != "GET":
        raise HarnessError(
            f"the endpoint redirects with HTTP {response.status_code}, which would lose the "
            "request's body; check the key, and the address's https and closing slash"
        )
