"""Disturb `harness run` in many ways, resume it, and require the undisturbed run's results.

Usage, on Linux: python scripts/fault_drill.py [--kills 50] [--others 5] [--seed 1]
"""

import argparse
import json
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from itertools import cycle
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

from tqdm import tqdm

from harness.cli.main import INTERRUPTED, main

# Every kind of stage, with dropout, and with a checkpoint after each step.
_EVERY_STEP = ",".join(
    f"{role}checkpoint_seconds=0" for role in ("", "retriever.", "reranker.", "reader.")
)
COMMAND = [
    *("run", "--suite=demo_multidoc", "--preset=smoke", "--device=cpu", "--limit=80"),
    *("--no-floors", "--metric=f1", "--metric=ppl", "--metric=recall@1"),
    f"--model=g4_plus,oracle=passage,{_EVERY_STEP}",
    "--model=seq,checkpoint_seconds=0,end_penalty=fit",
]
# Loaded once, since importing them takes longer than the run.
_LIBRARIES = [
    *("harness.commands.run", "baselines.generation.fid", "torch._dynamo", "bm25s"),
    *(f"transformers.models.{name}.modeling_{name}" for name in ("t5", "bert", "auto")),
]
_REPORT = "report"
_PROCESSES = multiprocessing.get_context("forkserver")


def _run(store: Path, log: Path) -> None:
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    tqdm.set_lock(threading.RLock())  # its default, a semaphore, would outlive a kill
    sys.exit(main([*COMMAND, f"--out={store}"]))


def _results(store: Path) -> tuple[list[str], list[Any]]:
    """A stage's name holds the hash of its content: its weights, predictions or statistics."""
    systems = json.loads((store / "scores.json").read_bytes())["systems"]
    return sorted(os.listdir(store / "stages")), [each["scores"] for each in systems]


class Drill:
    def __init__(self, folder: Path, seed: int) -> None:
        self.store, self.log, self.chance = folder / "runs", folder / "log", random.Random(seed)
        self.require_status(self.start(), 0)
        self.clean = _results(self.store)
        self.size = sum(each.stat().st_size for each in self.store.rglob("*"))
        self.seconds = {
            each.name.rpartition("-")[0]: json.loads((each / "manifest.json").read_bytes())[
                "seconds"
            ]
            for each in sorted((self.store / "stages").iterdir())
        }
        self._kinds = cycle([*sorted({_kind(key) for key in self.seconds}), _REPORT])

    def start(self) -> BaseProcess:
        process = _PROCESSES.Process(target=_run, args=(self.store, self.log))
        process.start()
        return process

    def require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise SystemExit(f"{self.log.read_text()[-3000:]}\nFAILED: {otherwise}")

    def require_status(self, process: BaseProcess, *allowed: int) -> None:
        process.join()
        self.require(process.exitcode in allowed, f"the exit status is {process.exitcode}")

    def trial(self, disturb: Callable[[], str | None]) -> str:
        """`disturb` says what it did, or gives None if the run had ended first."""
        done = None
        while not done:
            shutil.rmtree(self.store)
            self.log.unlink()
            done = disturb()
        self.require_status(self.start(), 0)
        self.require("Traceback" not in self.log.read_text(), f"{done} gave a traceback")
        self.require(_results(self.store) == self.clean, f"{done} changed the results")
        return done

    def _signal_when(self, reached: Callable[[], object], delay: float, number: int) -> bool:
        process = self.start()
        while process.is_alive() and not reached():
            time.sleep(0.0005)
        time.sleep(delay)
        if process.is_alive() and process.pid:
            os.kill(process.pid, number)
        self.require_status(process, 0, -number, INTERRUPTED)
        return bool(process.exitcode)

    def stop(self, number: signal.Signals) -> str | None:
        """At a random moment of a random stage of the next kind. Says where it really landed."""
        kind, work = next(self._kinds), self.store / "work"
        key = self.chance.choice([k for k in self.seconds if kind in (_kind(k), _REPORT)])
        marker = self.store / "report.html" if kind == _REPORT else work / key / "scratch"
        delay = 0 if kind == _REPORT else self.chance.uniform(0, self.seconds[key])
        if not self._signal_when(marker.exists, delay, number):
            return None
        running = [_kind(each.name) for each in work.iterdir()]
        return f"{number.name} {f'in {running[0]}' if running else 'between stages or in a report'}"

    def damage_a_checkpoint(self) -> str | None:
        key = self.chance.choice([each for each in self.seconds if _kind(each) == "train"])
        scratch, count = self.store / "work" / key / "scratch", self.chance.randint(1, 2)

        def saved() -> list[Path]:
            return sorted(scratch.glob("step-*"))

        if not (self._signal_when(lambda: len(saved()) >= count, 0, signal.SIGKILL) and saved()):
            return None
        content = bytearray((newest := saved()[-1]).read_bytes())
        content[place := self.chance.randrange(len(content))] ^= 0xFF
        newest.write_bytes(content[: self.chance.choice([place, len(content)])])
        return "a damaged checkpoint"

    def fill_the_disk(self) -> str | None:
        """The store is on a small file system in a private namespace, and is then copied off it."""
        small, size = (
            self.store.with_name("small"),
            self.chance.randint(self.size // 100, self.size),
        )
        small.mkdir(exist_ok=True)
        script = (
            f'mount -t tmpfs -o size={size} none small || exit 99; "$@" --out=small; status=$?; '
            f"cp -r small {self.store.name}; exit $status"
        )
        inside = ["sh", "-c", script, "-", sys.executable, "-m", "harness", *COMMAND]
        with self.log.open("w") as log:
            command = ["unshare", "--map-root-user", "--mount", *inside]
            status = subprocess.call(command, cwd=small.parent, stdout=log, stderr=log)
        named = "No space left" in self.log.read_text()
        self.require(status == 0 or (status == 1 and named), "a full disk was not named")
        return "a full disk" if status else None

    def run_two_at_once(self) -> str:
        first = self.start()
        time.sleep(self.chance.random())
        for process in (first, self.start()):
            self.require_status(process, 0)
        trainings = sum(_kind(key) == "train" for key in self.seconds)
        begun = sum(" on " in e and ": training" in e for e in self.log.read_text().splitlines())
        self.require(begun == trainings, f"{trainings} trainings were begun {begun} times")
        return "two commands at once"


def _kind(key: str) -> str:
    return key.rpartition("-")[0]


def drill(folder: Path, kills: int, others: int, seed: int) -> None:
    os.environ |= {"TMPDIR": str(folder), "OMP_NUM_THREADS": "1"}
    _PROCESSES.set_forkserver_preload(_LIBRARIES)
    run = Drill(folder, seed)
    disturbances: list[Callable[[], str | None]] = [lambda: run.stop(signal.SIGKILL)] * kills
    disturbances += [lambda: run.stop(signal.SIGINT)] * others
    disturbances += [run.damage_a_checkpoint, run.fill_the_disk, run.run_two_at_once] * others
    for what, count in sorted(Counter(map(run.trial, disturbances)).items()):
        print(f"{count:3} x {what}")
    print(
        f"All {len(disturbances)} gave the undisturbed run's {len(run.seconds)} stages and scores."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("kills", 50), ("others", 5), ("seed", 1)):
        parser.add_argument(f"--{name}", type=int, default=default)
    with tempfile.TemporaryDirectory() as scratch:
        drill(Path(scratch), **vars(parser.parse_args()))
