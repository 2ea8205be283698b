"""The record of a sweep, which is stored with the result of its winner."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self


@dataclass(frozen=True)
class GridPoint:
    """One combination of the swept settings, with its score on validation or else a `failure`.

    `value`, its 95% interval and `sd` are as in a `Score`. `length` is the outputs' mean number of
    tokens. `stages` names all that it was scored from.
    """

    settings: dict[str, Any]
    value: float | None = None
    low: float | None = None
    high: float | None = None
    sd: float | None = None
    length: float | None = None
    failure: str | None = None
    stages: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        return ",".join(f"{key}={as_typed(value)}" for key, value in self.settings.items())


@dataclass(frozen=True)
class Sweep:
    """How one system's settings were selected: by `metric` on `examples` of `split`.

    `winner` is a place among the `points`, and None until one has won. `tied` are the places of the
    later ones with the same score. With several `seeds`, each score is their mean.
    """

    metric: str
    better: str
    split: str
    points: list[GridPoint]
    examples: int = 0
    seeds: list[int] = field(default_factory=list)
    winner: int | None = None
    tied: list[int] = field(default_factory=list)

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{**record, "points": [GridPoint(**each) for each in record["points"]]})

    @property
    def grid(self) -> dict[str, list[Any]]:
        """Each swept key's values, in the order that they were given."""
        found: dict[str, list[Any]] = {}
        for point in self.points:
            for key, value in point.settings.items():
                if value not in found.setdefault(key, []):
                    found[key].append(value)
        return found

    def without_reasons(self) -> Self:
        """For publishing, as an error's text may quote the data."""
        points = [
            replace(each, failure="the reason is in the store") if each.failure else each
            for each in self.points
        ]
        return replace(self, points=points)

    @property
    def summary(self) -> str:
        """For after the system's name."""
        assert self.winner is not None
        seeds = f", as a mean of {len(self.seeds)} training runs" if len(self.seeds) > 1 else ""
        text = (
            f"{self.points[self.winner].name} was selected from a grid of {len(self.points)}, for "
            f"the {'highest' if self.better == 'higher' else 'lowest'} {self.metric} on "
            f"{self.examples:,} examples of the {self.split} split{seeds}."
        )
        if self.tied:
            text += f" It tied with {len(self.tied)} more, and came first in the grid."
        if failed := sum(1 for each in self.points if each.failure):
            text += f" {failed} of the grid failed, and could not win."
        return text


def as_typed(value: Any) -> str:
    if value is None:
        return "none"
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
