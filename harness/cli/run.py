"""`harness run` and `harness reproduce`, which take the same options."""

import inspect
import io
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import harness
from harness.cli.options import Json, option, print_comparison, print_json
from harness.process_group import ProcessGroup
from harness.runs.options import FIELDS, RunOptions, typed_as
from harness.specs import assignments

if TYPE_CHECKING:
    from harness.analysis.comparison import Comparison

Config = Annotated[Path | None, Option("--config", metavar="FILE", help="These options, in TOML.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan, and stop.")]
Table = Annotated[str, Argument(metavar="TABLE", help="One of `harness list tables`.")]
Ratings = Annotated[
    Path | None, Option("--ratings", metavar="FILE", help="Human ratings to import first.")
]


def _with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a flag for each of `RunOptions`, in the place of the command's `**options`."""
    *own, _ = inspect.signature(command).parameters.values()
    switches, defaults = [name for name in FIELDS if FIELDS[name].type is bool], RunOptions()
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=False if name in switches else None,
            annotation=Annotated[typed_as(name), option(name)],
        )
        for name in FIELDS
    ]

    @wraps(command, assigned=("__name__", "__doc__"))
    def expanded(**given: Any) -> None:
        given["settings"] = assignments(given["settings"] or ())
        for name in switches:  # one that was not given leaves the configuration file's value
            given[name] = not getattr(defaults, name) if given[name] else None
        # Under torchrun every process has the outcome, and one prints it.
        with nullcontext() if ProcessGroup.launched().is_main else redirect_stdout(io.StringIO()):
            command(**given)

    first = [each for each in own if each.kind is not each.KEYWORD_ONLY]
    expanded.__signature__ = inspect.Signature([*first, *flags, *own[len(first) :]])  # type: ignore[attr-defined]
    return expanded


@_with_run_options
def run(
    *, config: Config = None, dry_run: DryRun = False, as_json: Json = False, **options: Any
) -> None:
    """Train, generate, score and write a report.

    Repeating a command resumes it. Nothing that is stored is redone, but for a remote system,
    which each new command asks again.
    """
    comparison: Comparison
    try:
        comparison = harness.run(config=config, dry_run=dry_run, **options)
    except harness.SystemsFailed as error:
        comparison = error.comparison
    print_comparison(comparison, as_json)
    _conclude(comparison, prints_plan=dry_run and not as_json)


@_with_run_options
def reproduce(
    table: Table,
    *,
    ratings: Ratings = None,
    config: Config = None,
    dry_run: DryRun = False,
    as_json: Json = False,
    **options: Any,
) -> None:
    """Set a published table beside our values.

    It runs what the table needs and reuses what is stored. With a GPU, the preset defaults to the
    paper's. --model keeps only some rows.
    """
    from harness.report.reproduction_text import render

    found = harness.reproduce(table, ratings=ratings, config=config, dry_run=dry_run, **options)
    if as_json:
        print_json(found.to_dict())
    elif found.cells:
        print(render(found))
    if found.comparison:
        _conclude(found.comparison, prints_plan=dry_run and not as_json)


def _conclude(comparison: "Comparison", prints_plan: bool) -> None:
    from harness.progress import say

    if prints_plan:
        print(*comparison.plan, sep="\n")
    if comparison.report:
        sys.stdout.flush()
        say(f"\nReport: {comparison.report}")
    if comparison.failures:
        raise harness.SystemsFailed(comparison)
