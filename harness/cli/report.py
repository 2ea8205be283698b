"""`harness report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import harness
from harness.cli.options import Device, Metrics, SplitName, StoreFolder, Suite
from harness.specs import assignments

Models = Annotated[
    list[str] | None,
    Option("--model", metavar="NAME", help="Only these systems, beside the floors. Repeatable."),
]
Limit = Annotated[
    int | None, Option("--limit", metavar="N", help="The partial results of a run with this limit.")
]
Output = Annotated[
    Path | None,
    Option(
        "--output", "-o", metavar="FILE", help=".html, .md, .tex or .csv. Default: DIR/report.html."
    ),
]
TableName = Annotated[
    str | None,
    Option(
        "--table",
        metavar="NAME",
        help="For .md, .tex and .csv: scores (the default), pairs, slices, examples, cost, "
        "published, human, human-pairs, annotators, correlations or corrected.",
    ),
]
Text = Annotated[
    bool | None,
    Option(
        "--text/--no-text",
        help="--no-text, the default for a table, is for publishing: no examples, no labels or "
        "document names of your own, and no folders.",
    ),
]
Prices = Annotated[
    list[str] | None,
    Option(
        "--price",
        metavar="[NAME:]KEY=N",
        help="input_price and output_price for a million tokens, or response_price. Repeatable.",
    ),
]


def report(
    store: StoreFolder = Path("runs"),
    suite: Suite = None,
    split: SplitName = None,
    limit: Limit = None,
    models: Models = None,
    metrics: Metrics = None,
    output: Output = None,
    table: TableName = None,
    text: Text = None,
    device: Device = None,
    prices: Prices = None,
) -> None:
    """Write a report of stored results."""
    path = harness.write_report(
        store,
        suite=suite,
        split=split,
        limit=limit,
        models=models or (),
        metrics=metrics or (),
        output=output,
        table=table,
        text=text,
        device=device or "auto",
        prices=assignments(prices or ()),
    )
    print(path)
