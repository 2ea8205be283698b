"""The published tables that go with a suite. They stand apart from our rows, with their source."""

import math
from collections.abc import Container

from harness.report import wording
from harness.report.tables import Table
from harness.suites.catalog import SUITES
from harness.suites.published import TABLES, PublishedTable


def published_names(suite: str | None, variant: str | None) -> tuple[str, ...]:
    """None for data that is not the official release."""
    if variant or not suite or suite not in SUITES.names():
        return ()
    return SUITES.get(suite).published


def published_tables(suite: str | None, split: str | None, variant: str | None) -> list[Table]:
    ours = {(suite, split)}
    return [published_table(name, ours) for name in published_names(suite, variant)]


def published_table(name: str, ours: Container[tuple[str | None, str | None]]) -> Table:
    """`ours` are the suites and splits that it is shown with."""
    table = TABLES.get(name)
    return Table(
        _caption(table, ours),
        ["system", *table.columns],
        [
            [f"{row.name} (quoted)" if row.differs else row.name]
            + [wording.ABSENT if math.isnan(value) else f"{value:.2f}" for value in row.values]
            for row in table.rows
        ],
        [
            {"table": name, "system": row.name, "column": column, "value": value}
            | {"note": row.differs, "source": table.citation}
            | {"suite": table.suite, "split": table.split}
            for row in table.rows
            for column, value in zip(table.columns, row.values, strict=True)
            if not math.isnan(value)
        ],
        label=f"published {name}",
        notes=[f"To set our values beside these, run: harness reproduce {name}"],
        record_rows=[
            place
            for place, row in enumerate(table.rows)
            for value in row.values
            if not math.isnan(value)
        ],
    )


def _caption(table: PublishedTable, ours: Container[tuple[str | None, str | None]]) -> str:
    sentences = [
        f"{table.description} (suite {table.suite}, split {table.split}), as published in "
        f"{table.citation}.",
        table.protocol,
        table.note,
        *dict.fromkeys(f"Quoted: {row.differs}." for row in table.rows if row.differs),
    ]
    if (table.suite, table.split) not in ours:
        sentences.append("These values are of other examples, and do not compare with ours.")
    return " ".join(filter(None, sentences))
