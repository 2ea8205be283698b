"""The registered chat models. Importing this module imports no model."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from baselines.chat.settings import EndpointSettings, LocalSettings
from harness.errors import InputError
from harness.systems import backbones
from harness.systems.model import Model
from harness.systems.settings import Settings
from harness.systems.system import System, Variant


@dataclass(frozen=True, kw_only=True)
class _ChatSystem(System):
    needs_document: bool = True

    def build(self, settings: Settings, device: str | None) -> Model:
        return self.model_class()(settings, device)

    def check_ready(self, variant: Variant) -> None:
        variant.build()


@dataclass(frozen=True, kw_only=True)
class _Local(_ChatSystem):
    uses_device = True

    def can(self, method: str) -> bool:
        return method == "likelihood"

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        from harness.engine.devices import inference_precision, training_precision

        assert device
        settings = cast(LocalSettings, super().resolve(values, device))
        usual = inference_precision(device, training_precision(device, "auto"))
        precision = backbones.safe_precision([settings.backbone], settings.precision, usual)
        return settings.model_copy(update={"precision": precision})

    def outside_files(self, settings: Settings) -> dict[str, str]:
        name = cast(LocalSettings, settings).backbone
        prompt = super().outside_files(settings.model_copy(update={"backbone": None}))
        return prompt | {name: backbones.revision(name)}


@dataclass(frozen=True, kw_only=True)
class _Endpoint(_ChatSystem):
    def can(self, method: str) -> bool:
        return False

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        """The address is settled here, so that another server's answers are never reused."""
        url = (
            values.get("base_url")
            or os.environ.get("OPENAI_BASE_URL")
            or "https://api.openai.com/v1"
        )
        if set("@?") & set(str(url)):
            raise InputError(
                "base_url is stored, so it takes no password or query; use OPENAI_API_KEY"
            )
        # Checked here, since the usual message would print a key that was given by mistake.
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", str(values.get("key_variable", "_"))):
            raise InputError("key_variable is the name of an environment variable, not the key")
        return super().resolve({**values, "base_url": url}, device)

    def outside_files(self, settings: Settings) -> dict[str, str]:
        return super().outside_files(settings.model_copy(update={"name": None}))


hf = _Local(
    description="hf:NAME is any causal or instruction-tuned Hugging Face model",
    model="baselines.chat.local:LocalChatModel",
    settings=LocalSettings,
    named_by="backbone",
    chunk=128,
)
openai = _Endpoint(
    description="openai:NAME is a model behind any OpenAI-compatible endpoint",
    model="baselines.chat.endpoint:EndpointChatModel",
    settings=EndpointSettings,
    named_by="name",
    chunk=256,
)
