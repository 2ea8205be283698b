"""The store: finished stages in plain folders, named by their key and their content."""

import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict, cast

from harness.errors import HarnessError, InputError
from harness.files import (
    hash_file,
    hash_folder,
    hash_value,
    read_json,
    read_sealed,
    write_json,
    write_sealed,
)
from harness.progress import say

Facts = Mapping[str, Any]
# Files under this folder of a stage are left out of exports.
MODEL_FOLDER = "model"

FORMAT = 1
MARKER = "store.json"
MANIFEST = "manifest.json"


class DamagedStage(HarnessError):
    pass


class Manifest(TypedDict):
    """`identity` and the outputs of its `inputs`, by role, make the stage's key.

    `files` has each one's hash. A stage that ran a user's code or asked a service also has what was
    `watched`, the `command` that ran it, and whether it was `remote`.
    """

    format: NotRequired[int]
    kind: str
    version: int
    identity: dict[str, Any]
    inputs: dict[str, str]
    facts: Facts
    seconds: float
    finished: str
    versions: dict[str, str]
    hardware: str
    files: dict[str, str]
    watched: NotRequired[dict[str, Any]]
    command: NotRequired[str | None]
    remote: NotRequired[bool]


@dataclass(frozen=True)
class StoredStage:
    """A stage's folder, checked against its manifest. An imported one may lack its model."""

    folder: Path
    manifest: Manifest
    has_model: bool

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def digest(self) -> str:
        return hash_value(self.manifest["files"])[:16]

    @classmethod
    def check(cls, folder: Path) -> Self:
        try:
            manifest = cast(Manifest, read_sealed(folder / MANIFEST))
            files = manifest["files"]
            absent = [name for name in files if not (folder / name).exists()]
            sound = all(name.startswith(f"{MODEL_FOLDER}/") for name in absent) and all(
                hash_file(folder / name) == files[name] for name in files.keys() - absent
            )
            finished = cls(folder, manifest, has_model=not absent)
            if sound and folder.name.endswith(finished.digest):
                return finished
        except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
            pass
        raise DamagedStage(f"{folder} is missing or has changed since it was written")


class Store:
    """One that cannot be written to keeps new stages in a temporary folder, for this command."""

    def __init__(self, root: Path) -> None:
        self.root, self.stages, self.results = root, root / "stages", root / "results"
        self._opened: dict[str, StoredStage] = {}
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file; a store is a folder")
        if (root / MARKER).exists():
            self._check_format()

    @classmethod
    def existing(cls, root: Path) -> Self:
        if not (root / MARKER).is_file():
            raise InputError(f"{root} is not a store; give the folder that `harness run` wrote to")
        return cls(root)

    @cached_property
    def read_only(self) -> bool:
        folders = (self.root, self.stages, self.results, self.root / "locks")
        return any(each.exists() and not os.access(each, os.W_OK) for each in folders)

    @property
    def own_folders(self) -> list[Path]:
        """Not the root, which may be the user's project too."""
        return [self.stages, self._writable / "stages", self._writable / "work"]

    def create(self) -> None:
        if not (self.root / MARKER).exists():
            write_json(self.root / MARKER, {"format": FORMAT})

    def stage(self, name: str) -> StoredStage:
        if name not in self._opened:
            self._opened[name] = StoredStage.check(self.stages / name)
        return self._opened[name]

    def find(
        self,
        key: str,
        *,
        set_damaged_aside: bool = False,
        holds: Callable[[StoredStage], bool] = lambda _: True,
        preferred: Collection[str] = (),
    ) -> StoredStage | None:
        """The newest that `holds`. A key has several results where work does not repeat to the bit,
        as with training on a GPU or a remote system's answers.
        """
        names = {folder.name for folder in self.stages.glob(f"{key}-*")}
        if self.read_only:
            names |= {name for name in self._opened if name.startswith(f"{key}-")}
        found = []
        for name in sorted(names):
            try:
                found.append(self.stage(name))
            except DamagedStage as error:
                if set_damaged_aside and not self.read_only:
                    say(f"  {error}; moved to {self.set_aside(self.stages / name)}")
        found.sort(key=lambda e: (e.has_model, e.name in preferred, e.manifest.get("finished", "")))
        return next(filter(holds, reversed(found)), None)

    def refresh(self, key: str) -> None:
        """Read these manifests again, since another process may have repeated the stage."""
        if not self.read_only:
            for name in [name for name in self._opened if name.startswith(f"{key}-")]:
                del self._opened[name]

    def work_folder(self, key: str) -> Path:
        return self._writable / "work" / key

    @contextmanager
    def locked(self, key: str) -> Iterator[Path]:
        """Hold a stage against other commands, and yield its work folder."""
        from filelock import FileLock, Timeout

        (self._writable / "locks").mkdir(exist_ok=True)
        lock = FileLock(self._writable / "locks" / key)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            say(f"  waiting for another command to finish {key}")
            lock.acquire()
        try:
            yield self.work_folder(key)
        finally:
            lock.release()

    def commit(self, key: str, output: Path, manifest: dict[str, Any]) -> StoredStage:
        files = hash_folder(output)
        name = f"{key}-{hash_value(files)[:16]}"
        record = {"format": FORMAT, **manifest, "files": files}
        self._opened.pop(name, None)
        with suppress(DamagedStage):
            # Work that was repeated and came out the same needs no second copy.
            if not self.read_only and StoredStage.check(self.stages / name).has_model:
                write_sealed(self.stages / name / MANIFEST, record)
                return self.stage(name)
        write_sealed(output / MANIFEST, record)
        return self.adopt(output, name)

    def adopt(self, folder: Path, name: str) -> StoredStage:
        """Move a finished folder in with one rename. The caller holds the stage's lock."""
        place = self._writable / "stages" / name
        place.parent.mkdir(exist_ok=True)
        if place.exists():
            self.set_aside(place)
        folder.rename(place)
        self._opened[name] = StoredStage.check(place)
        return self._opened[name]

    @cached_property
    def _writable(self) -> Path:
        if not self.read_only:
            return self.root
        spare = tempfile.mkdtemp(prefix="harness-")
        weakref.finalize(self, shutil.rmtree, spare, ignore_errors=True)
        return Path(spare)

    def set_aside(self, folder: Path) -> Path:
        place = self._writable / "set-aside" / f"{folder.name}.{uuid.uuid4().hex[:8]}"
        place.parent.mkdir(exist_ok=True)
        return Path(shutil.move(folder, place))

    def _check_format(self) -> None:
        try:
            found = read_json(self.root / MARKER)["format"]
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(
                f'{self.root / MARKER} is damaged; it should hold {{"format": {FORMAT}}}'
            ) from error
        if found != FORMAT:
            raise InputError(
                f"{self.root} has store format {found}, and this version reads {FORMAT}; "
                "upgrade harness"
            )


def utc_minute(time: str) -> str:
    return f"{datetime.fromisoformat(time):%Y-%m-%d %H:%M} UTC"


def trainings_behind(store: Store, stage: str) -> frozenset[str]:
    """The stages, among this one and all that it was made from, that drew on a seed.

    Beside trainings, those are the outputs of a model that samples, or that learns and cannot
    save. No weights are read, so this is quick, and it works where they were deleted.
    """
    try:
        manifest = read_sealed(store.stages / stage / MANIFEST)
    except (FileNotFoundError, ValueError):
        return frozenset({stage})
    inputs, model = manifest["inputs"], manifest["identity"].get("model")
    found = frozenset[str]().union(*(trainings_behind(store, each) for each in inputs.values()))
    seeded = isinstance(model, dict) and model.get("seed") is not None
    return found | {stage} if seeded and "learning" not in inputs else found
