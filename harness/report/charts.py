"""The geometry of the report's charts. The template draws them as inline SVG."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Axis:
    """A range with round ends, which maps a value to a percentage of its length."""

    ticks: list[float]

    @classmethod
    def covering(cls, values: Sequence[float]) -> "Axis":
        low, high = min(values), max(values)
        rough = ((high - low) or abs(high) or 1) / 5
        power = 10 ** math.floor(math.log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls([round(step * each, 12) for each in range(first, last + 1)])

    def at(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)


@dataclass(frozen=True)
class Curves:
    """Loss against step. `points` holds the train and the valid series."""

    title: str
    steps: Axis
    losses: Axis
    points: dict[str, list[tuple[float, float]]]


def training_curves(logs: Mapping[str, Sequence[Mapping[str, Any]]]) -> list[Curves]:
    """One chart a run, each on its own scale, since models differ in what their loss sums."""
    charts = []
    for title, log in logs.items():
        if not (rows := [row for row in log if row.get("loss") is not None and "step" in row]):
            continue
        steps = Axis.covering([0, *(row["step"] for row in rows)])
        # The first steps' loss is so high that it would flatten the rest, so it runs off the top.
        losses = Axis.covering([r["loss"] for r in rows if r["step"] >= rows[-1]["step"] / 20])
        points: dict[str, list[tuple[float, float]]] = {}
        for row in rows:
            point = steps.at(row["step"]), round(100 - losses.at(row["loss"]), 2)
            points.setdefault(row.get("split", "train"), []).append(point)
        charts.append(Curves(title, steps, losses, points))
    return charts
