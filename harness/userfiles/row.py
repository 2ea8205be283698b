"""One row of a user's table, whose cells are checked as they are read."""

import math
import unicodedata
from dataclasses import dataclass
from typing import Any

from harness.errors import InputError, name_some

MAX_TEXT_CHARACTERS = 200_000


class Converted(str):
    """A cell that a spreadsheet turned into a date or a time, so that what was typed is lost."""


class Formatted(str):
    """A spreadsheet's fraction or truth value, which it may have shown otherwise, as in 50%."""


@dataclass(frozen=True, slots=True)
class Row:
    """`place` says where the row is. A column's name is lower-case, and may be in the plural.

    `number` is its row in a spreadsheet, where a cell may hold several lines. Only a row
    `from_json` can tell a list from a text.
    """

    place: str
    cells: dict[str, Any]
    number: int | None = None
    from_json: bool = False

    def text(self, column: str, null: str | None = None, limit: int = MAX_TEXT_CHARACTERS) -> str:
        """`null` stands in for a JSON null, which is otherwise an error."""
        value = self._cell(column)
        return self._checked(column, null if value is None else value, limit)

    def texts(self, column: str) -> list[str]:
        value = self._cell(column)
        return [
            self._checked(column, each) for each in (value if isinstance(value, list) else [value])
        ]

    def name(self, column: str) -> str:
        if name := self.text(column).strip():
            return unicodedata.normalize("NFC", name)
        raise InputError(f"{self.place}: the {column} is blank")

    def first_of(self, *columns: str) -> str:
        """The first of these columns that the row has. Without any, an error names the first."""
        found = next((name for name in columns if name in self.cells), columns[0])
        if found not in self.cells:
            raise self._lacking(found)
        return found

    def optional(self, *columns: str) -> str | None:
        """The first of these cells that is there and not blank."""
        texts = (self.text(name, null="").strip() for name in columns if name in self.cells)
        return unicodedata.normalize("NFC", next(filter(None, texts), "")) or None

    def _cell(self, column: str) -> Any:
        for name in (column, f"{column}s"):
            if name in self.cells:
                return self.cells[name]
        raise self._lacking(column)

    def _lacking(self, column: str) -> InputError:
        fields = name_some([name[:40] for name in self.cells], 8)
        return InputError(f"{self.place} has no {column}; its fields are {fields}")

    def _checked(self, column: str, value: Any, limit: int = MAX_TEXT_CHARACTERS) -> str:
        if not isinstance(value, str):
            found = "null" if value is None else f"a {type(value).__name__}"
            raise InputError(
                f"{self.place}: the {column} is {found}; it must be text, even if empty"
            )
        if isinstance(value, Converted):
            raise InputError(
                f"{self.place}, column {column}: the spreadsheet made the date or time {value} of "
                "what was typed; format the cell as text and type it again"
            )
        if len(value) > limit:
            raise InputError(
                f"{self.place}: the {column} is over the limit of {limit:,} characters"
            )
        try:
            value.encode()
        except UnicodeEncodeError as error:
            raise InputError(f"{self.place}: the {column} holds half of a \\u pair") from error
        return value


def cell_number(cell: str) -> float:
    """With a decimal point or comma. NaN if it is no number."""
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return math.nan
