"""`harness run`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import harness
from harness.cli.options import Data, Json, Metrics, Out, SplitName, Suite, print_comparison
from harness.specs import assignments

Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="[LABEL=]NAME[,KEY=VALUE]...",
        help="One of `harness list models`, or file.py:Class. Repeatable. Default: the suite's.",
    ),
]
Preset = Annotated[
    str | None,
    Option(
        "--preset",
        metavar="PRESET",
        help="smoke, quick (the default on a CPU), standard (the default on a GPU) or paper.",
    ),
]
Seeds = Annotated[list[int] | None, Option("--seed", metavar="N", help="Repeatable. Default: 1.")]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of every model that has it. Repeatable."),
]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="These options, in TOML.")]
Limit = Annotated[
    int | None,
    Option("--limit", metavar="N", help="Score whole conversations, up to about N examples."),
]
Device = Annotated[
    str | None, Option("--device", metavar="DEVICE", help="auto, cpu, cuda or cuda:N.")
]
NoFloors = Annotated[bool, Option("--no-floors", help="Do not add the floors to the report.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan, and stop.")]


def run(
    suite: Suite = None,
    models: Models = None,
    preset: Preset = None,
    seeds: Seeds = None,
    settings: Assignments = None,
    config: Config = None,
    data: Data = None,
    split: SplitName = None,
    metrics: Metrics = None,
    limit: Limit = None,
    device: Device = None,
    out: Out = None,
    no_floors: NoFloors = False,
    dry_run: DryRun = False,
    as_json: Json = False,
) -> None:
    """Train, generate, score and write a report.

    Repeating a command resumes it, and redoes nothing that is stored.
    """
    failure = None
    try:
        comparison = harness.run(
            suite,
            models=models or (),
            preset=preset,
            seeds=seeds or (),
            settings=assignments(settings or ()),
            config=config,
            data=data,
            split=split,
            metrics=metrics or (),
            limit=limit,
            device=device,
            out=out,
            floors=False if no_floors else None,
            dry_run=dry_run,
        )
    except harness.SystemsFailed as error:
        comparison, failure = error.comparison, error
    if dry_run and not as_json:
        print(*comparison.plan, sep="\n")
    print_comparison(comparison, as_json)
    if comparison.report:
        sys.stdout.flush()
        print(f"\nReport: {comparison.report}", file=sys.stderr)
    if failure:
        raise failure
