"""The options that several commands share, and how results are printed."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from harness.report.scores import Comparison

Suite = Annotated[
    str | None,
    Option("--suite", metavar="SUITE", help="One of `harness list suites`, or your folder."),
]
Data = Annotated[
    Path | None,
    Option("--data", metavar="PATH", help="The suite's archive or folder, instead of a download."),
]
SplitName = Annotated[
    str | None,
    Option("--split", metavar="SPLIT", help="train, valid or test. Default: the suite's."),
]
Metrics = Annotated[
    list[str] | None,
    Option("--metric", metavar="NAME", help="Replaces the default metrics. Repeatable."),
]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="The store (default: runs).")]
StoreFolder = Annotated[Path, Argument(metavar="[DIR]", help="The store.")]
StoreOption = Annotated[Path, Option("--store", metavar="DIR", help="The store.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Default: the lowest stored.")]
Device = Annotated[
    str | None, Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")
]
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=vars))


def print_comparison(comparison: "Comparison", as_json: bool) -> None:
    from harness.report.terminal import render

    if as_json:
        print_json(comparison.to_dict())
    elif comparison.systems:
        print(render(comparison))
