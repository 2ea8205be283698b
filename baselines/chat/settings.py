"""Settings of the chat models: those of their client, and how the prompt is made."""

from pathlib import Path
from typing import Literal

from harness.client.settings import (
    EndpointClientSettings,
    LocalClientSettings,
    ServiceClientSettings,
)
from harness.settings import Passages, RetrievingSettings


class ChatSettings(RetrievingSettings):
    """`prompt` is a Jinja file, or "none" to send the turns alone."""

    prompt: Literal["none"] | Path | None = None
    passages: Passages = 3


class LocalSettings(LocalClientSettings, ChatSettings):
    pass


class EndpointSettings(EndpointClientSettings, ChatSettings):
    pass


class ServiceSettings(ServiceClientSettings):
    """`template` is the request's body: JSON, or the name of a file of it."""

    template: str | None = None
