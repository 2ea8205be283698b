"""Timing a whole process, and printing a figure beside its target."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass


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


def check(what: str, figure: float, *, under: float = float("inf"), over: float = 0) -> bool:
    met, target = over < figure < under, f"over {over:g}" if over else f"under {under:g}"
    print(f"{what:52} {figure:9.2f}  target {target:10} {'met' if met else 'MISSED'}", flush=True)
    return met
