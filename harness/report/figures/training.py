"""Loss by step. Each training has its own scale, since models differ in what their loss sums."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from harness.errors import InputError
from harness.metrics.metric import Numbers
from harness.report import wording
from harness.report.captions import RECONSTRUCTED, sentences
from harness.report.contents import Contents
from harness.report.figures import canvas
from harness.report.figures.canvas import LINE, SKY, TYPE, Drawing, Legend
from harness.report.metric_titles import suite_title
from harness.report.page_size import COLUMN_WIDTH, TEXT_WIDTH

_Log = Sequence[Mapping[str, Any]]

_LOOKS: dict[str, dict[str, Any]] = {
    "train": {"label": "training batches", "color": SKY, "linewidth": 0.7},
    "valid": {"label": "validation", "color": "black", "linewidth": 0.7, "marker": "o", "ms": 2.2},
}
_MOST_POINTS = 60
_LEAST_PANEL, _PANEL_HEIGHT = 100.0, 92.0
# The loss of this share of the steps is so high that it would flatten the rest.
_FIRST_STEPS = 0.05


def training_figure(contents: Contents, width: float | None) -> Drawing:
    trainings = {
        title: logs
        for title, seeds in contents.trainings.items()
        if (logs := [log for log in seeds.values() if len(_points(log, "train"))])
    }
    if not trainings:
        raise InputError(
            "there are no training curves to draw: no system here was trained in steps"
        )
    width = width or (COLUMN_WIDTH if len(trainings) <= 2 else TEXT_WIDTH)
    shape = canvas.grid_shape(len(trainings), width, _LEAST_PANEL)
    titles = [canvas.wrapped(each, width / shape[1] - 34, TYPE + 1) for each in trainings]
    every = [log for logs in trainings.values() for log in logs]
    splits = [split for split in _LOOKS if any(len(_points(log, split)) for log in every)]
    legend = Legend([Line2D([], [], **_LOOKS[split]) for split in splits], width)
    panel_height = max(_PANEL_HEIGHT, 0.55 * min(width / shape[1], COLUMN_WIDTH))
    panel_height += (LINE + 1) * max(map(canvas.line_count, titles))
    height = shape[0] * panel_height + legend.height
    figure = canvas.new_figure(width, height, "choose fewer systems with --model")
    panels = canvas.grid(figure, len(trainings), shape)
    for number, (axes, logs) in enumerate(zip(panels, trainings.values(), strict=True)):
        _draw(axes, logs)
        axes.set_title(titles[number])
        if number % shape[1] == 0:
            axes.set_ylabel("Loss")
        if number + shape[1] >= len(panels):
            axes.set_xlabel("Step")
    legend.add_to(figure)
    return Drawing(figure, _caption(contents, trainings))


def _draw(axes: Axes, logs: Sequence[_Log]) -> None:
    settled = []
    for split, looks in _LOOKS.items():
        for log in logs:
            points = _points(log, split)
            if split == "train":
                points = _averaged(points)
            if len(points):
                lone: dict[str, Any] = {"marker": "o", "ms": 2.2} if len(points) == 1 else {}
                axes.plot(points[:, 0], points[:, 1], **looks | lone)
                settled += [*points[points[:, 0] >= _FIRST_STEPS * points[-1, 0], 1]]
    margin = 0.06 * ((max(settled) - min(settled)) or abs(max(settled)) or 1)
    axes.set_ylim(min(settled) - margin, max(settled) + margin)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10], min_n_ticks=3))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
    axes.grid(axis="y")


def _points(log: _Log, split: str) -> Numbers:
    """[points, (step, loss)]. A loss that was not finite is stored as null."""
    rows = (row for row in log if row.get("split", "train") == split and "step" in row)
    found = [(row["step"], row["loss"]) for row in rows if row.get("loss") is not None]
    return np.array(found, dtype=float).reshape(-1, 2)


def _averaged(points: Numbers) -> Numbers:
    if len(points) <= _MOST_POINTS:
        return points
    runs = np.array_split(points, math.ceil(len(points) / math.ceil(len(points) / _MOST_POINTS)))
    return np.array([run.mean(axis=0) for run in runs])


def _caption(contents: Contents, trainings: Mapping[str, Sequence[_Log]]) -> str:
    suite = contents.evaluation.suite
    logs = [log for seeds in trainings.values() for log in seeds]
    parts = [f"Training curves of the systems scored on {suite_title(suite or 'these examples')}."]
    if len(logs) > len(trainings):
        parts.append("Each seed has its own line.")
    if any(len(_points(log, "train")) > _MOST_POINTS for log in logs):
        parts.append("The training loss is averaged over neighbouring steps.")
    parts.append("The first steps may lie above the scale.")
    if len(trainings) > 1:
        parts.append("Each panel has its own scale, since models differ in what their loss sums.")
    if any(seeds[0].info.source == wording.RECONSTRUCTION for seeds in contents.rows.values()):
        parts.append(RECONSTRUCTED)
    return sentences(parts)
