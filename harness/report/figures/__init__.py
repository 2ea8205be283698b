"""Figures for a paper. This module alone does not import matplotlib, which is slow to load."""

from dataclasses import dataclass

FIGURE_FORMS = (".pdf", ".svg", ".png")
FIGURES = ("scores", "training", "slices", "cost")


@dataclass(frozen=True)
class FigureChoice:
    """Unless `all_metrics`, it is of the headline metric. `width` is in points."""

    name: str
    all_metrics: bool = False
    cost: str | None = None
    width: float | None = None
