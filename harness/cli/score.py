"""`harness score`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import harness
from harness.cli.options import Data, Device, Json, Metrics, Out, SplitName, Suite, print_comparison
from harness.cli.run import DryRun

Files = Annotated[
    list[Path],
    Argument(metavar="FILE...", help="Predictions or a log: JSON Lines, JSON, CSV, TSV or .xlsx."),
]
References = Annotated[
    list[Path] | None,
    Option("--references", metavar="FILE", help="Rows of id and reference. Repeatable."),
]
Ids = Annotated[
    Path | None,
    Option("--ids", metavar="FILE", help="Score only the examples listed here."),
]
Qrels = Annotated[
    Path | None,
    Option("--qrels", metavar="FILE", help="Gold passages for logs, in TREC's or BEIR's format."),
]


def score(
    files: Files,
    suite: Suite = None,
    data: Data = None,
    split: SplitName = None,
    references: References = None,
    ids: Ids = None,
    qrels: Qrels = None,
    metrics: Metrics = None,
    out: Out = None,
    device: Device = None,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Score your own predictions, and add them to the store.

    Logs, and rows with a reference, need no suite. A .txt file has one prediction a line, in the
    order of `harness data export`. DialDoc submissions and references are read as they are.
    """
    try:
        comparison = harness.score(
            files,
            suite=suite,
            data=data,
            split=split,
            references=references,
            ids=ids,
            qrels=qrels,
            metrics=metrics or (),
            out=out or "runs",
            device=device or "auto",
            dry_run=dry_run,
        )
    except harness.SystemsFailed as error:
        print_comparison(error.comparison, as_json)
        raise
    print_comparison(comparison, as_json)
    if dry_run and not as_json:
        print(*comparison.plan, sep="\n")
