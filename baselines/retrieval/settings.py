"""Settings of the components up to the grounding span. The defaults are those at paper size."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from harness.engine.sentence_encoders import declared_usage
from harness.settings import (
    KEYED_IF_CHANGED,
    Affects,
    BackboneName,
    Passages,
    PretrainedSettings,
    Schedule,
    SearchingSettings,
    Settings,
)

Depth = Annotated[Passages, Affects.DECODING]
Retriever = Annotated[str, Field(min_length=1), Affects.INPUTS]
PassageOracle = Annotated[Literal["passage"] | None, Affects.INPUTS]

_LEAST_PASSAGE_TOKENS = 24
_USAGE = {"pooling", "cosine_scale", "titled"}


class Bm25Settings(Settings):
    stemmed: bool = True
    passages: Depth = 50


class OfficialBm25Settings(Bm25Settings):
    stemmed: bool = False


class DenseSettings(PretrainedSettings):
    """With a `cosine_scale`, vectors have unit length and scores are multiplied by it."""

    backbone: BackboneName = "google-bert/bert-base-uncased"
    passage_backbone: BackboneName | None = None
    shared: bool = False
    pooling: Literal["first", "mean", "projected"] = "first"
    cosine_scale: PositiveFloat | None = None
    titled: bool = True
    segment_ids: Annotated[bool, KEYED_IF_CHANGED] = True
    query_prefix: Annotated[str, KEYED_IF_CHANGED] = ""
    passage_prefix: Annotated[str, KEYED_IF_CHANGED] = ""
    query_tokens: PositiveInt = 512
    passage_tokens: Annotated[int, Field(ge=8)] = 512
    tune: bool = True
    negatives: Literal["dpr", "g4"] = "dpr"
    loss: Literal["in_batch", "pairwise"] = "in_batch"
    mines: bool = False
    mine_every: PositiveInt | None = None
    passages: Depth = 50
    sparse_weight: Annotated[float, Field(ge=0, le=1), Affects.DECODING] = 0
    batch_size: PositiveInt = 128
    micro_batch: PositiveInt | None = 32
    epochs: PositiveInt = 40
    learning_rate: PositiveFloat = 2e-5
    schedule: Schedule = "linear"
    warmup_steps: NonNegativeInt = 200
    clip_norm: PositiveFloat | None = 2

    @classmethod
    def implied_by(cls, chosen: Mapping[str, Any]) -> Mapping[str, Any]:
        """A preset knows how to use its own backbone. One that the user names says so itself."""
        name, spelled_out = chosen.get("backbone"), chosen.keys() >= _USAGE
        return declared_usage(name) if name and isinstance(name, str) and not spelled_out else {}

    @property
    def backbones(self) -> list[str]:
        return [self.backbone, *filter(None, [self.passage_backbone])]

    @model_validator(mode="after")
    def _one_backbone_if_shared(self) -> Self:
        if self.shared and self.passage_backbone:
            raise ValueError("a passage_backbone needs shared=false")
        return self


class PairSettings(PretrainedSettings):
    """Of a model that reads the query and a passage as one input."""

    input_tokens: PositiveInt = 512
    epochs: PositiveInt = 10

    @model_validator(mode="after")
    def _room_for_a_passage(self) -> Self:
        if self.input_tokens < self.query_tokens + _LEAST_PASSAGE_TOKENS:
            raise ValueError(
                f"input_tokens ({self.input_tokens}) must exceed query_tokens "
                f"({self.query_tokens}) by at least {_LEAST_PASSAGE_TOKENS}"
            )
        return self


class RerankerSettings(PairSettings):
    retriever: Retriever = "dpr"
    oracle: PassageOracle = None
    backbone: BackboneName = "FacebookAI/roberta-base"
    tune: bool = True
    negatives: PositiveInt = 7
    negative_depth: PositiveInt = 50
    passages: Depth = 50
    retriever_weight: Annotated[float, Field(ge=0), Affects.DECODING] = 0
    batch_size: PositiveInt = 32
    micro_batch: PositiveInt | None = 8
    learning_rate: PositiveFloat = 2e-5
    schedule: Schedule = "linear"
    warmup_steps: NonNegativeInt = 500
    clip_norm: PositiveFloat | None = 1


class FirstSpanSettings(SearchingSettings):
    retriever: Retriever = "dpr"


class ReaderSettings(PairSettings, FirstSpanSettings):
    backbone: BackboneName = "FacebookAI/roberta-base"
    overlap: NonNegativeInt = 128
    reject: bool = False
    passages: Depth = 50
    span_tokens: Annotated[PositiveInt, Affects.DECODING] = 128
    nbest: Annotated[PositiveInt, Affects.DECODING] = 20
    batch_size: PositiveInt = 32
    learning_rate: PositiveFloat = 3e-5
    schedule: Schedule = "linear"
    warmup_steps: NonNegativeInt = 1000
    clip_norm: PositiveFloat | None = 1

    @property
    def learns_from_evidence(self) -> bool:
        return self.reject
