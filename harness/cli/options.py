"""The options that several commands share, and how results are printed."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from harness.runs.options import FIELDS

if TYPE_CHECKING:
    from harness.analysis.comparison import Comparison


def option(name: str) -> Any:
    """The flag of one of `RunOptions`."""
    flag = FIELDS[name].metadata["flag"]
    return Option(flag.name, metavar=flag.metavar, help=flag.help)


Suite = Annotated[str | None, option("suite")]
Data = Annotated[Path | None, option("data")]
SplitName = Annotated[str | None, option("split")]
Metrics = Annotated[list[str] | None, option("metrics")]
Out = Annotated[Path | None, option("out")]
StoreFolder = Annotated[Path, Argument(metavar="[DIR]", help="The store.")]
StoreOption = Annotated[Path, Option("--store", metavar="DIR", help="The store.")]
Seed = Annotated[int | None, Option("--seed", metavar="N", help="Default: the lowest stored.")]
Device = Annotated[str | None, option("device")]
Json = Annotated[bool, Option("--json", help="Print JSON instead of text.")]


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=vars))


def print_comparison(comparison: "Comparison", as_json: bool) -> None:
    from harness.report.terminal import render

    if as_json:
        print_json(comparison.to_dict())
    elif comparison.systems:
        print(render(comparison))
