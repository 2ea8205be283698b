"""The store: finished stages in plain folders, named by their key and their content."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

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
from harness.runs.stage import MODEL_FOLDER

FORMAT = 1
MARKER = "store.json"
MANIFEST = "manifest.json"


class DamagedStage(HarnessError):
    pass


@dataclass(frozen=True)
class Finished:
    """A stage's folder, checked against its manifest. An imported one may lack its model."""

    folder: Path
    manifest: dict[str, Any]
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
            manifest = read_sealed(folder / MANIFEST)
            files: dict[str, str] = manifest["files"]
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
    def __init__(self, root: Path) -> None:
        self.root, self.stages, self.results = root, root / "stages", root / "results"
        self._opened: dict[str, Finished] = {}
        if root.exists() and not root.is_dir():
            raise InputError(f"{root} is a file; a store is a folder")
        if (root / MARKER).exists():
            self._check_format()

    @classmethod
    def existing(cls, root: Path) -> Self:
        if not (root / MARKER).is_file():
            raise InputError(f"{root} is not a store; give the folder that `harness run` wrote to")
        return cls(root)

    def create(self) -> None:
        if not (self.root / MARKER).exists():
            write_json(self.root / MARKER, {"format": FORMAT})

    def stage(self, name: str) -> Finished:
        if name not in self._opened:
            self._opened[name] = Finished.check(self.stages / name)
        return self._opened[name]

    def find(self, key: str, *, set_damaged_aside: bool = False) -> Finished | None:
        """Training on a GPU is not repeatable, so a merged store may hold a key twice."""
        found = []
        for folder in sorted(self.stages.glob(f"{key}-*")):
            try:
                found.append(self.stage(folder.name))
            except DamagedStage as error:
                if set_damaged_aside:
                    say(f"  {error}; moved to {self._set_aside(folder)}")
        return max(found, key=lambda each: each.has_model, default=None)

    @contextmanager
    def locked(self, key: str) -> Iterator[Path]:
        """Hold a stage against other commands, and yield its work folder."""
        from filelock import FileLock, Timeout

        (self.root / "locks").mkdir(exist_ok=True)
        lock = FileLock(self.root / "locks" / key)
        try:
            lock.acquire(timeout=2)
        except Timeout:
            say(f"  waiting for another command to finish {key}")
            lock.acquire()
        try:
            yield self.root / "work" / key
        finally:
            lock.release()

    def commit(self, key: str, output: Path, manifest: dict[str, Any]) -> Finished:
        files = hash_folder(output)
        write_sealed(output / MANIFEST, {"format": FORMAT, **manifest, "files": files})
        return self.adopt(output, f"{key}-{hash_value(files)[:16]}")

    def adopt(self, folder: Path, name: str) -> Finished:
        """Move a finished folder in with one rename. The caller holds the stage's lock."""
        self.stages.mkdir(exist_ok=True)
        if (self.stages / name).exists():
            self._set_aside(self.stages / name)
        folder.rename(self.stages / name)
        self._opened.pop(name, None)
        return self.stage(name)

    def _set_aside(self, folder: Path) -> Path:
        place = self.root / "set-aside" / f"{folder.name}.{uuid.uuid4().hex[:8]}"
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
