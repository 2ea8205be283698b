"""Which language model to ask, and how."""

from functools import reduce
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

from harness.credentials import hidden
from harness.settings import KEYED_IF_CHANGED, Affects, BackboneName, Prices, Settings

# For a model that states no limit, such as T5.
USUAL_WINDOW = 512
OPENAI_KEY = "OPENAI_API_KEY"

_ReplyPath = Annotated[str | None, Field(min_length=1), KEYED_IF_CHANGED]


class _ClientSettings(Settings):
    """`context_tokens` bounds the prompt and the response together."""

    context_tokens: Annotated[int, Field(ge=32)] | None = None


class LocalClientSettings(_ClientSettings, Prices):
    backbone: BackboneName
    output_tokens: Annotated[PositiveInt, Affects.DECODING] = 512
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    inference_batch: Annotated[PositiveInt, Affects.NOTHING] = 64


class RemoteSettings(Prices):
    """The key is never a setting: `key_variable` names the environment variable that holds it.

    `request` has further fields of each request, by names such as `reasoning.effort`. `contexts`
    is the path to what the service read, and `context_text` and `context_id` are paths within each.
    """

    # In the outputs' key, since at some services it is the key that chooses the bot.
    key_variable: str | None = None
    request: dict[str, JsonValue] = Field(default_factory=dict)
    contexts: _ReplyPath = None
    context_text: _ReplyPath = None
    context_id: _ReplyPath = None
    concurrency: Annotated[int, Field(ge=1, le=512), Affects.NOTHING] = 8
    timeout: Annotated[float, Field(gt=0), Affects.NOTHING] = 180
    retries: Annotated[NonNegativeInt, Affects.NOTHING] = 6
    backoff: Annotated[NonNegativeFloat, Affects.NOTHING] = 1

    @property
    def address(self) -> str:
        """Fit to be shown."""
        raise NotImplementedError

    def values_without(self, *marks: Affects) -> dict[str, Any]:
        """Each field of the request, and each header, is a setting of its own, as it was typed."""
        values = super().values_without(*marks)
        for table in ("request", "header"):
            fields = values.pop(table, {})
            values |= {f"{table}.{name}": value for name, value in fields.items()}
        return values

    def request_body(self, start: dict[str, Any] | None = None) -> dict[str, Any]:
        body = start or {}
        for name, value in self.request.items():
            *outer, last = name.split(".")
            reduce(lambda table, key: table.setdefault(key, {}), outer, body)[last] = value
        return body


class EndpointClientSettings(RemoteSettings, _ClientSettings):
    name: Annotated[str, Field(min_length=1)]
    base_url: str
    output_tokens: Annotated[PositiveInt | None, Affects.DECODING] = None
    temperature: NonNegativeFloat | None = 0

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        if not is_address(url):
            raise ValueError("use an address such as http://localhost:8000/v1")
        return url.rstrip("/")

    @property
    def address(self) -> str:
        return hidden("base_url", self.base_url)

    def keyed(self, *, decoding: bool) -> dict[str, Any]:
        values = super().keyed(decoding=decoding)
        if self.key_variable in (None, OPENAI_KEY):
            del values["key_variable"]
        return values


class ServiceClientSettings(RemoteSettings):
    """`header` has an environment variable's name for each header. `answer` and the settings
    after it are paths in the reply.
    """

    url: str
    method: Literal["POST", "PUT", "GET"] = "POST"
    header: dict[str, str] = Field(default_factory=dict)
    answer: _ReplyPath = None
    conversation: _ReplyPath = None
    tokens_read: _ReplyPath = None
    tokens_written: _ReplyPath = None

    @model_validator(mode="after")
    def _counts_both_ways(self) -> Self:
        if bool(self.tokens_read) != bool(self.tokens_written):
            raise ValueError("give both tokens_read and tokens_written")
        return self

    @property
    def address(self) -> str:
        return hidden("url", self.url)


def is_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
