"""Whole commands that have no peer: starting, loading data, and writing sheets."""

import compileall
from collections.abc import Iterator
from statistics import median

import baselines
import harness
from benchmarks.timing import Inputs, check, timed


def start_up(inputs: Inputs) -> Iterator[bool]:
    # As pip does when it installs a package, and Python on first use unless it is told not to.
    for package in (harness, baselines):
        compileall.compile_dir(package.__path__[0], quiet=1)
    for command in ("--help", "list"):
        seconds = median(timed("harness", command).seconds for _ in range(7))
        yield check(f"harness {command}, seconds", seconds, under=0.3)


def loading_and_sheets(inputs: Inputs) -> Iterator[bool]:
    """These have no target."""
    for suite, data in map(inputs.suite, ("multidoc2dial", "cmu_dog")):
        _show(
            f"data stats, {suite}",
            "data",
            "stats",
            f"--suite={suite}",
            *([f"--data={data}"] if data else []),
        )
    folder = inputs.new_folder()
    floors = ["echo", "generic", "lookup", "extract"]
    harness.run(suite, data=data, models=floors, metrics=["f1"], out=f"{folder}/runs")
    options = [f"--model={each}" for each in floors]
    _show(
        "human export, 4 systems",
        "human",
        "export",
        f"{folder}/runs",
        "-o",
        f"{folder}/sheets",
        *options,
    )
    yield from ()


def _show(what: str, *arguments: str) -> None:
    run = timed("harness", *arguments)
    print(f"  {what}: {run.seconds:.1f} s, {run.gibibytes:.2f} GiB", flush=True)
