"""Running graphs of stages in this process, skipping whatever the store already has."""

import os
import platform
import shutil
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from harness.files import hash_value
from harness.process_group import ALONE, ProcessGroup
from harness.progress import say
from harness.runs.freshness import Attempt, Freshness, WorkRecord, remoteness
from harness.runs.stage import Job, Stage
from harness.runs.torchrun import lead
from harness.runs.versions import versions
from harness.store.store import Store, StoredStage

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


@dataclass(frozen=True)
class Executor:
    store: Store
    processes: ProcessGroup = ALONE
    freshness: Freshness = field(default_factory=Freshness)
    device: str = "auto"

    def stored(self, stage: Stage, label: str = "") -> StoredStage | None:
        """The stage's result, if it and all that it needs are in the store and still hold."""
        if isinstance(stage, Existing):
            return self.store.stage(stage.name)
        key = self._key_if_known(stage, label)
        return self._find(label, stage, key) if key else None

    def why_again(self, stage: Stage) -> str | None:
        """For a stage that the store has, and that will run all the same."""
        if not self._may_be_outdated(stage) or self.stored(stage):
            return None
        key = self._key_if_known(stage, "")
        newest = self.store.find(key) if key else None
        return self.freshness.objection(stage, newest.manifest) if newest else None

    def unfinished(self, stage: Stage) -> WorkRecord | None:
        """The earlier attempt that the stage will go on from."""
        key = self._key_if_known(stage, "")
        attempt = Attempt(self.store.work_folder(key)).record() if key else None
        return attempt if attempt and not self.freshness.objection(stage, attempt) else None

    def finish(self, label: str, stages: Iterable[Stage]) -> dict[Stage, StoredStage]:
        """Bring these stages, and all that they need, into the store."""
        order = list(dict.fromkeys(each for stage in stages for each in in_order(stage)))
        models_needed: set[Stage] = set()
        while True:
            done: dict[Stage, StoredStage] = {}
            try:
                for stage in order:
                    done[stage] = self._finish(label, stage, done, stage in models_needed)
                return done
            except _ModelLeftOut as missing:
                # New weights may differ, so all that came from the old ones is looked up again.
                say(f"{label}: the stored results came without weights, so it trains again")
                models_needed.add(missing.stage)

    def _finish(
        self, label: str, stage: Stage, done: dict[Stage, StoredStage], needs_model: bool
    ) -> StoredStage:
        if isinstance(stage, Existing):
            return self.store.stage(stage.name)
        inputs = {role: done[each] for role, each in stage.upstream().items()}
        key = _key(stage, inputs)
        with self.store.locked(key) as work:
            finished = self._find(label, stage, key, set_damaged_aside=True)
            if not finished or (needs_model and not finished.has_model):
                for each in stage.upstream().values():
                    if not done[each].has_model:
                        raise _ModelLeftOut(each)
                folders = {role: each.folder for role, each in inputs.items()}
                job = Job(label, work / "output", work / "scratch", folders, self.device)
                finished = self.store.commit(key, job.output, self._attempt(stage, job, work))
            elif self._may_be_outdated(stage):
                return finished  # any work here is another command's, which may yet resume
            shutil.rmtree(work, ignore_errors=True)
        return finished

    def _attempt(self, stage: Stage, job: Job, work: Path) -> dict[str, Any]:
        if not self._may_be_outdated(stage):
            return _run(stage, job, self.processes)
        attempt, command = Attempt(work), self.freshness.command
        if (earlier := attempt.record()) and (why := self.freshness.objection(stage, earlier)):
            place = self.store.set_aside(work)
            say(f"{job.label}: {stage.title} starts over, as {why}; its work so far is in {place}")
        with attempt.recording(stage, command, self.store):
            manifest = _run(stage, job, self.processes)
        if stage.code:
            manifest["watched"] = stage.code.watch.record()
        if remoteness(stage, manifest):
            manifest["remote"] = True
        return manifest | {"command": command}

    def _may_be_outdated(self, stage: Stage) -> bool:
        redo = self.freshness.redo
        return bool(stage.code or stage.remote or (redo and stage.recipe in redo))

    def _key_if_known(self, stage: Stage, label: str) -> str | None:
        upstream = stage.upstream()
        inputs = {role: found for role in upstream if (found := self.stored(upstream[role], label))}
        return _key(stage, inputs) if len(inputs) == len(upstream) else None

    def _find(
        self, label: str, stage: Stage, key: str, set_damaged_aside: bool = False
    ) -> StoredStage | None:
        def search() -> StoredStage | None:
            return self.store.find(
                key,
                set_damaged_aside=set_damaged_aside,
                holds=lambda each: not self.freshness.objection(stage, each.manifest),
                preferred=self.freshness.shown.get(label, ()) if self.freshness.reuse else (),
            )

        if (found := search()) or not self._may_be_outdated(stage):
            return found
        self.store.refresh(key)
        return search()


def in_order(stage: Stage) -> Iterator[Stage]:
    """A stage's graph, each stage after those that it needs."""
    for each in stage.upstream().values():
        yield from in_order(each)
    yield stage


def _key(stage: Stage, inputs: dict[str, StoredStage]) -> str:
    digests = {role: each.digest for role, each in inputs.items()}
    return f"{stage.kind}-{hash_value([stage.version, stage.identity(), digests])[:16]}"


def _run(stage: Stage, job: Job, processes: ProcessGroup) -> dict[str, Any]:
    shutil.rmtree(job.output, ignore_errors=True)
    job.output.mkdir(parents=True)
    job.scratch.mkdir(exist_ok=True)
    began = time.monotonic()
    facts = lead(processes, stage, job)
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
        "finished": datetime.now(UTC).isoformat(timespec="microseconds"),
        "versions": versions(stage.code),
        "hardware": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }
