"""A published table beside our values, and the rules for when the two may be compared."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.specs import split_spec
from harness.suites.published import Counterpart, PublishedRow, PublishedTable


@dataclass(frozen=True)
class Cell:
    """`difference` is ours less the published value. Where `differs` has a reason, there is none.

    `parts` has our score on the leaked and on the clean examples.
    """

    column: str
    metric: str
    name: str
    source: str | None
    published: float | None
    ours: Score | None
    difference: float | None
    differs: list[str]
    parts: dict[str, Score]


@dataclass(frozen=True)
class Subject:
    """What we have for one row of a table: scores by metric, whole and by part."""

    scores: Mapping[str, Score]
    parts: Mapping[str, Mapping[str, Score]] = field(default_factory=dict)
    differs: Sequence[str] = ()
    source: str | None = None
    floor: bool = False


@dataclass(frozen=True)
class Reproduction:
    """`comparison` is the run behind the table, with its paired tests."""

    table: str
    title: str
    citation: str
    protocol: str
    cells: list[Cell]
    notes: list[str]
    comparison: Comparison | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def data_differences(table: PublishedTable, suite: str | None, variant: str | None) -> list[str]:
    reasons = [f"the suite is {suite}, not {table.suite}"] if suite != table.suite else []
    return [*reasons, "the data is not the official data"] if variant else reasons


def run_differences(table: PublishedTable, run: Comparison, system: SystemScores) -> list[str]:
    reasons = data_differences(table, run.suite, run.variant)
    if run.split != table.split:
        reasons.append(f"the split is {run.split}, not {table.split}")
    if run.partial:
        reasons.append("only part of the split was scored")
    if system.preset not in (None, table.preset):
        reasons.append(f"the preset is {system.preset}, not {table.preset}")
    _, the_rows_own = split_spec(system.name)
    if changed := [key for key in system.overrides if key not in the_rows_own]:
        reasons.append(f"{', '.join(changed)} set by hand")
    return reasons


def set_side_by_side(
    table: PublishedTable,
    measures: Mapping[str, Sequence[Counterpart]],
    ours: Mapping[str, Subject],
) -> list[Cell]:
    """The table's rows that we have, and then the floors, which no paper prints."""
    rows = [row for row in table.rows if row.name in ours]
    rows += [PublishedRow(name, [math.nan] * len(measures)) for name in ours if ours[name].floor]
    cells = (
        _cell(column, measure, row, row.values[place], ours[row.name])
        for place, column in enumerate(measures)
        for measure in measures[column]
        for row in rows
        if not (row.differs and math.isnan(row.values[place]))
    )
    return [cell for cell in cells if cell.ours or cell.published is not None]


def _cell(
    column: str, measure: Counterpart, row: PublishedRow, value: float, ours: Subject
) -> Cell:
    metric, published = measure.metric, None if math.isnan(value) else value
    score, differs, difference = ours.scores.get(metric), [], None
    if published is not None:
        differs = [reason for reason in (*ours.differs, measure.differs, row.differs) if reason]
        difference = score.value - published if score and not differs else None
    parts = {part: scores[metric] for part, scores in ours.parts.items() if metric in scores}
    return Cell(column, metric, row.name, ours.source, published, score, difference, differs, parts)
