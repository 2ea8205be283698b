"""Timing a whole process, and printing a figure beside its target."""

import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass(frozen=True)
class Inputs:
    """What the benchmarks run on. A suite without an archive gives way to its demo."""

    cmu_dog: str | None = None
    multidoc2dial: str | None = None
    device: str = "cpu"
    preset: str | None = None

    def suite(self, name: str) -> tuple[str, str | None]:
        """A suite's name and its data."""
        data = getattr(self, name)
        return name if data else {"cmu_dog": "demo", "multidoc2dial": "demo_multidoc"}[name], data


@dataclass(frozen=True)
class Timed:
    seconds: float
    gibibytes: float
    output: str


def timed(module: str, *arguments: object) -> Timed:
    """Run `python -m module`. Peak memory is that of its largest process, as Linux reports it."""
    command, began = [sys.executable, "-m", module, *map(str, arguments)], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {' '.join(command)}")
    return Timed(time.monotonic() - began, usage.ru_maxrss / 2**20, output)


def check(what: str, figure: float, *, under: float = math.inf, over: float = -math.inf) -> bool:
    met, target = (
        over < figure < under,
        f"over {over:g}" if under == math.inf else f"under {under:g}",
    )
    print(f"{what:48} {figure:9.3f}  target {target:10} {'met' if met else 'MISSED'}", flush=True)
    return met
