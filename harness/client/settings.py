"""Which language model to ask, and how."""

from functools import reduce
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
)

from harness.credentials import hidden
from harness.settings import Affects, BackboneName, Settings

# For a model that states no limit, such as T5.
USUAL_WINDOW = 512
OPENAI_KEY = "OPENAI_API_KEY"


class _ClientSettings(Settings):
    """`context_tokens` bounds the prompt and the response together."""

    context_tokens: Annotated[int, Field(ge=32)] | None = None


class LocalClientSettings(_ClientSettings):
    backbone: BackboneName
    output_tokens: Annotated[PositiveInt, Affects.DECODING] = 512
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    inference_batch: Annotated[PositiveInt, Affects.NOTHING] = 32


class EndpointClientSettings(_ClientSettings):
    """The key is never a setting: `key_variable` names the environment variable that holds it.

    `request` has further fields of each request, by names such as `reasoning.effort`.
    """

    name: Annotated[str, Field(min_length=1)]
    base_url: str
    # In the outputs' key, since at some services it is the key that chooses the bot.
    key_variable: str | None = None
    output_tokens: Annotated[PositiveInt | None, Affects.DECODING] = None
    request: dict[str, JsonValue] = Field(default_factory=dict)
    temperature: NonNegativeFloat | None = 0
    concurrency: Annotated[int, Field(ge=1, le=512), Affects.NOTHING] = 8
    timeout: Annotated[float, Field(gt=0), Affects.NOTHING] = 180
    retries: Annotated[NonNegativeInt, Affects.NOTHING] = 6
    backoff: Annotated[NonNegativeFloat, Affects.NOTHING] = 1

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("use an address such as http://localhost:8000/v1")
        return url.rstrip("/")

    @property
    def address(self) -> str:
        """`base_url`, fit to be shown."""
        return hidden("base_url", self.base_url)

    def keyed(self, *, decoding: bool) -> dict[str, Any]:
        values = super().keyed(decoding=decoding)
        if self.key_variable in (None, OPENAI_KEY):
            del values["key_variable"]
        return values

    def values_without(self, *marks: Affects) -> dict[str, Any]:
        """Each field of the request is a setting of its own, as it was typed."""
        values = super().values_without(*marks)
        fields = values.pop("request", {})
        return values | {f"request.{name}": value for name, value in fields.items()}

    def request_body(self) -> dict[str, Any]:
        body: dict[str, Any] = {}
        for name, value in self.request.items():
            *outer, last = name.split(".")
            reduce(lambda table, key: table.setdefault(key, {}), outer, body)[last] = value
        return body
