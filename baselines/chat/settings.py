"""Settings of the chat models: those of their client, and how the prompt is made."""

from pathlib import Path

from harness.client.settings import EndpointClientSettings, LocalClientSettings
from harness.settings import Passages, RetrievingSettings


class ChatSettings(RetrievingSettings):
    """`prompt` is a Jinja file."""

    prompt: Path | None = None
    passages: Passages = 3


class LocalSettings(LocalClientSettings, ChatSettings):
    pass


class EndpointSettings(EndpointClientSettings, ChatSettings):
    pass
