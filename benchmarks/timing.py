"""Timing a whole process, and printing a figure beside its target."""

import math
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Inputs:
    """What the benchmarks run on. A suite without an archive gives way to its demo."""

    scratch: Path
    cmu_dog: str | None = None
    multidoc2dial: str | None = None
    device: str = "cpu"
    preset: str | None = None
    t5: str | None = None
    mtrag_un: str | None = None
    chat: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    llama_server: str | None = None
    gguf: str | None = None

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def settings(self, model: str) -> dict[str, object]:
        return {"backbone": self.t5} if self.t5 and model in ("fid", "g4", "emdr2") else {}

    def suite(self, name: str) -> tuple[str, str | None]:
        """A suite's name and its data."""
        data = getattr(self, name)
        demo = "demo_multidoc" if name == "multidoc2dial" else "demo"
        return name if data else demo, data


@dataclass(frozen=True)
class Timed:
    seconds: float
    gibibytes: float
    output: str


def timed(module: str, *arguments: object) -> Timed:
    """Run `python -m module`. Peak memory includes its workers'."""
    command, began = [sys.executable, "-m", module, *map(str, arguments)], time.monotonic()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        sizes, ended = [0], threading.Event()
        threading.Thread(target=_watch, args=(psutil.Process(process.pid), sizes, ended)).start()
        output = process.stdout.read()
    ended.set()
    if process.returncode:
        raise SystemExit(f"failed: {' '.join(command)}")
    return Timed(time.monotonic() - began, max(sizes) / 2**30, output)


def _watch(process: psutil.Process, sizes: list[int], ended: threading.Event) -> None:
    while process.is_running() and not ended.wait(0.2):
        with suppress(psutil.NoSuchProcess, OSError):
            family = process, *process.children(recursive=True)
            sizes.append(sum(peak_bytes(each.pid) for each in family))


def peak_bytes(process: int | str = "self") -> int:
    """From Linux. `getrusage` would count in what the parent had when it forked."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) << 10 if found else 0


def check(what: str, figure: float, *, under: float = math.inf, over: float = -math.inf) -> bool:
    met, target = (
        over < figure < under,
        f"over {over:g}" if under == math.inf else f"under {under:g}",
    )
    print(f"{what:56} {figure:9.3f}  target {target:10} {'met' if met else 'MISSED'}", flush=True)
    return met
