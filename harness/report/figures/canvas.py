"""What all figures share: their type, colours and size, and their files."""

import io
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D
from matplotlib.textpath import text_to_path

from harness.errors import InputError
from harness.report.page_size import POINTS_AN_INCH
from harness.report.public import published
from harness.report.wrapping import wrap

# In points. The tallest figure leaves room for a caption on an A4 page.
TYPE, LINE = 8, 9.6
TALLEST = 660
_DOTS_AN_INCH = 300

# Okabe and Ito's colours, which colour-blind readers can tell apart. Shapes say the same in grey.
BLUE, VERMILION, GREEN, SKY = "#0072B2", "#D55E00", "#009E73", "#56B4E9"
GREY, BAND = "#666666", "#EDEDED"

# They come with matplotlib, so a figure is the same on any machine. STIX goes with Times.
_FONTS = ["STIXGeneral", "DejaVu Sans"]
_STYLE: dict[str, Any] = {
    "font.family": _FONTS,
    "font.size": TYPE,
    "axes.titlesize": TYPE + 1,
    "axes.titlepad": 4,
    "axes.labelsize": TYPE + 1,
    "axes.labelpad": 2,
    "figure.titlesize": TYPE + 1,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-9, 9),
    "grid.color": "#D9D9D9",
    "grid.linewidth": 0.4,
    "legend.frameon": False,
    "legend.borderpad": 0,
    "legend.borderaxespad": 0.2,
    "legend.columnspacing": 1.2,
    "legend.handlelength": 1.4,
    "legend.handletextpad": 0.4,
    "legend.labelspacing": 0.25,
    "figure.constrained_layout.h_pad": 0.035,
    "figure.constrained_layout.w_pad": 0.03,
    "figure.constrained_layout.wspace": 0.05,
    **{f"{axis}tick.major.{key}": v for axis in "xy" for key, v in (("size", 2.5), ("width", 0.6))},
    **{f"{axis}tick.major.pad": 2 for axis in "xy"},
    "text.parse_math": False,
    "pdf.fonttype": 42,  # TrueType, since publishers refuse Type 3
    "svg.hashsalt": "harness",
}


@dataclass(frozen=True)
class Symbol:
    """`meaning` is for the legend. One that is not `filled` is white inside."""

    meaning: str
    marker: str
    colour: str
    size: float = 4.2
    filled: bool = True

    @property
    def looks(self) -> dict[str, Any]:
        face = self.colour if self.filled else "white"
        edge = {"markeredgecolor": self.colour, "markeredgewidth": 0.8}
        return {"marker": self.marker, "markersize": self.size, "markerfacecolor": face} | edge

    def handle(self) -> Line2D:
        return Line2D([], [], linestyle="none", label=shown(self.meaning), **self.looks)


@dataclass(frozen=True)
class Drawing:
    figure: Figure
    caption: str
    notes: Sequence[str] = ()


@contextmanager
def house_style() -> Iterator[None]:
    """A user's own matplotlibrc has no say, and is in force again afterwards."""
    with style.context(["default", _STYLE]):
        yield


def shown(text: str) -> str:
    """Every text of a user's passes through here. What the fonts lack becomes its code point."""
    plain = " ".join(published(text).split())
    return "".join(each if _has_glyph(each) else f"[U+{ord(each):04X}]" for each in plain)


def text_width(text: str, size: float = TYPE) -> float:
    font = FontProperties(family=_FONTS, size=size)
    widths = (text_to_path.get_text_width_height_descent(e, font, False) for e in text.split("\n"))
    return max(width for width, _, _ in widths)


def wrapped(text: str, room: float, size: float = TYPE) -> str:
    """A remark in parentheses gets its own line, if the text needs more than one."""
    width, whole = partial(text_width, size=size), shown(text)
    parts = [whole] if width(whole) <= room else re.split(r" (?=\()", whole, maxsplit=1)
    return "\n".join(line for part in parts for line in wrap(part, room, width))


def line_count(text: str) -> int:
    return text.count("\n") + 1


def new_figure(width: float, height: float, remedy: str) -> Figure:
    if height > TALLEST:
        raise InputError(f"this figure would be taller than a page; {remedy}")
    return Figure((width / POINTS_AN_INCH, height / POINTS_AN_INCH), layout="constrained")


def grid_shape(panels: int, room: float, least_width: float) -> tuple[int, int]:
    """The fewest rows, and then the fewest columns."""
    rows = math.ceil(panels / max(int(room // least_width), 1))
    return rows, math.ceil(panels / rows)


def grid(figure: Figure, panels: int, shape: tuple[int, int]) -> list[Axes]:
    places = figure.add_gridspec(*shape)
    return [figure.add_subplot(places[divmod(number, shape[1])]) for number in range(panels)]


@dataclass(frozen=True)
class Legend:
    """It stands under the panels, in as few lines as `width` allows."""

    handles: Sequence[Line2D]
    width: float

    @property
    def height(self) -> float:
        return math.ceil(len(self.handles) / self._columns) * (TYPE + 3) + 4

    def add_to(self, figure: Figure) -> None:
        if self.handles:
            figure.legend(handles=self.handles, loc="outside lower center", ncols=self._columns)

    @property
    def _columns(self) -> int:
        # Each entry also has its symbol and a gap.
        widths = [text_width(str(each.get_label())) + 3 * TYPE for each in self.handles]
        for lines in range(1, len(widths)):
            columns = math.ceil(len(widths) / lines)
            # matplotlib fills the columns one by one, and gives the first ones what is left over.
            size, longer = divmod(len(widths), columns)
            ends = [size * place + min(place, longer) for place in range(columns + 1)]
            if sum(max(widths[ends[n] : ends[n + 1]]) for n in range(columns)) <= self.width:
                return columns
        return 1


def file_content(figure: Figure, form: str, caption: str) -> bytes:
    """With no date, so that the same results give the same bytes."""
    metadata: Mapping[str, dict[str, str | None]] = {
        ".pdf": {"Subject": caption, "CreationDate": None},
        ".svg": {"Description": caption, "Date": None},
        ".png": {"Description": caption},
    }
    content = io.BytesIO()
    figure.savefig(content, format=form[1:], dpi=_DOTS_AN_INCH, metadata=metadata[form])
    return content.getvalue()


@cache
def _has_glyph(character: str) -> bool:
    fonts = (get_font(findfont(FontProperties(family=[each]))) for each in _FONTS)
    return any(font.get_char_index(ord(character)) for font in fonts)
