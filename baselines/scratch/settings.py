"""Sizes and schedules of the from-scratch models. The defaults are the paper's."""

from typing import Annotated, Any, Self

from pydantic import Field, PositiveInt, model_validator

from harness.systems.settings import NetworkSettings, Share


class TransformerSettings(NetworkSettings):
    """`layers` is the depth of both stacks, unless `encoder_layers` sets the encoder's apart."""

    layers: PositiveInt = 4
    encoder_layers: PositiveInt | None = None
    width: Annotated[int, Field(gt=0, multiple_of=2)] = 512
    heads: PositiveInt = 8
    inner_width: PositiveInt = 2048
    dropout: Share = 0.1

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


TRANSFORMER_PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {
        "layers": 1,
        "width": 32,
        "heads": 2,
        "inner_width": 64,
        "document_tokens": 32,
        "batch_size": 16,
        "steps": 8,
        "learning_rate": 3e-3,
        "validation_examples": 64,
        "output_tokens": 12,
    },
    "quick": {
        "layers": 2,
        "encoder_layers": 1,
        "width": 128,
        "heads": 2,
        "inner_width": 256,
        "dropout": 0.0,
        "document_tokens": 48,
        "steps": 800,
        "epochs": 10,
        "learning_rate": 4e-3,
        "schedule": "linear",
        "warmup_steps": 100,
        "adam_beta2": 0.98,
        "clip_norm": 1.0,
        "validate_every": 200,
        "validation_examples": 1000,
    },
    "standard": {"patience": 3},
    "paper": {"keep": "last"},
}
