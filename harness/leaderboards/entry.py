"""One system's result on one split, with all that ranking it needs and no text of the data."""

import base64
import datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from harness.errors import InputError
from harness.metrics.resampling import DRAWS, Estimate
from harness.report.scores import Score

MOST_BYTES = 1 << 20
_LEVELS = 127

Text = Annotated[str, Field(min_length=1, max_length=2000)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class EntryScore(_Record):
    """`draws` are its bootstrap values, a signed byte each, in `step`s from `value`.

    They are what lets two entries be tested in pairs without their predictions.
    """

    value: float
    low: float | None
    high: float | None
    sd: float | None
    signature: Text
    better: Literal["higher", "lower"] | None
    step: Annotated[float, Field(ge=0)]
    draws: str | None

    @classmethod
    def of(
        cls, score: Score, estimate: Estimate, better: Literal["higher", "lower"] | None
    ) -> Self:
        step, draws = 0.0, None
        if better and estimate.draws is not None:
            offsets = estimate.draws - score.value
            step = float(np.abs(offsets).max()) / _LEVELS
            draws = base64.b64encode(
                (offsets / (step or 1)).round().astype(np.int8).tobytes()
            ).decode()
        fields = {
            name: getattr(score, name) for name in ("value", "low", "high", "sd", "signature")
        }
        return cls(**fields, better=better, step=step, draws=draws)

    @property
    def score(self) -> Score:
        return Score(self.value, self.low, self.high, self.signature, self.sd)

    def estimate(self, units: int) -> Estimate:
        if self.draws is None or units < 2:
            return Estimate(self.value, None, units)
        steps = np.frombuffer(base64.b64decode(self.draws, validate=True), np.int8)
        return Estimate(self.value, self.value + self.step * steps.astype(np.float64), units)

    @model_validator(mode="after")
    def _agrees_with_its_draws(self) -> Self:
        if (self.low is None) != (self.high is None):
            raise ValueError("an interval needs both its ends")
        estimate = self.estimate(units=2)
        if estimate.draws is not None:
            if len(estimate.draws) != DRAWS:
                raise ValueError(f"it has {len(estimate.draws)} draws, not {DRAWS}")
            found, given = np.array([estimate.interval, (self.low, self.high)], float)
            if not np.allclose(found, given, rtol=0, atol=self.step + 1e-9):
                raise ValueError("the value, the interval and the draws do not agree")
        return self


class Entry(_Record):
    """`resampling` names the bootstrap's draws: entries pair up only where it is equal."""

    format: Literal[1] = 1
    name: Text
    description: str
    suite: Text
    split: Text
    fingerprint: Text
    variant: str | None
    partial: Literal[False] = False
    examples: PositiveInt
    conversations: PositiveInt
    resampling: Text
    floor: bool
    preset: str | None
    source: str | None
    seeds: list[int]
    overrides: dict[str, Any]
    command: Text
    hardware: str | None
    versions: dict[str, str]
    date: datetime.date
    scores: Annotated[dict[str, EntryScore], Field(min_length=1)]


def read_entry(path: Path) -> Entry:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is not an entry: it is over the limit of {MOST_BYTES >> 20} MiB")
    try:
        return Entry.model_validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        first = error.errors()[0]
        where, why = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise InputError(f"{path} is not a valid entry: {where and f'{where}: '}{why}") from error
