"""Settings of the chat models: those of their client, and how the prompt is made."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, NonNegativeInt, PositiveFloat, PositiveInt

from harness.client.settings import (
    EndpointClientSettings,
    LocalClientSettings,
    ServiceClientSettings,
)
from harness.settings import (
    KEYED_IF_CHANGED,
    Affects,
    Passages,
    RetrievingSettings,
    Schedule,
    Share,
    TrainingSettings,
)


class ChatSettings(RetrievingSettings):
    """`prompt` is a Jinja file, or "none" to send the turns alone."""

    prompt: Literal["none"] | Path | None = None
    passages: Passages = 3


def _unless_false(tune: Any) -> Any:
    """`tune=false` is how the other pretrained systems are told not to learn."""
    return None if str(tune).lower() == "false" else tune


class LocalSettings(LocalClientSettings, ChatSettings):
    tune: Annotated[
        Literal["lora", "full"] | None, BeforeValidator(_unless_false), KEYED_IF_CHANGED
    ] = None


class TunedSettings(LocalSettings, TrainingSettings):
    """`precision` is that of predicting. `batch_size` is the mean number of examples in a step."""

    training_precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    train_examples: PositiveInt | None = None
    gradient_checkpointing: Annotated[bool, Affects.NOTHING] = False
    epochs: PositiveInt = 2
    learning_rate: PositiveFloat = 2e-5
    schedule: Schedule = "linear"
    warmup_steps: NonNegativeInt = 20
    clip_norm: PositiveFloat | None = 1


class LoraSettings(TunedSettings):
    """`lora_modules` is peft's `target_modules`: "all-linear", or a pattern of layers' names."""

    learning_rate: PositiveFloat = 2e-4
    lora_rank: PositiveInt = 16
    lora_alpha: PositiveFloat = 32
    lora_dropout: Share = 0
    lora_modules: str = "all-linear"


class EndpointSettings(EndpointClientSettings, ChatSettings):
    pass


class ServiceSettings(ServiceClientSettings):
    """`template` is the request's body: JSON, or the name of a file of it."""

    template: str | None = None
