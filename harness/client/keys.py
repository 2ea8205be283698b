"""Which key, if any, an address gets."""

import os
from urllib.parse import urlsplit

from harness.client.secrets import origin
from harness.client.settings import OPENAI_KEY

OPENAI_URL = "https://api.openai.com/v1"


def is_openai(url: str) -> bool:
    """Its regional addresses, such as eu.api.openai.com, count too."""
    scheme, host, port, _ = _address(url)
    return (scheme, port) == ("https", 443) and f".{host}".endswith(".api.openai.com")


def is_the_accounts(url: str) -> bool:
    """Whether the user's OpenAI variables are meant for this address."""
    own = os.environ.get("OPENAI_BASE_URL")
    try:
        return is_openai(url) or bool(own and _address(own) == _address(url))
    except ValueError:
        return False


def default_variable(url: str) -> str | None:
    """A gateway or a local server at $OPENAI_BASE_URL may need no key."""
    if is_the_accounts(url) and (is_openai(url) or os.environ.get(OPENAI_KEY, "").strip()):
        return OPENAI_KEY
    return None


def account_headers() -> list[str]:
    """The headers that OpenAI's client fills from the environment, for whatever address."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    custom = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return ["OpenAI-Organization", "OpenAI-Project", *custom]


def _address(url: str) -> tuple[str, str | None, int, str]:
    return *origin(url), urlsplit(url.strip()).path.rstrip("/")
