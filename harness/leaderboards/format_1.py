"""Entries of format 1, which hold bootstrap draws over conversations and nothing of each seed."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from harness.analysis.comparison import Score
from harness.files import hash_value
from harness.leaderboards.entry import EntryFacts, ScoreFacts, Text, unpacked
from harness.metrics.metric import Numbers

DRAWS = 1000
_SEED = 20240
# With fewer, the bootstrap's intervals are too narrow.
_FEWEST_CONVERSATIONS = 30


class BootstrapScore(ScoreFacts):
    """`draws` are its bootstrap values, a signed byte each, in `step`s from `value`."""

    draws: str | None

    @property
    def offsets(self) -> Numbers | None:
        return None if self.draws is None else self.step * unpacked(self.draws, "i1").astype(float)

    @model_validator(mode="after")
    def _agrees_with_its_draws(self) -> Self:
        if (offsets := self.offsets) is not None:
            if len(offsets) != DRAWS:
                raise ValueError(f"it has {len(offsets)} draws, not {DRAWS}")
            found = self.value + np.quantile(offsets, [0.025, 0.975])
            given = np.array([self.low, self.high], float)
            if not np.allclose(found, given, rtol=0, atol=self.step + 1e-9):
                raise ValueError("the value, the interval and the draws do not agree")
        return self


class BootstrapEntry(EntryFacts):
    """`resampling` names the bootstrap's draws: entries pair up only where it is equal.

    One that was trained counts as a single run.
    """

    format: Literal[1] = 1
    resampling: Text
    scores: Annotated[dict[str, BootstrapScore], Field(min_length=1)]

    def score(self, metric: str) -> Score:
        """Without its interval if that has no width, or is about a mean of seeds."""
        found = self.scores[metric]
        if self.has_enough_conversations and found.sd is None and found.low != found.high:
            return Score(found.value, found.low, found.high, found.signature)
        return Score(found.value, None, None, found.signature, found.sd)

    @property
    def has_enough_conversations(self) -> bool:
        return self.conversations >= _FEWEST_CONVERSATIONS

    def can_be_ranked(self, metric: str) -> bool:
        return self.can_be_tested(metric) and not self.seeds

    def can_be_tested(self, metric: str) -> bool:
        return self.has_enough_conversations and self.scores[metric].draws is not None


def as_draws(changes: Numbers) -> tuple[Numbers, str]:
    """What a jackknife's changes would be in format 1's draws, and the name of those draws.

    NumPy does not promise the same stream of numbers in every version, so the name may differ.
    """
    count, random = len(changes), np.random.default_rng(_SEED)
    offsets = np.array([changes[random.integers(count, size=count)].sum() for _ in range(DRAWS)])
    first = np.random.default_rng(_SEED).integers(count, size=64).tolist()
    return offsets * (count - 1) / count, f"{DRAWS}-{hash_value(first)[:8]}"
