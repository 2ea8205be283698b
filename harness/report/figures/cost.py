"""One metric against one cost."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter

from harness.analysis.comparison import SystemScores
from harness.analysis.cost import Cost
from harness.errors import InputError, unknown_name
from harness.report.captions import LOWER_IS_BETTER, Method, listing, sentences
from harness.report.figures import canvas
from harness.report.figures.canvas import GREY, LINE, TYPE, Drawing, Legend
from harness.report.figures.dots import BEST, FLOOR, TIED, interval_handle, symbol_of
from harness.report.figures.labels import Named, place_labels
from harness.report.page_size import COLUMN_WIDTH, TEXT_WIDTH

_MOST_SYSTEMS, _MOST_IN_A_COLUMN = 30, 8
_FLOOR_LINE: dict[str, Any] = {"color": GREY, "linewidth": 0.6, "linestyle": (0, (4, 2.5))}


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[[Cost], float | None]
    depends_on_hardware: bool = False


# By default, the first that two systems have.
MEASURES = {
    "money": Measure(
        "Money for 1,000 responses", lambda c: c.money.per_thousand if c.money else None
    ),
    "latency": Measure("Median latency (s)", lambda c: c.latency.p50 if c.latency else None, True),
    "parameters": Measure("Parameters", lambda c: c.parameters),
    "training": Measure("Training time (s)", lambda c: c.training_seconds, True),
    "speed": Measure("Responses a second", lambda c: c.responses_per_second, True),
}


def cost_figure(
    method: Method, costs: Mapping[str, Cost], asked: str | None, width: float | None
) -> Drawing:
    """`costs` are by the comparison's names."""
    (metric,) = method.metrics
    scored = [each for each in method.comparison.systems if metric in each.scores]
    measure = _measure(asked, [costs[each.name] for each in scored if not each.floor])
    places = {s.name: x for s in scored if (x := measure.of(costs[s.name])) is not None}
    systems = [each for each in scored if each.name in places]
    if len(systems) > _MOST_SYSTEMS:
        raise InputError(f"this figure can name {_MOST_SYSTEMS} systems; choose some with --model")
    floors = [each for each in scored if each.floor and each.name not in places]
    width = width or (TEXT_WIDTH if _crowded(list(places.values())) else COLUMN_WIDTH)
    legend = Legend(_handles(method, systems, floors), width)
    height = min(0.85 * width, 250) + legend.height
    figure = canvas.new_figure(width, height, "choose a smaller --width")
    axes = figure.add_subplot()
    points = [_draw_point(axes, method, each, places[each.name], width) for each in systems]
    logarithmic = _scale_costs(axes, list(places.values()))
    axes.set_xlabel(measure.title + (", log scale" if logarithmic else ""))
    # Turned on its side, an arrow would point at the costs.
    title = method.title(metric).replace("↓", " (lower is better)")
    axes.set_ylabel(canvas.wrapped(title, 0.7 * height, TYPE + 1))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 2.5, 5, 10]))
    _draw_floors(axes, method, floors, height - legend.height - 30)
    legend.add_to(figure)
    figure.draw_without_rendering()
    figure.set_layout_engine("none")
    place_labels(axes, points, [each.scores[metric].value for each in floors])
    missing = [each.name for each in scored if not each.floor and each.name not in places]
    hardware = dict.fromkeys(filter(None, (costs[each.name].hardware for each in systems)))
    caption = sentences(
        [method.data(f"{method.view.title(metric)} against cost,"), method.training("mean over")],
        [f"Vertical lines: the {method.intervals()}."],
        ["A cost is that of the first seed, with a pipeline's components added up."],
        _about_hardware(list(hardware)) if measure.depends_on_hardware else [],
        [f"Left out, for lack of this cost: {listing(missing)}."] if missing else [],
        method.figure_marks(),
        (each for each in method.remarks() if each != LOWER_IS_BETTER),
    )
    return Drawing(figure, caption, method.notes())


def _measure(asked: str | None, costs: Sequence[Cost]) -> Measure:
    """`costs` are those of the systems that are not floors."""
    if asked and asked not in MEASURES:
        raise unknown_name("cost", asked, MEASURES)
    counts = {name: sum(m.of(each) is not None for each in costs) for name, m in MEASURES.items()}
    if not (known := [name for name, count in counts.items() if count]):
        raise InputError(
            "there is no cost to draw: no system but the floors has parameters, times or a price"
        )
    if asked and asked not in known:
        raise InputError(f"no system here has the cost {asked!r}; they have {', '.join(known)}")
    return MEASURES[asked or max(known, key=lambda name: counts[name] > 1)]


def _crowded(costs: Sequence[float]) -> bool:
    """Whether the systems are many, or four of them lie within a tenth of the scale."""
    places = sorted(map(math.log, costs) if _is_logarithmic(costs) else costs)
    spans = (last - first for first, last in zip(places, places[3:], strict=False))
    return len(costs) > _MOST_IN_A_COLUMN or any(10 * s <= places[-1] - places[0] for s in spans)


def _is_logarithmic(costs: Sequence[float]) -> bool:
    return 0 < 10 * min(costs) < max(costs)


def _about_hardware(hardware: Sequence[str]) -> list[str]:
    if len(hardware) > 1:
        return [f"The hardware differs, so the times do not all compare: {'; '.join(hardware)}."]
    return [f"Hardware: {each}." for each in hardware]


def _handles(
    method: Method, systems: Sequence[SystemScores], floors: Sequence[SystemScores]
) -> list[Line2D]:
    (metric,) = method.metrics
    marked = [*systems, *(each for each in floors if each.name in method.marks[metric])]
    used = {symbol_of(each, method.marks[metric].get(each.name)) for each in marked}
    handles = [each.handle() for each in (BEST, TIED, FLOOR) if each in used]
    if any(each.scores[metric].low is not None for each in systems):
        handles.append(interval_handle())
    if floors:
        handles.append(Line2D([], [], label="floor", **_FLOOR_LINE))
    return handles


def _draw_point(axes: Axes, method: Method, system: SystemScores, x: float, width: float) -> Named:
    (metric,) = method.metrics
    score, symbol = system.scores[metric], symbol_of(system, method.marks[metric].get(system.name))
    low, high = (score.value if end is None else end for end in (score.low, score.high))
    axes.plot([x, x], [low, high], color=symbol.colour, linewidth=0.8, solid_capstyle="butt")
    axes.plot([x], [score.value], linestyle="none", zorder=4, **symbol.looks)
    name = canvas.wrapped(f"{method.name(system)} {method.sign(metric, system)}", 0.35 * width)
    return Named(name, x, score.value, low, high)


def _scale_costs(axes: Axes, costs: Sequence[float]) -> bool:
    """Whether the scale is logarithmic. Its margins leave room for names."""
    logarithmic = _is_logarithmic(costs)
    if logarithmic:
        axes.set_xscale("log")
        axes.margins(x=0.15)
        many = max(costs) > 300 * min(costs)
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if many else (1, 3), numticks=12))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        margin = 0.18 * ((max(costs) - min(costs)) or max(costs) or 1)
        axes.set_xlim(max(min(costs) - margin, 0), max(costs) + margin)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _short(value)))
    return logarithmic


def _short(value: float) -> str:
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if value >= size:
            return f"{value / size:g}{letter}"
    return f"{value:g}"


def _draw_floors(axes: Axes, method: Method, floors: Sequence[SystemScores], height: float) -> None:
    """Each is a level, named in the margin. Names that would collide are moved up."""
    (metric,) = method.metrics
    by_level = sorted(floors, key=lambda each: each.scores[metric].value)
    for floor in by_level:
        level = floor.scores[metric].value
        axes.axhline(level, zorder=1, **_FLOOR_LINE)
        axes.update_datalim([(1, level)], updatex=False)
        if mark := method.marks[metric].get(floor.name):
            looks = symbol_of(floor, mark).looks
            axes.plot([1], [level], transform=axes.get_yaxis_transform(), clip_on=False, **looks)
    axes.autoscale_view(scalex=False)
    bottom, top = axes.get_ylim()
    free = 0.0
    for floor in by_level:
        level = floor.scores[metric].value
        own = height * (level - bottom) / (top - bottom)
        axes.annotate(
            canvas.shown(floor.name),
            (1, level),
            (5, max(free - own, 0)),
            xycoords=("axes fraction", "data"),
            textcoords="offset points",
            va="center_baseline",
            color="#444444",
        )
        free = max(free, own) + LINE - 1
