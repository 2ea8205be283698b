"""What a table says, whatever form it is written in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

Mark = Literal["best", "tied"]


class Number(str):
    """A cell with a number. As text it is complete; its parts let a form align and mark it.

    `sign` is a footnote's mark on the value. `difference` is from a baseline. The mark `verdict`
    and the `interval` are of that difference or, without one, of the value.
    """

    value: str
    sd: str
    interval: str
    mark: Mark | None
    sign: str
    difference: str
    verdict: str

    def __new__(
        cls,
        value: str,
        sd: str = "",
        interval: str = "",
        mark: Mark | None = None,
        *,
        sign: str = "",
        difference: str = "",
        verdict: str = "",
    ) -> Self:
        first, last = value + verdict, interval
        if difference:
            first, last = value, f"({f'{difference}{verdict} {interval}'.strip()})"
        self = super().__new__(cls, " ".join(filter(None, [first, sd and f"± {sd}", sign, last])))
        self.value, self.sd, self.interval, self.mark = value, sd, interval, mark
        self.sign, self.difference, self.verdict = sign, difference, verdict
        return self


@dataclass(frozen=True)
class Table:
    """`rows` are for reading. `records` are the same facts for a CSV, one number a cell.

    The first `names` columns say what a row is, and the rows at `rules` start a group.
    `record_rows` has each record's row, where there is not one record a row.
    A printed caption is `caption`, what the marks mean, and then `fine_print`. `notes` are for the
    author, and are not printed in a paper. `width` is the room there, in points, if it is known.
    """

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    records: Sequence[Mapping[str, Any]] = ()
    names: int = 1
    label: str = ""
    fine_print: str = ""
    notes: Sequence[str] = ()
    rules: Sequence[int] = ()
    record_rows: Sequence[int] = ()
    width: float | None = None

    def full_caption(self, tied_style: str) -> str:
        marks = {cell.mark for row in self.rows for cell in row if isinstance(cell, Number)}
        legend = ""
        if "tied" in marks:
            legend = f"Bold: the best. {tied_style}: not significantly behind it."
        elif "best" in marks:
            legend = "Bold: the best, and significantly ahead of each unmarked rival."
        return " ".join(filter(None, [self.caption, legend, self.fine_print]))


def group_starts(groups: Iterable[object]) -> list[int]:
    """The `rules` for rows that are in these groups."""
    listed = list(groups)
    return [place for place in range(1, len(listed)) if listed[place] != listed[place - 1]]
