"""A comparison as Python users get it: with pandas frames, and a table for a notebook."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import InitVar, dataclass, replace
from typing import TYPE_CHECKING, Any

from harness.analysis.comparer import Comparer
from harness.analysis.comparison import Comparison, Slice
from harness.analysis.slices import DERIVED
from harness.errors import InputError, unknown_name

if TYPE_CHECKING:
    import pandas as pd

# Each comparer behind a comparison, with the names that its rows have there.
Comparers = Mapping[Comparer, Mapping[str, str]]

_SCORE_COLUMNS = ("system", "metric", "value", "low", "high", "sd")
_PAIR_COLUMNS = ("a", "b", "metric", "delta", "low", "high", "p", "significant")


@dataclass(frozen=True)
class FramedComparison(Comparison):
    """The `comparers` hold each example's numbers. They are no field, and so not in the JSON."""

    comparers: InitVar[Comparers | None] = None

    def __post_init__(self, comparers: Comparers | None) -> None:
        # Under its own name, from where `dataclasses.replace` passes it on.
        vars(self)["comparers"] = comparers

    def frame(self, table: str = "scores") -> "pd.DataFrame":
        """A table's numbers, unrounded, with NaN where one is missing.

        `table` is `scores`, `seeds`, `checks`, `pairs`, `slices`, `examples`, or any other that
        `harness report --table` takes.
        """
        return FRAMES[table](self) if table in FRAMES else _of_report(self, table)

    def __getstate__(self) -> dict[str, Any]:
        """A copy or a pickle has the fields alone, since a comparer is tied to its process."""
        return vars(self) | {"comparers": None}

    def _repr_html_(self) -> str:
        from harness.report.notebook import comparison_fragment

        return comparison_fragment(self)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        from harness.report.terminal import render

        printer.text(render(self) if self.systems else "\n".join(map(str, self.plan)))


def framed(comparer: Comparer) -> FramedComparison:
    names = {name: name for name in comparer.rows}
    return FramedComparison(**vars(comparer.comparison()), comparers={comparer: names})


def comparers_of(comparison: FramedComparison) -> Comparers:
    return vars(comparison)["comparers"] or {}


def _required_comparers(comparison: FramedComparison) -> Comparers:
    if not comparers_of(comparison) and comparison.systems:
        raise InputError(
            "a copied or pickled comparison has only its scores and pairs; "
            "harness.load_comparison(STORE) gives the rest"
        )
    return comparers_of(comparison)


def _frame(records: Any, *empty: str) -> "pd.DataFrame":
    from harness.report.frames import frame_of_records

    return frame_of_records(records, empty)


def _scores(comparison: Comparison) -> "pd.DataFrame":
    from harness.report.score_tables import scores_table

    return _frame(scores_table(comparison).records if comparison.systems else (), *_SCORE_COLUMNS)


def _checks(comparison: Comparison) -> "pd.DataFrame":
    systems = [replace(each, scores=each.checks) for each in comparison.systems if each.checks]
    metrics = list(dict.fromkeys(metric for each in systems for metric in each.scores))
    return _scores(replace(comparison, systems=systems, metrics=metrics, comparisons=[]))


def _seeds(comparison: Comparison) -> "pd.DataFrame":
    def records() -> Iterator[dict[str, Any]]:
        for system in comparison.systems:
            only = system.seeds[0] if system.seeds else None
            for metric, score in system.scores.items():
                for name, value in (score.seeds or {"": score.value}).items():
                    seed = int(name) if name else only
                    yield {"system": system.name, "seed": seed, "metric": metric, "value": value}

    return _frame(records(), "system", "seed", "metric", "value")


def _pairs(comparison: Comparison) -> "pd.DataFrame":
    from harness.report.score_tables import pairs_table

    return _frame(pairs_table("", comparison.comparisons).records, *_PAIR_COLUMNS)


def _slices(comparison: FramedComparison) -> "pd.DataFrame":
    """With those that any suite has, as in a report."""
    from harness.report.score_tables import slice_tables

    more: dict[str, dict[str, dict[str, Slice]]] = {each.name: {} for each in comparison.systems}
    for comparer, names in _required_comparers(comparison).items():
        for label in DERIVED if len(comparer.chosen) == len(comparer.split.examples) else ():
            for row, groups in comparer.slices_by(label).items():
                more[names[row]][label] = groups
    systems = [replace(each, slices=each.slices | more[each.name]) for each in comparison.systems]
    tables = slice_tables(replace(comparison, systems=systems))
    records = (record for table in tables for record in table.records)
    return _frame(records, "slice", "group", *_SCORE_COLUMNS)


def _examples(comparison: FramedComparison) -> "pd.DataFrame":
    import pandas as pd

    from harness.report.example_table import example_columns
    from harness.report.frames import frame_of_columns

    parts = []
    for comparer, names in _required_comparers(comparison).items():
        columns = example_columns(comparer)
        parts.append(frame_of_columns(columns | {"system": [names[n] for n in columns["system"]]}))
    order = ["id", "conversation", "system", "seed", *comparison.metrics, "failed"]
    return pd.concat(parts, ignore_index=True)[order] if parts else _frame((), *order)


def _of_report(comparison: FramedComparison, table: str) -> "pd.DataFrame":
    from harness.report.contents import TABLES, Contents

    if table not in TABLES:
        raise unknown_name("table", table, {*FRAMES, *TABLES})
    records: list[Mapping[str, Any]] = []
    for comparer in _required_comparers(comparison):
        results = [result for seeds in comparer.rows.values() for result in seeds]
        for each in TABLES[table](Contents(comparer.store, results, comparer.split)):
            records += each.records
    return _frame(records)


FRAMES: dict[str, Callable[[FramedComparison], "pd.DataFrame"]] = {
    "scores": _scores,
    "seeds": _seeds,
    "checks": _checks,
    "pairs": _pairs,
    "slices": _slices,
    "examples": _examples,
}
