"""`harness report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import harness
from harness.cli.options import Device, Metrics, SplitName, StoreFolder, Suite
from harness.specs import assignments

Models = Annotated[
    list[str] | None,
    Option(
        "--model", metavar="NAME", help="Only these, in this order, after the floors. Repeatable."
    ),
]
Limit = Annotated[
    int | None, Option("--limit", metavar="N", help="The partial results of a run with this limit.")
]
Output = Annotated[
    Path | None,
    Option(
        "--output",
        "-o",
        metavar="FILE",
        help="A page (.html), a table (.md, .tex, .csv) or a figure (.pdf, .svg, .png). "
        "Default: DIR/report.html.",
    ),
]
TableName = Annotated[
    str | None,
    Option(
        "--table",
        metavar="NAME",
        help="For .md, .tex and .csv: scores (the default), pairs, slices, examples, cost, "
        "brevity, sweep, published, human, human-pairs, annotators, correlations or corrected.",
    ),
]
FigureName = Annotated[
    str | None,
    Option(
        "--figure",
        metavar="NAME",
        help="For .pdf, .svg and .png: scores (the default), training, slices or cost.",
    ),
]
CostName = Annotated[
    str | None,
    Option(
        "--cost",
        metavar="NAME",
        help="For --figure cost: money, latency, parameters, training or speed.",
    ),
]
Text = Annotated[
    bool | None,
    Option(
        "--text/--no-text",
        help="--no-text, the default for a table or a figure, is for publishing: no examples, no "
        "labels or document names of your own, and no folders.",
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
Floors = Annotated[
    bool,
    Option("--floors/--no-floors", help="Whether floors that --model does not name are shown."),
]
Names = Annotated[
    list[str] | None,
    Option(
        "--name", metavar="NAME=TEXT", help="The display name of a system or a metric. Repeatable."
    ),
]
Baseline = Annotated[
    str | None,
    Option(
        "--baseline",
        metavar="NAME",
        help="Show each difference from this system, with its verdict.",
    ),
]
Intervals = Annotated[
    bool, Option("--intervals", help="Add 95% intervals to a table of scores or slices.")
]
By = Annotated[str | None, Option("--by", metavar="LABEL", help="Only the slices by this label.")]
Width = Annotated[
    str | None,
    Option(
        "--width",
        metavar="WIDTH",
        help="column, page, or a length such as 5.5in. Default: what fits.",
    ),
]
Caption = Annotated[
    str | None,
    Option("--caption", metavar="TEXT", help="Your own words, to come before the method."),
]
Label = Annotated[str | None, Option("--label", metavar="KEY", help="For LaTeX's \\ref.")]


def report(
    store: StoreFolder = Path("runs"),
    suite: Suite = None,
    split: SplitName = None,
    limit: Limit = None,
    models: Models = None,
    metrics: Metrics = None,
    output: Output = None,
    table: TableName = None,
    figure: FigureName = None,
    cost: CostName = None,
    text: Text = None,
    device: Device = None,
    prices: Prices = None,
    floors: Floors = True,
    names: Names = None,
    baseline: Baseline = None,
    intervals: Intervals = False,
    by: By = None,
    width: Width = None,
    caption: Caption = None,
    label: Label = None,
) -> None:
    """Write a report, a table or a figure of stored results."""
    path = harness.write_report(
        store,
        suite=suite,
        split=split,
        limit=limit,
        models=models or (),
        metrics=metrics or (),
        output=output,
        table=table,
        figure=figure,
        cost=cost,
        text=text,
        device=device or "auto",
        prices=assignments(prices or ()),
        floors=floors,
        names=names or (),
        baseline=baseline,
        intervals=intervals,
        by=by,
        width=width,
        caption=caption,
        label=label,
    )
    print(path)
