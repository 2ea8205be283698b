"""Whether a stored stage still holds, where its key alone cannot tell.

A key cannot cover what a user's code turns out to read, nor the state of a remote service. So a
manifest also records what was `watched`, and the `command` that made it.
"""

import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from os.path import abspath
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.files import read_json, write_bytes, write_json
from harness.journal import Journal
from harness.runs.stage import Stage
from harness.store.store import Store
from harness.watching.watch import Session, merged

WorkRecord = Mapping[str, Any]


@dataclass(frozen=True)
class Freshness:
    """`command` is the id of this command, which its repeats share until one of them finishes.

    `redo` has stages' recipes. `shown` has, by label, the stages of that system's latest result,
    which it keeps where several would do.
    """

    command: str | None = None
    reuse: bool = False
    redo: frozenset[str] = frozenset()
    shown: Mapping[str, frozenset[str]] = field(default_factory=dict)

    def objection(self, stage: Stage, record: WorkRecord) -> str | None:
        """Why the work that this manifest or attempt describes cannot be used, if it cannot."""
        ours = self.command is not None and record.get("command") == self.command
        if not ours and self.redo and stage.recipe in self.redo:
            return "--redo names it"
        if stage.code and "watched" not in record and not self.reuse:
            return "it was stored without a record of the files that it reads"
        if stage.code and "watched" in record:
            name = stage.code.watch.changed(record["watched"]["states"])
            if name:
                return f"{name} has changed"
        if not (ours or self.reuse) and (how := remoteness(stage, record)):
            return f"it {how}, which may have changed (--reuse keeps the stored answers)"
        return None


def remoteness(stage: Stage, record: WorkRecord) -> str | None:
    """How the stage got its answers from outside this process, if it did."""
    if not stage.asks_model:
        return None
    return "calls a service" if stage.remote else record.get("watched", {}).get("remote")


class Attempt:
    """The record of a stage's unfinished work, from which a repeat can tell whether to go on."""

    def __init__(self, work: Path) -> None:
        self._about, self._watched = work / "attempt.json", Journal(work / "watched.jsonl")

    def record(self) -> dict[str, Any] | None:
        try:
            about = dict(read_json(self._about))
        except (OSError, ValueError, TypeError):
            return None
        try:
            datetime.fromisoformat(about["began"])
            return about | {"watched": merged(list(self._watched))}
        except (ValueError, TypeError, LookupError) as error:
            # Without the record, nothing shows whether the work so far still holds.
            work = self._about.parent
            raise InputError(f"{work} is damaged; delete it and repeat the command") from error

    @contextmanager
    def recording(self, stage: Stage, command: str | None, store: Store) -> Iterator[None]:
        earlier = self.record()
        if not earlier:
            began = datetime.now(UTC).isoformat(timespec="seconds")
            write_json(self._about, {"command": command, "began": began})
        if not stage.code:
            yield
            return
        if earlier:
            stage.code.watch.absorb(earlier["watched"])
        self._watched.append(stage.code.watch.record())
        ignored = (Path(abspath(each)) for each in (*store.own_folders, *stage.files_in_key))
        with stage.code.running(
            Session(frozenset(ignored), stage.asks_model, self._watched.append)
        ):
            yield
        # With what any forked processes have added.
        stage.code.watch.absorb((self.record() or {}).get("watched", merged([])))


class Command:
    """A command that asks the same of a store as an unfinished one is that command, resumed."""

    def __init__(self, store: Store, name: str) -> None:
        self._path = store.root / "unfinished" / name
        try:
            self.id, self.resumed = self._path.read_text("ascii"), True
        except (OSError, ValueError):
            self.id, self.resumed = uuid.uuid4().hex, False

    def begin(self) -> None:
        write_bytes(self._path, self.id.encode())

    def finish(self) -> None:
        self._path.unlink(missing_ok=True)
