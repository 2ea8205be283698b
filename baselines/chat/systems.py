"""The registered chat models. Importing this module imports no model."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast
from urllib.parse import urlsplit

from baselines.chat import presets
from baselines.chat.settings import (
    ChatSettings,
    EndpointSettings,
    LocalSettings,
    LoraSettings,
    ServiceSettings,
    TunedSettings,
)
from harness.client.secrets import check_variable
from harness.client.settings import USUAL_WINDOW, is_address
from harness.client.typed import REQUEST, with_address, with_request
from harness.engine import backbone_files
from harness.errors import InputError
from harness.files import hash_file
from harness.model import Model, TrainingSplits
from harness.records import Context
from harness.settings import Settings
from harness.split import Split
from harness.systems.system import CAPABILITIES, System, Variant

_HEADER = "header."
# Their outputs were stored wrong by releases that padded their prompts, and must not be reused.
_READS_PADDING = ("recurrent_gemma", "rwkv", "xlstm")
# Fields of OpenAI's requests that need no prefix. Any other name is more likely a typing mistake.
_USUAL_FIELDS = (
    *("reasoning_effort", "verbosity", "top_p", "top_k", "seed", "stop", "service_tier"),
    *("frequency_penalty", "presence_penalty", "response_format", "logit_bias", "user"),
)


@dataclass(frozen=True, kw_only=True)
class _ChatSystem(System):
    def build(self, settings: Settings, device: str | None) -> Model:
        return self.model_class()(settings, device)

    def check_ready(self, variant: Variant) -> None:
        variant.build()


@dataclass(frozen=True, kw_only=True)
class _Prompted(_ChatSystem):
    def reads_documents(self, settings: Settings) -> bool:
        if not (prompt := cast(ChatSettings, settings).prompt):
            return True
        from baselines.chat.prompts import Prompt

        return Prompt(prompt).shows_passages

    def notes(self, settings: Settings) -> list[str]:
        if self.reads_documents(settings):
            return []
        return ["its prompt shows no passages, so it is given none, and has no retriever of ours"]


@dataclass(frozen=True, kw_only=True)
class _Remote(_ChatSystem):
    chunk: int = 256
    remote: bool = True

    def can(self, method: str) -> bool:
        return False

    def setting_name(self, typed: str) -> str | None:
        if typed == "request":
            return None
        return typed if re.fullmatch(r"request(\.[\w-]+)+", typed) else super().setting_name(typed)

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        return super().resolve(with_request(values), device)


@dataclass(frozen=True, kw_only=True)
class _Local(_Prompted):
    uses_device = True

    def can(self, method: str) -> bool:
        return method == "likelihood"

    def with_settings(self, typed: Mapping[str, Any]) -> System:
        if not (tuned := _TUNED.get(str(typed.get("tune")))):
            return self
        return replace(tuned, description=f"{self.description}, fine-tuned", given=self.given)

    def working_order(self, settings: Settings, contexts: Sequence[Context]) -> list[int]:
        """By document and then by history, so that a chunk's prompts share their beginnings."""
        shown = self.reads_documents(settings)
        keys = [
            (each.document.text if shown and each.document else "", [t.text for t in each.turns])
            for each in contexts
        ]
        return sorted(range(len(keys)), key=keys.__getitem__)

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        from harness.engine.devices import inference_precision, training_precision

        assert device
        settings = cast(LocalSettings, super().resolve(values, device))
        usual = inference_precision(device, training_precision(device, "auto"))
        precision = backbone_files.safe_precision([settings.backbone], settings.precision, usual)
        update: dict[str, Any] = {"precision": precision}
        if "output_tokens" not in values:
            window = settings.context_tokens or _window(settings.backbone)
            update["output_tokens"] = min(settings.output_tokens, _room_to_answer(window))
        return settings.model_copy(update=update)

    def outside_files(self, settings: Settings) -> dict[str, str]:
        name = cast(LocalSettings, settings).backbone
        prompt = super().outside_files(settings.model_copy(update={"backbone": None}))
        revision = backbone_files.revision(name)
        if backbone_files.configuration(name).get("model_type") in _READS_PADDING:
            revision += ".unpadded"
        return prompt | {name: revision}


@dataclass(frozen=True, kw_only=True)
class _Tuned(_Local):
    def can(self, method: str) -> bool:
        return method in CAPABILITIES

    def splits(self, settings: Settings, train: Split, valid: Split) -> TrainingSplits:
        own = cast(TunedSettings, settings)
        return TrainingSplits(
            train.limited(own.train_examples), valid.limited(own.validation_examples)
        )

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        from harness.engine.devices import training_precision

        assert device
        asked = values.get("training_precision", values.get("precision", "auto"))
        settings = cast(TunedSettings, super().resolve(values, device))
        usual = training_precision(device, "auto")
        precision = backbone_files.safe_precision([settings.backbone], asked, usual)
        return settings.model_copy(update={"training_precision": precision})

    def check_ready(self, variant: Variant) -> None:
        cast(Any, variant.build()).untrained_network(seed=0)


@dataclass(frozen=True, kw_only=True)
class _Endpoint(_Remote, _Prompted):
    def finds_contexts(self, settings: Settings) -> bool:
        return bool(cast(EndpointSettings, settings).contexts)

    def samples(self, settings: Settings) -> bool:
        return cast(EndpointSettings, settings).temperature != 0

    def setting_name(self, typed: str) -> str | None:
        if typed in _USUAL_FIELDS:
            return REQUEST + typed
        if typed in ("max_tokens", "max_completion_tokens"):
            return "output_tokens"
        return super().setting_name(typed)

    def notes(self, settings: Settings) -> list[str]:
        own = cast(EndpointSettings, settings)
        if own.key_variable:
            key = f"sends the key in {own.key_variable} to {own.address}"
        else:
            key = f"sends no key to {own.address}; key_variable=NAME would name one"
        return [key, *super().notes(settings)]

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        settings = cast(EndpointSettings, super().resolve(with_address(values), device))
        if settings.contexts and self.reads_documents(settings):
            raise InputError("contexts is for a service that retrieves by itself; set prompt=none")
        if settings.context_tokens and not settings.output_tokens:
            room = _room_to_answer(settings.context_tokens)
            return settings.model_copy(update={"output_tokens": room})
        return settings

    def outside_files(self, settings: Settings) -> dict[str, str]:
        not_files = dict.fromkeys(["name", "contexts", "context_text", "context_id"])
        return super().outside_files(settings.model_copy(update=not_files))


@dataclass(frozen=True, kw_only=True)
class _Service(_Remote):
    def setting_name(self, typed: str) -> str | None:
        if typed == "header":
            return None
        if re.fullmatch(r"header\.[\w-]+", typed, re.ASCII):
            return typed
        return "template" if typed in ("request", "body") else super().setting_name(typed)

    def finds_contexts(self, settings: Settings) -> bool:
        return True

    def in_label(self, setting: str, value: str) -> bool:
        """How to talk to a service is no part of its name, but a field such as `top_k` is."""
        return setting.startswith(REQUEST) and "{{" not in value

    def notes(self, settings: Settings) -> list[str]:
        own = cast(ServiceSettings, settings)
        variables = [each for each in (own.key_variable, *own.header.values()) if each]
        return [f"sends {', '.join(variables)} to {own.address}"] if variables else []

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        url = values["url"]
        if not is_address(url) or re.search(r"\s", url):
            raise InputError("give an address such as --model http://localhost:8000/chat")
        if set("@{") & set(urlsplit(url).netloc):
            raise InputError(
                "the address takes no password, nor a placeholder in its host; name the variable "
                "that holds a key with key_variable=NAME or header.Authorization=NAME"
            )
        own = {key: value for key, value in values.items() if not key.startswith(_HEADER)}
        own["header"] = {k.removeprefix(_HEADER): v for k, v in values.items() if k not in own}
        for name, variable in own["header"].items():
            check_variable(_HEADER + name, variable or "?")
        if isinstance(template := own.get("template"), dict | list | Path):
            own["template"] = str(template) if isinstance(template, Path) else json.dumps(template)
        return super().resolve(own, device)

    def outside_files(self, settings: Settings) -> dict[str, str]:
        template = cast(ServiceSettings, settings).template or ""
        return {"template": hash_file(Path(template))} if os.path.isfile(template) else {}


def _window(backbone: str) -> int | None:
    if backbone in backbone_files.TINY:
        return USUAL_WINDOW
    config = backbone_files.configuration(backbone)
    text = config.get("text_config") or config
    stated = text.get("max_position_embeddings") or text.get("n_positions")
    # A model that has a text_config may leave its window to its class, where it is a long one.
    return stated or (None if text is not config else USUAL_WINDOW)


def _room_to_answer(window: int | None) -> int:
    """A quarter of the window, and in a small one up to half."""
    return min(max(window // 4, 128), window // 2) if window else sys.maxsize


hf = _Local(
    description="hf:NAME is any causal or instruction-tuned Hugging Face model",
    model="baselines.chat.local:LocalChatModel",
    settings=LocalSettings,
    named_by="backbone",
    needs_document=True,
    chunk=256,
    decoding_version="2",
)
_TUNED = {
    tune: _Tuned(
        description="",
        model="baselines.chat.tuned:TunedChatModel",
        settings=settings,
        presets=own_presets,
        named_by=hf.named_by,
        needs_document=True,
        chunk=hf.chunk,
    )
    for tune, settings, own_presets in (
        ("lora", LoraSettings, presets.LORA),
        ("full", TunedSettings, presets.FULL),
    )
}
openai = _Endpoint(
    description="openai:NAME is a model behind any OpenAI-compatible endpoint",
    model="baselines.chat.endpoint:EndpointChatModel",
    settings=EndpointSettings,
    named_by="name",
    needs_document=True,
)
http = _Service(
    description="http:URL is your own assistant, asked over HTTP",
    model="baselines.chat.service:ServiceModel",
    settings=ServiceSettings,
    named_by="url",
)
