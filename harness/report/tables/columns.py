"""One column of a LaTeX table: each cell's lines, and the width that they need, in ems."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property

from harness.report.tables.latex_text import BOLD_SCALE, escape, lines_of, text_width
from harness.report.tables.table import Mark, Number
from harness.report.wording import ABSENT
from harness.report.wrapping import longest_word

_THIN_SPACE, _FIXED_SPACE = "\u2009", "\xa0"
_MINUS = re.compile(r"(?<![^\s(\[])-(?=\d)")
_COMMANDS = {"best": r"\textbf", "tied": r"\underline"}


class Stacking(IntEnum):
    """What goes under a value, where there is no room beside it."""

    NOTHING = 0
    INTERVAL = 1
    DEVIATION = 2


@dataclass(frozen=True)
class Line:
    """The numbers of a column end at one place, and `after` follows it. Other text has None."""

    text: str
    after: str | None = None
    mark: Mark | None = None

    @property
    def width(self) -> float:
        return text_width(self.text) * (BOLD_SCALE if self.mark == "best" else 1)


@dataclass(frozen=True)
class Column:
    """Text that is wider than `room` is wrapped. A column `of_names` holds users' own words."""

    title: str
    cells: Sequence[str]
    of_names: bool
    stacking: Stacking
    room: float = math.inf

    @cached_property
    def lines(self) -> list[list[Line]]:
        return list(map(self._cell_lines, self.cells))

    @cached_property
    def title_lines(self) -> list[str]:
        """A long title is wrapped, so that it widens its column little."""
        word = longest_word(self.title, text_width)
        least = max(self._body_width, word, text_width(self.title) / 2, 5.5)
        return lines_of(self.title, min(least, self.room))

    @cached_property
    def width(self) -> float:
        return max(self._body_width, *map(text_width, self.title_lines))

    def within(self, room: float) -> "Column":
        return self if self.width <= room else replace(self, room=room)

    def title_source(self, is_last: bool) -> list[str]:
        """It is centred over numbers that have a deviation or an interval after them."""
        lines = list(map(escape, self.title_lines))
        if "0" not in self._widest_after or self.width > self._body_width:
            return lines
        return [rf"\multicolumn{{1}}{{c{'@{}' if is_last else ''}}}{{{line}}}" for line in lines]

    def source(self, line: Line) -> str:
        text = escape(line.text)
        if line.after is not None and text.startswith("+"):
            text = f"$+${text[1:]}"  # as wide as a minus
        if line.mark:
            text = f"{_COMMANDS[line.mark]}{{{text}}}"
        if line.after is None:
            return text
        padding = "".join((self._widest_after - _shapes(line.after)).elements())
        return text + escape(line.after) + (rf"\hphantom{{{escape(padding)}}}" if padding else "")

    @cached_property
    def _widest_after(self) -> Counter[str]:
        """Padding each number to these very characters aligns them in any font."""
        widest: Counter[str] = Counter()
        for after in dict.fromkeys(line.after for cell in self.lines for line in cell):
            widest |= _shapes(after or "")
        return widest

    @cached_property
    def _body_width(self) -> float:
        after = text_width("".join(self._widest_after.elements()))
        lines = (line for cell in self.lines for line in cell)
        return max((line.width + (0 if line.after is None else after) for line in lines), default=0)

    def _cell_lines(self, cell: str) -> list[Line]:
        if self.of_names:
            return list(map(Line, lines_of(cell, self.room)))
        if cell == ABSENT:
            return [Line("–", "")]
        lines = _number_lines(cell, self.stacking) if isinstance(cell, Number) else [Line(cell)]
        return [part for line in lines for part in self._fitted(line)]

    def _fitted(self, line: Line) -> list[Line]:
        if "-" in line.text:
            line = replace(line, text=_signed(line.text))
        if line.width <= self.room:
            return [line]
        room = self.room / BOLD_SCALE if line.mark else self.room
        return [
            Line(part, None, line.mark) for part in lines_of(line.text + (line.after or ""), room)
        ]


def _number_lines(number: Number, stacking: Stacking) -> list[Line]:
    deviation = f"±{number.sd}" if number.sd else ""
    sign = number.sign and _THIN_SPACE + number.sign
    if deviation and stacking < Stacking.DEVIATION:
        lines = [Line(number.value, _THIN_SPACE + deviation + sign, number.mark)]
    else:
        lines = [Line(number.value, sign, number.mark)]
        if deviation:
            lines.append(Line(deviation, ""))
    if number.difference:
        lines.append(Line(number.difference, ""))
    beside = number.verdict
    if number.interval and stacking < Stacking.INTERVAL:
        beside += f" {_signed(number.interval)}".replace(" ", _FIXED_SPACE)
    if beside:
        lines[-1] = Line(lines[-1].text, f"{lines[-1].after}{beside}", lines[-1].mark)
    if number.interval and stacking >= Stacking.INTERVAL:
        lines.append(Line(number.interval))
    return lines


def _signed(text: str) -> str:
    return _MINUS.sub("−", text)


def _shapes(text: str) -> Counter[str]:
    """All digits are equally wide."""
    return Counter(re.sub(r"\d", "0", text))
