"""Panels of dots with intervals, in named rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from harness.analysis.comparison import SystemScores
from harness.report.figures import canvas
from harness.report.figures.canvas import BAND, BLUE, GREY, LINE, TYPE, VERMILION, Legend, Symbol
from harness.report.page_size import COLUMN_WIDTH, TEXT_WIDTH
from harness.report.tables import Mark

MODEL = Symbol("system", "o", BLUE)
FLOOR = Symbol("floor", "s", GREY, 3.8, filled=False)
BEST = Symbol("best", "*", VERMILION, 7.5)
TIED = Symbol("not significantly behind", "D", VERMILION, 3.8, filled=False)
_SEED = Symbol("each seed", "|", "black", 3)

# In points.
_ROW, _LEAST_ROW, _PLACE_IN_A_ROW = 12.0, 8.6, 6.0
_LEAST_PANEL, _VALUES = 52.0, 36.0
_AXIS = 20.0


@dataclass(frozen=True)
class Dot:
    """`place` tells it from the other dots of its row. `text` is printed at the row's end."""

    row: int
    value: float
    low: float | None
    high: float | None
    symbol: Symbol
    text: str = ""
    seeds: Collection[float] = ()
    place: int = 0


@dataclass(frozen=True)
class Panel:
    title: str
    dots: Sequence[Dot]


def symbol_of(system: SystemScores, mark: Mark | None = None) -> Symbol:
    if mark:
        return BEST if mark == "best" else TIED
    return FLOOR if system.floor else MODEL


def interval_handle() -> Line2D:
    return Line2D([], [], color="black", linewidth=1, label="95% interval")


@dataclass(frozen=True)
class DotPlot:
    """The `shaded` rows are the floors. With an `axis_title`, the panels share one scale.

    `explained` are the symbols for the legend, in its order. `reference` gets a vertical line.
    """

    rows: Sequence[str]
    panels: Sequence[Panel]
    explained: Sequence[Symbol]
    shaded: Collection[int] = ()
    axis_title: str = ""
    reference: float | None = None
    title: str = ""

    def draw(self, width: float | None, remedy: str) -> Figure:
        width = width or (COLUMN_WIDTH if len(self.panels) == 1 else TEXT_WIDTH)
        names = [canvas.wrapped(each, min(0.42 * width, 130)) for each in self.rows]
        room = width - max(map(canvas.text_width, names)) - 8
        least = _LEAST_PANEL + (_VALUES if any(each.text for each in self._dots) else 0)
        shape = canvas.grid_shape(len(self.panels), room, least)
        title_room = room / shape[1] - (least - _LEAST_PANEL) - 9
        titles = [canvas.wrapped(each.title, title_room, TYPE + 1) for each in self.panels]
        title_height = (LINE + 1) * max(map(canvas.line_count, titles)) + 4 if any(titles) else 0
        axis_title = canvas.wrapped(self.axis_title, title_room + 8, TYPE + 1)
        title = canvas.wrapped(self.title, width - 8, TYPE + 1)
        legend = Legend(self._handles(), width)
        height = shape[0] * (title_height + _AXIS) + legend.height
        height += sum((LINE + 4) * canvas.line_count(each) for each in (axis_title, title) if each)
        heights = self._row_heights(names, (canvas.TALLEST - height) / shape[0])
        figure = canvas.new_figure(width, height + shape[0] * sum(heights), remedy)
        if title:
            figure.suptitle(title)
        every = canvas.grid(figure, len(self.panels), shape)
        for number, (axes, panel) in enumerate(zip(every, self.panels, strict=True)):
            if axis_title and number:
                axes.sharex(every[0])
            axes.set_title(titles[number])
            axes.xaxis.set_major_locator(_ticks(title_room, panel))
            self._draw_panel(axes, panel, heights, names if number % shape[1] == 0 else [])
            if axis_title and number + shape[1] >= len(every):
                axes.set_xlabel(axis_title)
        legend.add_to(figure)
        return figure

    @property
    def _dots(self) -> list[Dot]:
        return [dot for panel in self.panels for dot in panel.dots]

    @property
    def _places(self) -> int:
        return 1 + max(dot.place for dot in self._dots)

    def _row_heights(self, names: Sequence[str], room: float) -> list[float]:
        """Rows move closer together if that keeps the figure on a page."""
        lines = list(map(canvas.line_count, names))
        places = _PLACE_IN_A_ROW * self._places
        heights = [max(_ROW, LINE * count + 2, places + 4) for count in lines]
        if sum(heights) <= room:
            return heights
        return [max(_LEAST_ROW * count, places + 2) for count in lines]

    def _handles(self) -> list[Line2D]:
        used = {dot.symbol for dot in self._dots}
        handles = [each.handle() for each in self.explained if each in used]
        if any(dot.low is not None for dot in self._dots):
            handles.append(interval_handle())
        if any(dot.seeds for dot in self._dots):
            handles.append(_SEED.handle())
        return handles

    def _draw_panel(
        self, axes: Axes, panel: Panel, heights: Sequence[float], names: Sequence[str]
    ) -> None:
        """The vertical scale is in points, from the top."""
        tops = [sum(heights[:row]) for row in range(len(heights) + 1)]
        middles = [top + height / 2 for top, height in zip(tops, heights, strict=False)]
        for row in self.shaded:
            axes.axhspan(tops[row], tops[row + 1], color=BAND, linewidth=0, zorder=0)
        if self._places > 1:
            for top in tops[1:-1]:
                axes.axhline(top, color="#BBBBBB", linewidth=0.4, zorder=1)
        else:
            for middle in middles:
                axes.axhline(middle, color="#CCCCCC", linewidth=0.4, dashes=(1, 4), zorder=1)
        if self.reference is not None:
            axes.axvline(self.reference, color="black", linewidth=0.6, zorder=2)
        for dot in panel.dots:
            y = middles[dot.row] + _PLACE_IN_A_ROW * (dot.place - (self._places - 1) / 2)
            if dot.low is not None and dot.high is not None:
                ends: dict[str, Any] = {
                    "color": dot.symbol.colour,
                    "linewidth": 1,
                    "solid_capstyle": "butt",
                }
                axes.plot([dot.low, dot.high], [y, y], **ends)
            if dot.seeds:
                below = [y + 0.33 * min(heights[dot.row], _ROW)] * len(dot.seeds)
                looks: dict[str, Any] = _SEED.looks | {"markeredgewidth": 0.5, "markersize": 2.6}
                axes.plot(list(dot.seeds), below, linestyle="none", **looks)
            axes.plot([dot.value], [y], linestyle="none", clip_on=False, **dot.symbol.looks)
        axes.set_ylim(tops[-1], 0)
        axes.set_yticks(middles[: len(names)], names, linespacing=1)
        axes.tick_params(axis="y", length=0, pad=3)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        axes.margins(x=0.07)
        _print_values(axes, panel, middles)


def _print_values(axes: Axes, panel: Panel, middles: Sequence[float]) -> None:
    printed = [dot for dot in panel.dots if dot.text]
    widest = max((canvas.text_width(dot.text) for dot in printed), default=0)
    for dot in printed:
        axes.annotate(
            dot.text,
            (1, middles[dot.row]),
            (widest + 3, 0),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            ha="right",
            va="center_baseline",
            fontweight="bold" if dot.symbol == BEST else "normal",
        )


def _ticks(room: float, panel: Panel) -> MaxNLocator:
    """As many as have room for their numbers."""
    digits = max((len(f"{dot.value:.2f}") for dot in panel.dots), default=4)
    return MaxNLocator(
        min(max(int(room / (4 * digits + 7)), 2), 6),
        steps=[1, 2, 2.5, 5, 10],
        min_n_ticks=3 if room > 75 else 2,
    )
