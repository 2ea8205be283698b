"""The flags of `run`, which `reproduce` takes too."""

import inspect
import io
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from harness.cli.options import Data, Device, Json, Metrics, Out, SplitName, Suite
from harness.specs import assignments
from harness.team import Team

if TYPE_CHECKING:
    from harness.report.scores import Comparison

Models = Annotated[
    list[str] | None,
    Option(
        "--model",
        metavar="[LABEL=]NAME[,KEY=VALUE]...",
        help="One of `harness list models`, hf:NAME, openai:NAME or file.py:Class. Repeatable.",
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
Seeds = Annotated[
    list[int] | None,
    Option(
        "--seed",
        metavar="N",
        help="Repeatable. Default: 1, 2 and 3 for from-scratch networks, else 1.",
    ),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="A setting of every model that has it. Repeatable."),
]
Config = Annotated[Path | None, Option("--config", metavar="FILE", help="These options, in TOML.")]
Limit = Annotated[
    int | None,
    Option("--limit", metavar="N", help="Score whole conversations, up to about N examples."),
]
ExecutorSpec = Annotated[
    str | None,
    Option(
        "--executor",
        metavar="NAME[,KEY=VALUE]...",
        help="auto (local, or workers that share a large GPU), local (one stage at a time), "
        "parallel (workers on every GPU) or slurm (with sbatch's options).",
    ),
]
NoFloors = Annotated[bool, Option("--no-floors", help="Do not add the floors to the report.")]
Reuse = Annotated[
    bool, Option("--reuse", help="Keep a remote system's stored answers, and give their date.")
]
Redo = Annotated[
    list[str] | None,
    Option("--redo", metavar="NAME", help="Run this system or metric again. Repeatable."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Print the plan, and stop.")]


@dataclass(frozen=True)
class RunFlags:
    suite: Suite = None
    models: Models = None
    preset: Preset = None
    seeds: Seeds = None
    settings: Assignments = None
    config: Config = None
    data: Data = None
    split: SplitName = None
    metrics: Metrics = None
    limit: Limit = None
    device: Device = None
    executor: ExecutorSpec = None
    out: Out = None
    no_floors: NoFloors = False
    reuse: Reuse = False
    redo: Redo = None
    dry_run: DryRun = False
    as_json: Json = False

    def arguments(self) -> dict[str, Any]:
        """As `harness.run` takes them."""
        given = vars(self) | {"settings": assignments(self.settings or ())}
        given["floors"] = False if given.pop("no_floors") else None
        given["reuse"] = self.reuse or None  # a flag that was not given leaves the file's value
        return {name: value for name, value in given.items() if name != "as_json"}

    def conclude(self, comparison: "Comparison") -> None:
        """Print the plan of a dry run or the report's place, and raise any failures."""
        from harness.progress import say
        from harness.runs.failures import SystemsFailed

        if self.dry_run and not self.as_json:
            print(*comparison.plan, sep="\n")
        if comparison.report:
            sys.stdout.flush()
            say(f"\nReport: {comparison.report}")
        if comparison.failures:
            raise SystemsFailed(comparison)


def with_run_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of the command's first argument, a `RunFlags`, as an option."""
    flags = inspect.signature(RunFlags).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command, assigned=("__name__", "__doc__"))
    def expanded(**given: Any) -> None:
        # Under torchrun every process has the outcome, and one prints it.
        with nullcontext() if Team.launched().leads else redirect_stdout(io.StringIO()):
            command(RunFlags(**{name: given.pop(name) for name in flags}), **given)

    expanded.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
    return expanded
