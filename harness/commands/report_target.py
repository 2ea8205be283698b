"""What `harness report` is asked to write, and which of its options that can use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from harness.errors import InputError, unknown_name
from harness.report.contents import TABLES
from harness.report.tables import FORMS

_PAGE = ".html"


@dataclass(frozen=True)
class Target:
    """`name` is that of the table or the figure."""

    kind: Literal["page", "table", "figure"]
    form: str
    name: str = ""

    @classmethod
    def of(cls, path: Path, table: str | None) -> Self:
        form = path.suffix.lower()
        if form not in (forms := (_PAGE, *FORMS)):
            raise InputError(
                f"cannot tell the form of {path}; end it with one of {', '.join(forms)}"
            )
        if table and table not in TABLES:
            raise unknown_name("table", table, TABLES)
        if form in FORMS:
            return cls("table", form, table or "scores")
        if table:
            raise InputError(
                f"a page has every table; for one, end -o with one of {', '.join(FORMS)}"
            )
        return cls("page", form)

    @property
    def has_slices(self) -> bool:
        return self.kind == "page" or self.name == "slices"

    def check_options(self, **given: object) -> None:
        """An option that would change nothing is refused, so that nobody relies on it."""
        is_table, is_figure, name = self.kind == "table", self.kind == "figure", self.name
        uses = {
            "baseline": (name in ("scores", "pairs"), "tables of scores or pairs"),
            "intervals": (is_figure or name in ("scores", "slices"), "tables of scores or slices"),
            "by": (name == "slices", "slices"),
            "width": (is_figure or self.form == ".tex", ".tex"),
            "caption": (is_table and self.form != ".csv", ".tex and .md"),
            "label": (self.form == ".tex", ".tex"),
        }
        for option, value in given.items():
            applies, where = uses[option]
            if value and not applies:
                raise InputError(f"--{option} is only for {where}")
