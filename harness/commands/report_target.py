"""What `harness report` is asked to write, and which of its options that can use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

from harness.errors import InputError, unknown_name
from harness.report.contents import TABLES
from harness.report.figures import FIGURE_FORMS, FIGURES
from harness.report.tables import FORMS

_PAGE = ".html"


@dataclass(frozen=True)
class Target:
    """`name` is that of the table or the figure."""

    kind: Literal["page", "table", "figure"]
    form: str
    name: str = ""

    @classmethod
    def of(cls, path: Path, table: str | None, figure: str | None) -> Self:
        form = path.suffix.lower()
        if form not in (forms := (_PAGE, *FORMS, *FIGURE_FORMS)):
            raise InputError(
                f"cannot tell the form of {path}; end it with one of {', '.join(forms)}"
            )
        if table and table not in TABLES:
            raise unknown_name("table", table, TABLES)
        if figure and figure not in FIGURES:
            raise unknown_name("figure", figure, FIGURES)
        if table and form not in FORMS:
            has = "a page has every table" if form == _PAGE else f"{form} holds a figure (--figure)"
            raise InputError(f"{has}; for a table, end -o with one of {', '.join(FORMS)}")
        if figure and form not in FIGURE_FORMS:
            raise InputError(f"for a figure, end -o with one of {', '.join(FIGURE_FORMS)}")
        if form in FORMS:
            return cls("table", form, table or "scores")
        return cls("page", form) if form == _PAGE else cls("figure", form, figure or "scores")

    @property
    def has_slices(self) -> bool:
        return self.kind == "page" or self.name == "slices"

    def check_options(self, **given: object) -> None:
        """An option that would change nothing is refused, so that nobody relies on it."""
        is_figure, name = self.kind == "figure", self.name
        uses = {
            "baseline": (name in ("scores", "pairs"), "a table or figure of scores, and pairs"),
            "intervals": (name in ("scores", "slices"), "a table of scores or slices"),
            "by": (name == "slices", "a table or figure of slices"),
            "cost": (is_figure and name == "cost", "--figure cost"),
            "width": (is_figure or self.form == ".tex", ".tex and figures"),
            "caption": (self.form in (".tex", ".md"), ".tex and .md"),
            "label": (self.form == ".tex", ".tex"),
        }
        for option, value in given.items():
            applies, where = uses[option]
            if value and not applies:
                raise InputError(f"--{option} is only for {where}")
