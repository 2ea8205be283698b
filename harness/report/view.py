"""How a user wants results shown: in what order, under what names, and against which baseline."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from harness.analysis.verdicts import Difference
from harness.errors import InputError, unknown_name
from harness.human.correction import CorrectedSystem
from harness.human.findings import Findings, RatedSystem
from harness.human.study import REFERENCE
from harness.report.metric_titles import metric_title

Row = TypeVar("Row")
Rated = TypeVar("Rated", RatedSystem, CorrectedSystem)


@dataclass(frozen=True)
class View:
    """`order` and the keys of `systems` are stored names; `baseline` is a name as it is shown.

    `systems` and `metrics` give display names. `slice` keeps one label's slices. A study has an
    order of its own, which holds unless the view `orders_studies`.
    """

    order: Sequence[str] = ()
    systems: Mapping[str, str] = field(default_factory=dict)
    metrics: Mapping[str, str] = field(default_factory=dict)
    baseline: str | None = None
    orders_studies: bool = False
    intervals: bool = False
    slice: str | None = None

    def title(self, metric: str) -> str:
        return self.metrics.get(metric) or metric_title(metric)

    def arranged(self, rows: Mapping[str, Row]) -> dict[str, Row]:
        """Any rows that `order` lacks come last."""
        names = dict.fromkeys([*(name for name in self.order if name in rows), *rows])
        _check_distinct({name: self._name(name) for name in names})
        return {self._name(name): rows[name] for name in names}

    def of_study(self, findings: Findings) -> Findings:
        """The rated references keep their name, by which they are known not to be a system."""
        if REFERENCE in self.systems:
            others = {name: text for name, text in self.systems.items() if name != REFERENCE}
            return replace(self, systems=others).of_study(findings)
        corrections = [
            replace(e, systems=self._rated(e.systems), comparisons=self._gaps(e.comparisons))
            for e in findings.corrections
        ]
        return replace(
            findings,
            systems=self._rated(findings.systems),
            comparisons=self._gaps(findings.comparisons),
            corrections=corrections,
        )

    def _name(self, stored: str) -> str:
        return self.systems.get(stored, stored)

    def _rated(self, systems: Sequence[Rated]) -> list[Rated]:
        view = self if self.orders_studies else replace(self, order=())
        shown = view.arranged({each.name: each for each in systems})
        return [replace(each, name=name) for name, each in shown.items()]

    def _gaps(self, gaps: Iterable[Difference]) -> list[Difference]:
        return [replace(gap, a=self._name(gap.a), b=self._name(gap.b)) for gap in gaps]


DEFAULT_VIEW = View()


def display_names(
    typed: Mapping[str, str] | Sequence[str], systems: Collection[str], metrics: Collection[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """Of the systems and of the metrics. In `NAME=TEXT`, either side may itself hold a `=`."""
    known = [*systems, *metrics]
    pairs = typed.items() if isinstance(typed, Mapping) else (_split(each, known) for each in typed)
    names: dict[str, str] = {}
    for name, given in pairs:
        if name not in known:
            raise unknown_name("shown system or metric", name, known)
        if not (text := " ".join(given.split())):
            raise InputError(f"the display name of {name} is empty")
        if text == REFERENCE != name:
            raise InputError(f"{REFERENCE!r} stands for the references; give {name} another name")
        if names.setdefault(name, text) != text:
            raise InputError(f"{name} has two display names")
    of_systems = {name: text for name, text in names.items() if name in systems}
    of_metrics = {name: text for name, text in names.items() if name not in systems}
    _check_distinct({name: of_metrics.get(name, metric_title(name)) for name in metrics})
    return of_systems, of_metrics


def _split(typed: str, known: Iterable[str]) -> tuple[str, str]:
    if "=" not in typed:
        raise InputError(f"{typed!r} is not NAME=TEXT, such as --name 'seq=Seq2Seq'")
    fitting = (name for name in known if typed.startswith(f"{name}="))
    name = max(fitting, key=len, default=typed.partition("=")[0])
    return name.strip(), typed[len(name) + 1 :]


def _check_distinct(shown: Mapping[str, str]) -> None:
    first: dict[str, str] = {}
    for name, text in shown.items():
        if first.setdefault(text, name) != name:
            raise InputError(f"{first[text]} and {name} would both be shown as {text!r}")
