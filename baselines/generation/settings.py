"""Settings of the generators. The defaults are those at paper size."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from baselines.retrieval.settings import Depth, PairSettings, PassageOracle, Retriever
from harness.engine.backbone_files import forced_first_token
from harness.settings import (
    KEYED_IF_CHANGED,
    Affects,
    BackboneName,
    Beams,
    EarlierComponent,
    Passages,
    RetrievingSettings,
    Schedule,
    Share,
)


class GeneratorSettings(PairSettings):
    gpu_defaults: ClassVar[Mapping[str, Any]] = {"micro_batch": None, "inference_batch": 32}
    backbone: BackboneName = "google-t5/t5-base"
    target_tokens: PositiveInt = 50
    label_smoothing: Share = 0
    batch_size: PositiveInt = 8
    micro_batch: PositiveInt | None = 1
    clip_norm: PositiveFloat | None = 1
    gradient_checkpointing: Annotated[bool, Affects.NOTHING] = True
    inference_batch: Annotated[PositiveInt, Affects.NOTHING] = 8
    beams: Beams = 1
    length_penalty: Annotated[float, Field(ge=0), Affects.DECODING] = 1.0
    output_tokens: Annotated[PositiveInt, Affects.DECODING] = 50
    first_token: Annotated[NonNegativeInt | None, Affects.DECODING, KEYED_IF_CHANGED] = None

    def from_backbone(self) -> Mapping[str, Any]:
        unset = self.first_token is None
        return {"first_token": forced_first_token(self.backbone)} if unset else {}


class FidSettings(GeneratorSettings, RetrievingSettings):
    """Without a `retriever`, the one passage is the context's document."""

    retriever: EarlierComponent = "dpr"
    tune: bool = True
    passages: Passages = 50
    grounding: Literal["concat", "tag"] | None = None
    noise: Literal["random", "nbest"] | None = None
    noise_rate: Annotated[float, Field(ge=0, le=1)] = 0.3
    passage_dropout: Share = 0

    @model_validator(mode="after")
    def _stages_fit_together(self) -> Self:
        for wrong, message in (
            (self.grounding and not self.reader, "grounding needs a reader"),
            (self.reader and not self.grounding, "a reader needs grounding=tag or concat"),
            (self.noise and not self.grounding, "noise needs a grounding to replace"),
        ):
            if wrong:
                raise ValueError(message)
        return self


class JointSettings(GeneratorSettings):
    """`retriever` is where tuning starts. Without a rate of its own, it has the generator's."""

    retriever: Retriever = "dpr"
    oracle: PassageOracle = None
    retriever_learning_rate: PositiveFloat | None = None


class RagSettings(JointSettings):
    backbone: BackboneName = "facebook/bart-large"
    input_tokens: PositiveInt = 300
    train_passages: Passages = 5
    passages: Depth = 10
    label_smoothing: Share = 0.1
    micro_batch: PositiveInt | None = 4
    epochs: PositiveInt = 2
    learning_rate: PositiveFloat = 3e-5
    schedule: Schedule = "linear"
    warmup_steps: NonNegativeInt = 500
    clip_norm: PositiveFloat | None = 0.1
    beams: Beams = 4


class Emdr2Settings(JointSettings):
    passages: Passages = 50
    index_every: PositiveInt = 500
