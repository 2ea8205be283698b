"""Sizes and schedules of the from-scratch models. The defaults are those at paper size."""

from itertools import permutations
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from harness.settings import Affects, Beams, NetworkSettings, Schedule, Share

Even = Annotated[int, Field(gt=0, multiple_of=2)]

ORDERS = [*("".join(each) for size in (3, 2) for each in permutations("dhu", size)), "parallel"]

# A GPU decodes a token for a thousand responses in the time that the host needs to ask for it.
_ON_A_GPU = {"inference_batch": 1024}


class TransformerSettings(NetworkSettings):
    """`layers` is the depth of every stack, unless `encoder_layers` sets the encoders' apart.

    The step is compiled only if `compile` is set, since no GPU has yet shown that it pays.
    """

    gpu_defaults = _ON_A_GPU
    pre_norm: ClassVar[bool] = False
    layers: PositiveInt = 4
    encoder_layers: PositiveInt | None = None
    width: Even = 512
    heads: PositiveInt = 8
    inner_width: PositiveInt = 2048
    dropout: Share = 0.1
    compile: Annotated[bool, Affects.NOTHING] = False

    @property
    def encoder_depth(self) -> int:
        return self.encoder_layers or self.layers

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        return self


class TripleChannelSettings(TransformerSettings):
    """`order` spells the decoder's attentions to document, history and utterance."""

    speakers: bool = True
    order: str = "dhu"

    @field_validator("order")
    @classmethod
    def _is_an_order(cls, order: str) -> str:
        if order not in ORDERS:
            raise ValueError(f"use one of {', '.join(ORDERS)}")
        return order


class ItddSettings(TransformerSettings):
    """A `forced` training draft is the released code's. It is as long as the reference, so the
    second pass learns to stop where its draft does, which ruins its perplexity on real drafts.
    """

    pre_norm = True
    layers: PositiveInt = 3
    dropout: Share = 0.3
    history_turns: NonNegativeInt = 2
    document_tokens: PositiveInt = 200
    label_smoothing: Share = 0.1
    training_draft: Literal["decoded", "forced"] = "decoded"
    batch_size: PositiveInt = 200
    steps: PositiveInt | None = 20_000
    learning_rate: PositiveFloat = 8.8e-4
    schedule: Schedule = "inverse_sqrt"
    warmup_steps: NonNegativeInt = 10_000
    adam_beta2: Share = 0.998
    beams: Beams = 5

    @field_validator("compile")
    @classmethod
    def _is_not_compiled(cls, wanted: bool) -> bool:
        if wanted:
            raise ValueError("itdd decodes a draft within its step, which has no fixed shape")
        return wanted


class PointerSettings(TransformerSettings):
    examples_per_document: PositiveInt = 8

    @field_validator("compile")
    @classmethod
    def _is_not_compiled(cls, wanted: bool) -> bool:
        if wanted:
            raise ValueError("pointer's batches hold a varying number of documents")
        return wanted


class RecurrentSettings(NetworkSettings):
    gpu_defaults = _ON_A_GPU
    layers: PositiveInt = 2
    width: Even = 300
    embedding_width: PositiveInt = 100
    dropout: Share = 0.3
    learning_rate: PositiveFloat = 1e-3
    clip_norm: PositiveFloat | None = 5
    beams: Beams = 5


class SeqSettings(RecurrentSettings):
    reads_document: bool = False
