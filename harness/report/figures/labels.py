"""Names beside the points of a plot, where they cover nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from harness.report.figures import canvas
from harness.report.figures.canvas import GREY, LINE

# In points.
_NEAR = 5.5
_DISTANCES = (_NEAR, 11, 18, 27, 38, 52, 70)
# In degrees. A line straight up or down would hide in the interval's.
_ANGLES = (0, 180, 25, -25, 155, -155, 50, -50, 130, -130, 70, -70, 110, -110)
_MARKER = 3.0

_LINE_LOOKS: dict[str, Any] = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0}


@dataclass(frozen=True)
class Named:
    """A point with the ends of its interval, in the data's units."""

    text: str
    x: float
    y: float
    low: float
    high: float


def place_labels(axes: Axes, points: Sequence[Named], levels: Sequence[float]) -> None:
    """The layout must be final. `levels` have a line across. A distant label gets a line too."""
    scale = 72 / axes.figure.dpi

    def at(x: float, y: float) -> tuple[float, float]:
        across, up = axes.transData.transform((x, y)) * scale
        return across, up

    frame = Bbox(axes.bbox.get_points() * scale)
    centres = [at(each.x, each.y) for each in points]
    markers = [Bbox([centre, centre]).padded(_MARKER) for centre in centres]
    bars = [Bbox([at(each.x, each.low), at(each.x, each.high)]).padded(0.8) for each in points]
    heights = (at(points[0].x, level)[1] for level in levels)
    bars += [Bbox([(frame.x0, y - 0.2), (frame.x1, y + 0.2)]) for y in heights]
    labels: list[Bbox] = []
    lines: list[Bbox] = []

    def cost(own: int, place: tuple[Bbox, float]) -> float:
        box, distance = place
        others = markers[:own] + markers[own + 1 :]
        outside = box.width * box.height - _overlap([box], [frame])
        covered = _overlap([box], [*labels, *markers, *lines]) + outside
        covered += 0.4 * _overlap([box], bars)
        if distance > _NEAR:
            # Lines from points in one place have to start together.
            line = _line_to(box, *centres[own])
            covered += 3 * _overlap(line, labels) + _overlap(line[2:], [*others, *lines])
        elif _overlap([box.padded(_NEAR)], others):
            covered += 6  # with no line, it could be the name of that other point
        return 5 * covered + distance

    def crowding(own: int) -> int:
        return sum(math.dist(centres[own], other) < 30 for other in centres)

    for own in sorted(range(len(points)), key=crowding, reverse=True):
        point = points[own]
        box, distance = min(_places(point.text, *centres[own]), key=partial(cost, own))
        labels.append(box.padded(1))
        x, y = centres[own]
        line = None
        if distance > _NEAR:
            lines += _line_to(box, x, y)
            across, up = _nearest(box, x, y)
            start = (across - box.x0) / box.width, (up - box.y0) / box.height
            line = _LINE_LOOKS | {"relpos": start}
        axes.annotate(
            point.text,
            (point.x, point.y),
            (box.x0 - x, (box.y0 + box.y1) / 2 - y),
            textcoords="offset points",
            va="center",
            linespacing=1,
            zorder=1.5,  # over a floor's line, and never over an interval
            arrowprops=line,
            bbox={"boxstyle": "square,pad=0.05", "color": "white", "alpha": 0.85, "linewidth": 0},
        )


def _places(text: str, x: float, y: float) -> Iterator[tuple[Bbox, float]]:
    width, height = canvas.text_width(text), (LINE - 1) * canvas.line_count(text)
    for distance in _DISTANCES:
        for angle in map(math.radians, _ANGLES):
            across, up = math.cos(angle), math.sin(angle)
            left = x + distance * across - (width if across < 0 else 0)
            bottom = y + distance * up - height * (1 - up) / 2
            yield Bbox.from_bounds(left, bottom, width, height), distance


def _nearest(box: Bbox, x: float, y: float) -> tuple[float, float]:
    return min(max(x, box.x0), box.x1), min(max(y, box.y0), box.y1)


def _line_to(box: Bbox, x: float, y: float) -> list[Bbox]:
    """The line from a point's marker to its label, as a chain of small boxes."""
    start, end = np.array([x, y]), np.array(_nearest(box, x, y))
    length = math.dist(start, end)
    links = (start + (end - start) * each / length for each in np.arange(_MARKER, length, 2))
    return [Bbox([each - 1, each + 1]) for each in links]


def _overlap(boxes: Sequence[Bbox], others: Sequence[Bbox]) -> float:
    """The area that each of the boxes shares with each of the others, summed."""
    if not (boxes and others):
        return 0
    # [boxes, others, corner, axis]
    first = np.array([each.get_points() for each in boxes])[:, None]
    second = np.array([each.get_points() for each in others])[None]
    sides = np.minimum(first, second)[:, :, 1] - np.maximum(first, second)[:, :, 0]
    return float(sides.clip(0).prod(axis=-1).sum())
