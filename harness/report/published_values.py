"""The published tables that go with a suite. They stand apart from our rows, with their source."""

import math

from harness.report.tables import Table
from harness.suites.catalog import SUITES
from harness.suites.published import TABLES, PublishedTable


def published_tables(suite: str | None, split: str | None, variant: str | None) -> list[Table]:
    """None for data that is not the official release."""
    if variant or not suite or suite not in SUITES.names():
        return []
    return [_table(name, TABLES.get(name), suite, split) for name in SUITES.get(suite).published]


def _table(name: str, table: PublishedTable, suite: str, split: str | None) -> Table:
    caption = f"{table.description}, as published in {table.citation}. {table.protocol}"
    if (suite, split) != (table.suite, table.split):
        caption += (
            f" These values are of {table.suite} {table.split}, and do not compare with ours."
        )
    caption += f" `harness reproduce {name}` sets ours beside them."
    return Table(
        caption,
        ["system", *table.columns],
        [
            [f"{row.name} (quoted)" if row.differs else row.name]
            + ["" if math.isnan(value) else f"{value:.2f}" for value in row.values]
            for row in table.rows
        ],
        [
            {"table": name, "system": row.name, "column": column, "value": value}
            | {"note": row.differs, "source": table.citation}
            for row in table.rows
            for column, value in zip(table.columns, row.values, strict=True)
            if not math.isnan(value)
        ],
    )
