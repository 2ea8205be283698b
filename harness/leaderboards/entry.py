"""One system's result on one split, with all that ranking it needs and no text of the data."""

import base64
import datetime
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from harness.analysis.comparison import Score
from harness.analysis.estimate import Estimate
from harness.analysis.estimator import Measured
from harness.analysis.jackknife import Conversations, Jackknife
from harness.analysis.seeds import SeedValue

_LEVELS = 2**15 - 1
_CHANGE, _SIZE = "<i2", "<u4"
_MOST_EXAMPLES = 10**8

Text = Annotated[str, Field(min_length=1, max_length=2000)]
Better = Literal["higher", "lower"] | None


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ScoreFacts(Record):
    """What a score holds in every format."""

    value: float
    low: float | None
    high: float | None
    sd: float | None
    signature: Text
    better: Better
    step: Annotated[float, Field(ge=0)]

    @model_validator(mode="after")
    def _has_both_ends(self) -> Self:
        if (self.low is None) != (self.high is None):
            raise ValueError("an interval needs both its ends")
        return self


class EntryFacts(Record):
    """What an entry holds in every format."""

    format: int
    name: Text
    description: str
    suite: Text
    split: Text
    fingerprint: Text
    variant: str | None
    partial: Literal[False] = False
    examples: Annotated[PositiveInt, Field(le=_MOST_EXAMPLES)]
    conversations: PositiveInt
    floor: bool
    preset: str | None
    source: str | None
    seeds: list[int]
    overrides: dict[str, Any]
    command: Text
    hardware: str | None
    versions: dict[str, str]
    date: datetime.date
    headline: Text | None = None


class EntryRun(Record):
    value: float
    trainings: list[Text]


class EntryScore(ScoreFacts):
    """`changes` are the jackknife's, 16 bits a conversation, in `step`s.

    With `runs` and `support`, they let two entries be tested in pairs without their predictions.
    `sizes` is set where the metric applies to only some of the entry's examples. A BLEU has its
    `brevity_penalty` and `length_ratio`, but for one that was added before those were.
    """

    changes: str | None
    sizes: str | None
    support: NonNegativeInt | None
    runs: list[EntryRun]
    brevity_penalty: Annotated[float, Field(ge=0, le=1)] | None = None
    length_ratio: Annotated[float, Field(ge=0)] | None = None

    @model_validator(mode="after")
    def _has_both_lengths(self) -> Self:
        if (self.brevity_penalty is None) != (self.length_ratio is None):
            raise ValueError("a brevity penalty needs its length ratio")
        return self

    @classmethod
    def of(cls, found: Measured, better: Better, everything: Conversations) -> Self:
        jackknife, step, changes, sizes = found.estimate.jackknife, 0.0, None, None
        if better and jackknife:
            step = float(np.abs(jackknife.changes).max()) / _LEVELS
            changes = _packed((jackknife.changes / (step or 1)).round(), _CHANGE)
            if not np.array_equal(jackknife.conversations.sizes, everything.sizes):
                sizes = packed_sizes(jackknife.conversations)
        runs = [EntryRun(value=r.value, trainings=sorted(r.trainings)) for r in found.estimate.runs]
        shown = ("value", "low", "high", "sd", "signature", "brevity_penalty", "length_ratio")
        fields = {name: getattr(found.score, name) for name in shown}
        fields["support"] = found.estimate.support
        return cls(**fields, better=better, step=step, changes=changes, sizes=sizes, runs=runs)


class Entry(EntryFacts):
    """`sizes` has each conversation's number of examples, in 32 bits."""

    format: Literal[2] = 2
    sizes: str
    scores: Annotated[dict[str, EntryScore], Field(min_length=1)]

    def score(self, metric: str) -> Score:
        found = self.scores[metric]
        covered = int(unpacked(found.sizes, _SIZE).sum()) if found.sizes else None
        about = found.value, found.low, found.high, found.signature, found.sd
        return Score(
            *about,
            examples=covered,
            brevity_penalty=found.brevity_penalty,
            length_ratio=found.length_ratio,
        )

    def estimate(self, metric: str) -> Estimate:
        found = self.scores[metric]
        runs = [SeedValue(run.value, frozenset(run.trainings)) for run in found.runs]
        if found.changes is None:
            return Estimate(found.value, None, runs, "the entry has nothing to test it by")
        sizes = unpacked(found.sizes or self.sizes, _SIZE)
        changes = unpacked(found.changes, _CHANGE)
        if len(sizes) < 2 or not sizes.all() or sizes.sum() > self.examples:
            raise ValueError("the sizes of the conversations do not fit its examples")
        if len(changes) != len(sizes):
            raise ValueError(f"{metric} has {len(changes)} conversations, not {len(sizes)}")
        jackknife = Jackknife(found.step * changes.astype(np.float64), Conversations.sized(sizes))
        return Estimate(found.value, jackknife, runs, support=found.support)

    def can_be_ranked(self, metric: str) -> bool:
        return self.can_be_tested(metric) and len(self.scores[metric].runs) != 1

    def can_be_tested(self, metric: str) -> bool:
        return self.scores[metric].changes is not None

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        if len(unpacked(self.sizes, _SIZE)) != self.conversations:
            raise ValueError("it does not have a size for each conversation")
        for metric, found in self.scores.items():
            estimate = self.estimate(metric)
            if found.runs and not np.isclose(np.mean([r.value for r in found.runs]), found.value):
                raise ValueError(f"the value and the runs of {metric} do not agree")
            if estimate.jackknife and found.low is not None and found.high is not None:
                # The stored interval may have been cut to the metric's range.
                ends = np.array(estimate.interval(found.low, found.high), float)
                slack = 0.01 * (found.high - found.low)
                if not np.allclose(ends, (found.low, found.high), rtol=0, atol=slack):
                    raise ValueError(f"the value, interval and changes of {metric} do not agree")
        return self


def packed_sizes(conversations: Conversations) -> str:
    return _packed(conversations.sizes, _SIZE)


def _packed(numbers: NDArray[Any], kind: str) -> str:
    return base64.b64encode(numbers.astype(kind).tobytes()).decode()


def unpacked(text: str, kind: str) -> NDArray[np.int64]:
    return np.frombuffer(base64.b64decode(text, validate=True), kind).astype(np.int64)
