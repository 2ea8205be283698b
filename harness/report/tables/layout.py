"""How a table fits a paper at 8 pt or more: its width, and how it is split if it is too large."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from harness.report.page_size import COLUMN_WIDTH, TEXT_HEIGHT, TEXT_WIDTH
from harness.report.tables.columns import Column, Stacking
from harness.report.tables.latex_text import text_width
from harness.report.tables.table import Number, Table
from harness.report.wording import ABSENT
from harness.report.wrapping import longest_word

# All in points.
SMALLEST_TYPE, _LARGEST_TYPE = 8, 9
_LEAST_GAP, _MOST_GAP = 7.0, 12.0
ROW_GAP = 2.0
_RULES = 22.0  # of one tabular, with the space around them
_RULE = 5.5
_CAPTION_TYPE, _CAPTION_LINE, _CAPTION_GAP = 11, 13.6, 24.0

_MORE_ROWS_THAN_A_PAGE = 60
_MARKS_EMS = 3


@dataclass(frozen=True)
class Panel:
    """The columns of names, and some of the others. One of several omits rows that it has nothing
    for, such as a retriever's under the metrics of responses.
    """

    columns: Sequence[Column]
    omits_empty_rows: bool = False

    def width(self, size: float, gap: float) -> float:
        return size * sum(each.width for each in self.columns) + gap * (len(self.columns) - 1)

    @cached_property
    def row_lines(self) -> list[int]:
        counts = [max(map(len, row)) for row in zip(*(c.lines for c in self.columns), strict=True)]
        if not self.omits_empty_rows:
            return counts
        values = zip(*(each.cells for each in self.columns if not each.of_names), strict=True)
        return [0 if set(row) <= {ABSENT, ""} else n for n, row in zip(counts, values, strict=True)]

    @cached_property
    def row_gap(self) -> float:
        """Rows of several lines need space between them."""
        return ROW_GAP if max(self.row_lines, default=0) > 1 else 0

    def row_heights(self, size: int) -> list[float]:
        return [lines * leading(size) + self.row_gap if lines else 0 for lines in self.row_lines]

    def frame_height(self, size: int) -> float:
        return _RULES + leading(size) * max(len(each.title_lines) for each in self.columns)

    def height(self, size: int) -> float:
        return self.frame_height(size) + sum(self.row_heights(size))


@dataclass(frozen=True)
class Piece:
    """Some rows of the panel with this number."""

    panel: int
    start: int
    stop: int


@dataclass(frozen=True)
class Layout:
    """`width` is the room in points, and `size` that of the type."""

    panels: Sequence[Panel]
    width: float
    size: int = SMALLEST_TYPE

    @property
    def fits(self) -> bool:
        return all(each.width(self.size, _LEAST_GAP) <= self.width for each in self.panels)

    @property
    def gap(self) -> float:
        """Between columns."""
        spare = (
            (self.width - each.width(self.size, 0)) / max(len(each.columns) - 1, 1)
            for each in self.panels
        )
        return math.floor(min(_MOST_GAP, *spare))

    @property
    def height(self) -> float:
        return sum(each.height(self.size) for each in self.panels)

    def floats(self, table: Table, caption: str) -> list[list[Piece]]:
        """What each float holds. None is taller than a page, in whatever order the rows are."""
        lines = math.ceil(text_width(f"Table 00: {caption}") * _CAPTION_TYPE / self.width)
        page = TEXT_HEIGHT - _CAPTION_GAP - _CAPTION_LINE
        floats: list[list[Piece]] = [[]]
        room = page - lines * _CAPTION_LINE
        for number, panel in enumerate(self.panels):
            tallest_first = sorted(panel.row_heights(self.size), reverse=True)
            start, count = 0, len(tallest_first)
            if floats[-1] and room < panel.height(self.size) + _RULE * len(table.rules):
                floats.append([])
                room = page
            while True:
                room -= panel.frame_height(self.size)
                stop = _last_that_fits(tallest_first, start, room, table.rules)
                floats[-1].append(Piece(number, start, stop))
                room -= sum(tallest_first[: stop - start])
                room -= _RULE * sum(start < rule < stop for rule in table.rules)
                if stop == count:
                    break
                floats.append([])
                start, room = stop, page
        return floats


def leading(size: int) -> float:
    return size + 2


def _last_that_fits(heights: Sequence[float], start: int, room: float, rules: Sequence[int]) -> int:
    """The end of the rows from `start`. It is that of a group, if one ends among them."""
    stop = last_rule = start
    while stop < len(heights):
        if stop > start and stop in rules:
            last_rule, room = stop, room - _RULE
        room -= heights[stop - start]
        if room < 0 and stop > start:
            return last_rule if last_rule - start > (stop - start) / 2 else stop
        stop += 1
    return stop


def layout_of(table: Table, caption: str) -> Layout:
    """One column of the paper if the table fits it whole, and else the shortest on the page."""
    layout = None if table.width else _in_a_column(table, caption)
    layout = layout or _shortest(table, table.width or TEXT_WIDTH)
    larger = replace(layout, size=_LARGEST_TYPE)
    if larger.fits and len(larger.floats(table, caption)) == 1:
        return larger
    return layout


def _in_a_column(table: Table, caption: str) -> Layout | None:
    if len(table.rows) > _MORE_ROWS_THAN_A_PAGE:
        return None
    for stacking in (Stacking.NOTHING, Stacking.INTERVAL):
        layout = Layout([Panel(_columns(table, stacking))], COLUMN_WIDTH)
        if layout.fits and len(layout.floats(table, caption)) == 1:
            return layout
    return None


def _shortest(table: Table, width: float) -> Layout:
    ems = (width - table.names * _LEAST_GAP) / SMALLEST_TYPE
    # Wrapped to this, the names and any one other column fit, with the marks after its numbers.
    even = (ems - _MARKS_EMS) / (table.names + 1)
    rooms = sorted({math.inf, 20, 14, 10, even}, reverse=True)
    names = {name for row in table.rows for name in row[: table.names]}
    word = max((longest_word(name, text_width) for name in names), default=0)
    options: list[tuple[float, list[Panel]]] = []
    for stacking in _stackings(table):
        natural = _columns(table, stacking)
        widest = max(each.width for each in natural)
        for room in (each for each in rooms if each == math.inf or each < widest):
            columns = [each.within(room) for each in natural]
            if not (found := _split(columns[: table.names], columns[table.names :], width)):
                continue
            height, panels = found
            options.append((height * _awkwardness(stacking, room, word), panels))
            if len(panels) == 1:
                break
        if options and len(options[-1][1]) == 1 and room == math.inf:
            break
    _, panels = min(options, key=lambda each: each[0], default=(0, [Panel(columns)]))
    return Layout(panels, width)


def _awkwardness(stacking: Stacking, room: float, word: float) -> float:
    """A deviation under its mean, a wrapped name or a cut word is worse than its height says."""
    factor = 1.25 if stacking == Stacking.DEVIATION else 1
    if room < word:
        return 2 * factor
    return factor if room == math.inf else 1.1 * factor


def _stackings(table: Table) -> list[Stacking]:
    """Those that change anything."""
    numbers = [cell for row in table.rows for cell in row if isinstance(cell, Number)]
    stackings = [Stacking.NOTHING]
    if any(each.interval for each in numbers):
        stackings.append(Stacking.INTERVAL)
    if any(each.sd for each in numbers):
        stackings.append(Stacking.DEVIATION)
    return stackings


def _columns(table: Table, stacking: Stacking) -> list[Column]:
    return [
        Column(title, [row[place] for row in table.rows], place < table.names, stacking)
        for place, title in enumerate(table.header)
    ]


def _split(
    names: Sequence[Column], values: Sequence[Column], width: float
) -> tuple[float, list[Panel]] | None:
    """The panels that are the least tall together, with a cost. None if a column fits in none."""
    whole = Panel([*names, *values])
    if whole.width(SMALLEST_TYPE, _LEAST_GAP) <= width:
        return _cost(whole, width), [whole]
    # By the number of columns that they hold.
    cheapest: dict[int, tuple[float, list[Panel]]] = {0: (0.0, [])}
    for stop in range(1, len(values) + 1):
        options = [
            (cheapest[start][0] + _cost(panel, width), [*cheapest[start][1], panel])
            for start, panel in _panels_up_to(names, values[:stop], width)
        ]
        if not options:
            return None
        cheapest[stop] = min(options, key=lambda each: each[0])
    return cheapest[len(values)] if values else None


def _panels_up_to(
    names: Sequence[Column], values: Sequence[Column], width: float
) -> Iterator[tuple[int, Panel]]:
    for start in reversed(range(len(values))):
        panel = Panel([*names, *values[start:]], omits_empty_rows=True)
        if panel.width(SMALLEST_TYPE, _LEAST_GAP) > width:
            return
        yield start, panel


def _cost(panel: Panel, width: float) -> float:
    """Its height. Of splits that are equally tall, the most even one costs the least."""
    return panel.height(SMALLEST_TYPE) + (panel.width(SMALLEST_TYPE, _LEAST_GAP) / width) ** 2
