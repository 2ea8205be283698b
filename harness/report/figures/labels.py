"""Names beside the points of a plot, where they cover nothing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from harness.report.figures import canvas
from harness.report.figures.canvas import GREY, LINE

# In points.
_NEAR = 5.5
_DISTANCES = (_NEAR, 11, 18, 27, 38, 52, 70)
_ANGLES = (0, 180, 25, -25, 155, -155, 50, -50, 130, -130, 90, -90)
_MARKER = 3.5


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

    def cost(own: int, place: tuple[Bbox, float]) -> float:
        box, distance = place
        outside = box.width * box.height - _overlap(box, [frame])
        covered = _overlap(box, [*labels, *markers]) + outside + 0.4 * _overlap(box, bars)
        # Without a line, a label that is also next to another point could be that one's.
        unclear = distance == _NEAR and _overlap(
            box.padded(_NEAR), markers[:own] + markers[own + 1 :]
        )
        return 5 * covered + distance + (30 if unclear else 0)

    def crowding(own: int) -> int:
        return sum(math.dist(centres[own], other) < 30 for other in centres)

    for own in sorted(range(len(points)), key=crowding, reverse=True):
        point = points[own]
        box, distance = min(_places(point.text, *centres[own]), key=partial(cost, own))
        labels.append(box.padded(1))
        x, y = centres[own]
        line = {"arrowstyle": "-", "color": GREY, "linewidth": 0.4, "shrinkA": 0, "shrinkB": 3}
        line["relpos"] = tuple(
            min(max((place - start) / size, 0), 1)
            for place, start, size in ((x, box.x0, box.width), (y, box.y0, box.height))
        )
        axes.annotate(
            point.text,
            (point.x, point.y),
            (box.x0 - x, (box.y0 + box.y1) / 2 - y),
            textcoords="offset points",
            va="center",
            linespacing=1,
            arrowprops=line if distance > _NEAR else None,
            bbox={"boxstyle": "square,pad=0.05", "color": "white", "alpha": 0.85, "linewidth": 0},
        )


def _places(text: str, x: float, y: float) -> Iterator[tuple[Bbox, float]]:
    width, height = canvas.text_width(text), (LINE - 1) * canvas.line_count(text)
    for distance in _DISTANCES:
        for angle in map(math.radians, _ANGLES):
            across, up = math.cos(angle), math.sin(angle)
            left = x + distance * across - (width if across < 0 else 0)
            if abs(across) < 0.1:
                left = x - width / 2
            bottom = y + distance * up - height * (1 - up) / 2
            yield Bbox.from_bounds(left, bottom, width, height), distance


def _overlap(box: Bbox, others: Sequence[Bbox]) -> float:
    left, bottom, right, top = box.extents
    return sum(
        max(min(right, x1) - max(left, x0), 0) * max(min(top, y1) - max(bottom, y0), 0)
        for x0, y0, x1, y1 in (map(float, each.extents) for each in others)
    )
