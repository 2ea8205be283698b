"""Typed settings, and which stages' keys each of them belongs in."""

from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

Share = Annotated[float, Field(ge=0, lt=1)]


class Affects(Enum):
    """Marks a setting that does not change the weights. An unmarked one is in every key.

    One that affects the `INPUTS` chooses earlier stages, whose outputs are in the key instead.
    """

    DECODING = "decoding"
    INPUTS = "inputs"
    NOTHING = "nothing"


# Marks a setting that is left out of keys while it has its default, which must be how things were
# before it existed. Adding such a setting then keeps what is stored in use.
KEYED_IF_CHANGED = object()

Beams = Annotated[int, Field(ge=1, le=256), Affects.DECODING]
BackboneName = Annotated[str, Field(min_length=1)]
Passages = Annotated[int, Field(ge=1, le=1000)]
EarlierComponent = Annotated[str | None, Affects.INPUTS]
Price = Annotated[float | None, Field(ge=0), Affects.NOTHING]
Schedule = Literal["constant", "linear", "inverse_sqrt"]


class Settings(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_default=True,
        defer_build=True,
        arbitrary_types_allowed=True,
    )
    # On a GPU, these take the place of the fields' own defaults.
    gpu_defaults: ClassVar[Mapping[str, Any]] = {}
    # How the preset `small` departs from `quick`, for a system that does not spell it out.
    small_changes: ClassVar[Mapping[str, Any]] = {}

    @classmethod
    def defaults_on(cls, device: str | None) -> Mapping[str, Any]:
        return cls.gpu_defaults if device and device.startswith("cuda") else {}

    @classmethod
    def implied_by(cls, chosen: Mapping[str, Any]) -> Mapping[str, Any]:
        """Values that follow from the user's choices, and so take the place of the preset's."""
        return {}

    def keyed(self, *, decoding: bool) -> dict[str, Any]:
        """The settings that affect the weights and, if `decoding`, also the generated text."""
        left_out = {*Affects} - {Affects.DECODING} if decoding else {*Affects}
        unchanged = {
            name
            for name, about in type(self).model_fields.items()
            if KEYED_IF_CHANGED in about.metadata and getattr(self, name) == about.default
        }
        return {k: v for k, v in self.values_without(*left_out).items() if k not in unchanged}

    def values_without(self, *marks: Affects) -> dict[str, Any]:
        return self.model_dump(mode="json", include=self.names_without(*marks))

    @classmethod
    def names_without(cls, *marks: Affects) -> set[str]:
        fields = cls.model_fields.items()
        return {name for name, about in fields if not any(m in marks for m in about.metadata)}


class Prices(Settings):
    """In the user's currency: for a million tokens read, a million written, and one response."""

    input_price: Price = None
    output_price: Price = None
    response_price: Price = None

    @model_validator(mode="after")
    def _prices_both_ways(self) -> Self:
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price; one may be 0")
        return self


class SearchingSettings(Settings):
    """Of a system that can be handed retrieved passages."""

    retriever: EarlierComponent = None
    reranker: EarlierComponent = None
    oracle: Annotated[Literal["passage"] | None, Affects.INPUTS] = None


class RetrievingSettings(Settings):
    """Of a system that can also be handed a reader's spans."""

    retriever: EarlierComponent = None
    reranker: EarlierComponent = None
    reader: EarlierComponent = None
    oracle: Annotated[Literal["passage", "span"] | None, Affects.INPUTS] = None


class TrainingSettings(Settings):
    """Training ends at `steps` or after `epochs`, whichever is first, or when patience runs out."""

    batch_size: PositiveInt = 64
    micro_batch: PositiveInt | None = None
    epochs: PositiveInt = 50
    steps: PositiveInt | None = None
    learning_rate: PositiveFloat = 1e-4
    schedule: Schedule = "constant"
    warmup_steps: NonNegativeInt = 0
    adam_beta2: Share = 0.999
    clip_norm: PositiveFloat | None = None
    validate_every: PositiveInt | None = None
    validation_examples: PositiveInt | None = None
    patience: PositiveInt | None = None
    keep: Literal["best", "last"] = "best"
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    checkpoint_seconds: Annotated[float, Field(ge=0), Affects.NOTHING] = 30


class NetworkSettings(TrainingSettings, SearchingSettings):
    """What every word-level network has: input caps, a schedule and a way to decode.

    `end_penalty` is taken off the end token's logit, so a larger one gives longer responses. With
    `fit`, it is the one that makes them as long as the references on validation.
    """

    # 4,700 steps of 64 are three epochs of CMU_DoG.
    small_changes: ClassVar[Mapping[str, Any]] = {
        "document_tokens": 512,
        "steps": 4700,
        "validate_every": 500,
    }
    history_turns: NonNegativeInt = 3
    turn_tokens: PositiveInt = 50
    document_tokens: PositiveInt = 512
    target_tokens: PositiveInt = 200
    # Training takes so many examples of one document together, which some networks encode once.
    examples_per_document: Annotated[PositiveInt, KEYED_IF_CHANGED] = 1
    beams: Beams = 1
    length_penalty: Annotated[float, Field(ge=0), Affects.DECODING] = 1.0
    end_penalty: Annotated[float | Literal["fit"], Affects.DECODING, KEYED_IF_CHANGED] = 0.0
    no_repeat_ngram: Annotated[PositiveInt | None, Affects.DECODING, KEYED_IF_CHANGED] = None
    output_tokens: Annotated[PositiveInt, Affects.DECODING] = 50
    inference_batch: Annotated[PositiveInt, Affects.NOTHING] = 256

    @classmethod
    def implied_by(cls, chosen: Mapping[str, Any]) -> Mapping[str, Any]:
        """Fitting would undo a length that the user is steering."""
        return {"end_penalty": 0.0} if "length_penalty" in chosen else {}


# A model that is kept from ending would otherwise fill the time by repeating itself.
FITTED_LENGTH = {"end_penalty": "fit", "no_repeat_ngram": 3}


class PretrainedSettings(TrainingSettings):
    """What every fine-tuned model has. `backbone` is a hub name, NAME@REVISION, or a folder."""

    # Unset, it comes from the card's memory.
    gpu_defaults: ClassVar[Mapping[str, Any]] = {"micro_batch": None}
    small_changes: ClassVar[Mapping[str, Any]] = {"train_examples": None, "epochs": 3}
    backbone: BackboneName
    dropout: Share = 0.1
    query_tokens: PositiveInt = 128
    train_examples: PositiveInt | None = None
    gradient_checkpointing: Annotated[bool, Affects.NOTHING] = False
    inference_batch: Annotated[PositiveInt, Affects.NOTHING] = 64

    @property
    def backbones(self) -> list[str]:
        return [self.backbone]

    def from_backbone(self) -> Mapping[str, Any]:
        """Values for settings that are left unset, and that the backbone's files give."""
        return {}

    @property
    def learns_from_evidence(self) -> bool:
        return True
