"""Running graphs of stages in this process, skipping whatever the store already has."""

import os
import platform
import shutil
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any

from harness.files import hash_value
from harness.progress import say
from harness.runs.stage import Job, Stage
from harness.runs.store import Finished, Store
from harness.runs.torchrun import lead
from harness.team import ALONE, Team

_LIBRARIES = ("harness", "numpy", "nltk", "sacrebleu", "bm25s", "torch", "transformers")
_WORTH_MENTIONING_SECONDS = 5


@dataclass(frozen=True, eq=False)
class Existing(Stage):
    """A stage that is already in the store, as the input of a new one."""

    kind = "existing"
    name: str

    def run(self, job: Job) -> None:
        raise AssertionError("an existing stage is opened, never run")


class _ModelLeftOut(Exception):
    def __init__(self, stage: Stage) -> None:
        self.stage = stage


class Executor:
    def __init__(self, store: Store, team: Team = ALONE) -> None:
        self.store, self.team = store, team

    def stored(self, stage: Stage) -> Finished | None:
        """The stage's result, if it and all that it needs are in the store."""
        if isinstance(stage, Existing):
            return self.store.stage(stage.name)
        upstream = stage.upstream()
        inputs = {role: found for role in upstream if (found := self.stored(upstream[role]))}
        return self.store.find(_key(stage, inputs)) if len(inputs) == len(upstream) else None

    def finish(self, label: str, stages: Iterable[Stage]) -> dict[Stage, Finished]:
        """Bring these stages, and all that they need, into the store."""
        order = list(dict.fromkeys(each for stage in stages for each in in_order(stage)))
        models_needed: set[Stage] = set()
        while True:
            done: dict[Stage, Finished] = {}
            try:
                for stage in order:
                    done[stage] = self._finish(label, stage, done, stage in models_needed)
                return done
            except _ModelLeftOut as missing:
                # New weights may differ, so all that came from the old ones is looked up again.
                say(f"{label}: the stored results came without weights, so it trains again")
                models_needed.add(missing.stage)

    def _finish(
        self, label: str, stage: Stage, done: dict[Stage, Finished], needs_model: bool
    ) -> Finished:
        if isinstance(stage, Existing):
            return self.store.stage(stage.name)
        inputs = {role: done[each] for role, each in stage.upstream().items()}
        key = _key(stage, inputs)
        with self.store.locked(key) as work:
            finished = self.store.find(key, set_damaged_aside=True)
            if not finished or (needs_model and not finished.has_model):
                for each in stage.upstream().values():
                    if not done[each].has_model:
                        raise _ModelLeftOut(each)
                folders = {role: each.folder for role, each in inputs.items()}
                job = Job(label, work / "output", work / "scratch", folders)
                finished = self.store.commit(key, job.output, _run(stage, job, self.team))
            shutil.rmtree(work, ignore_errors=True)
        return finished


def in_order(stage: Stage) -> Iterator[Stage]:
    """A stage's graph, each stage after those that it needs."""
    for each in stage.upstream().values():
        yield from in_order(each)
    yield stage


def _key(stage: Stage, inputs: dict[str, Finished]) -> str:
    digests = {role: each.digest for role, each in inputs.items()}
    return f"{stage.kind}-{hash_value([stage.version, stage.identity(), digests])[:16]}"


def _run(stage: Stage, job: Job, team: Team) -> dict[str, Any]:
    shutil.rmtree(job.output, ignore_errors=True)
    job.output.mkdir(parents=True)
    job.scratch.mkdir(exist_ok=True)
    began = time.monotonic()
    facts = lead(team, stage, job)
    seconds = time.monotonic() - began
    if seconds > _WORTH_MENTIONING_SECONDS:
        say(f"{job.label}: {stage.title} took {seconds:.0f} s")
    return {
        "kind": stage.kind,
        "version": stage.version,
        "identity": stage.identity(),
        "inputs": {role: folder.name for role, folder in job.inputs.items()},
        "facts": facts or {},
        "seconds": seconds,
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {
            "python": platform.python_version(),
            **{name: _version(name) for name in _LIBRARIES if name in sys.modules},
        },
        "hardware": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }


_version = cache(version)
