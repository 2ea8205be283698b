"""Settings of the chat models."""

from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, field_validator

from harness.systems.settings import Affects, BackboneName, Passages, RetrievingSettings


class ChatSettings(RetrievingSettings):
    """`prompt` is a Jinja file. `context_tokens` bounds the prompt and the response together."""

    prompt: Path | None = None
    passages: Passages = 3
    context_tokens: Annotated[int, Field(ge=32)] | None = None
    output_tokens: Annotated[PositiveInt, Affects.DECODING] = 128


class LocalSettings(ChatSettings):
    backbone: BackboneName
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    inference_batch: Annotated[PositiveInt, Affects.NOTHING] = 32


class EndpointSettings(ChatSettings):
    """The key is never a setting: `key_variable` names the environment variable that holds it."""

    name: Annotated[str, Field(min_length=1)]
    base_url: str
    key_variable: Annotated[str, Affects.NOTHING] = "OPENAI_API_KEY"
    temperature: NonNegativeFloat | None = 0
    concurrency: Annotated[int, Field(ge=1, le=512), Affects.NOTHING] = 8
    timeout: Annotated[float, Field(gt=0), Affects.NOTHING] = 60
    retries: Annotated[NonNegativeInt, Affects.NOTHING] = 6
    backoff: Annotated[NonNegativeFloat, Affects.NOTHING] = 1

    @field_validator("base_url")
    @classmethod
    def _is_an_address(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("use an address such as http://localhost:8000/v1")
        return url.rstrip("/")
