"""The files, folders and variables that a user's code has used, and the state that each was in."""

import os
import stat
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from harness.credentials import fingerprint
from harness.files import hash_file, hash_value
from harness.watching import places
from harness.watching.mentions import Mentions

# A dependency's name is one of these and a relative path, so that a project can be moved or
# copied. A folder's listing ends with a slash.
_BESIDE_CODE, _IN_CURRENT_FOLDER, _VARIABLE = "code:", "cwd:", "env:"
# Each dependency's state: a hash, or None for one that was looked for and is not there.
States = dict[str, str | None]

_LARGE_FILE = 1 << 20

_thread = threading.local()


@dataclass(frozen=True)
class Session:
    """One stretch of watching. `on_change` gets each addition, in the form that `merged` takes."""

    ignored: frozenset[Path] = frozenset()
    notes_requests: bool = True
    on_change: Callable[[dict[str, Any]], None] = lambda _: None
    folder: str = field(default_factory=os.getcwd)


class Watch:
    """`home` is the folder of the code. `package` is its own, if it lies among the libraries."""

    def __init__(self, home: Path, package: Path | None = None) -> None:
        self.home, self._package, self.session = home, package, Session()
        self.states: States = {}
        # How it reaches what cannot be watched, if it does.
        self.remote: str | None = None
        self._written: set[Path] = set()
        self._read_back: set[str] = set()

    def record(self) -> dict[str, Any]:
        return {"states": dict(self.states), "remote": self.remote}

    def absorb(self, record: Mapping[str, Any]) -> None:
        self.states = record["states"] | self.states
        self.remote = self.remote or record["remote"]

    def changed(self, states: States) -> str | None:
        """The first of these dependencies that is no longer as it was."""
        for name, was in states.items():
            if self._state(name) != was:
                place = name.partition(":")[2].rstrip("/")
                return f"${place}" if name.startswith(_VARIABLE) else place
        return None

    def files(self) -> dict[Path, str]:
        return {
            self._path(name): state
            for name, state in list(self.states.items())
            if state and not name.startswith(_VARIABLE) and not name.endswith("/")
        }

    def is_users(self, path: Path) -> bool:
        in_package = self._package is not None and path.is_relative_to(self._package)
        return in_package or places.is_users(path, self.home)

    def add(self, given: str | Path, listing: bool = False) -> None:
        """Note a file or a folder's listing, as it is now, unless it has been noted."""
        path = Path(os.path.abspath(given))
        above = path, *path.parents
        if not (self.is_users(path) and self.session.ignored.isdisjoint(above)):
            return
        if listing and not all(_is_listed(e) for e in above if not self.home.is_relative_to(e)):
            return  # a search of the whole project also passes through the store and .git
        if self._written.isdisjoint(above):
            self._note(self._name(given) + ("/" if listing else ""))
        elif not listing:
            self._read_back.add(self._name(given))

    def add_read_back(self) -> None:
        """Note what the code made, read and left behind, such as a download, in its final state."""
        while self._read_back:
            if self._path(name := self._read_back.pop()).is_file():
                self._note(name)

    def add_mentioned(self, source: Path) -> None:
        mentions = Mentions(source)
        for name in mentions.variables():
            self._note(_VARIABLE + name)
        for path in mentions.files():
            self.add(path)
        for path in mentions.links():
            self.add(path, listing=path.is_dir())

    def add_written(self, given: str) -> None:
        """What the code only writes, such as a log, is no input of it."""
        if (path := Path(os.path.abspath(given))) in self._written or not self.is_users(path):
            return
        self._written.add(path)
        for name in (self._name(path), _IN_CURRENT_FOLDER + _relative(path)):
            if self.states.get(name, "") is None:
                del self.states[name]
                self._tell({}, dropped=[name])

    def add_request(self, how: str) -> None:
        self.remote = how
        self._tell({})

    def _note(self, name: str) -> None:
        if name not in self.states:
            self.states[name] = state = self._state(name)
            self._tell({name: state})

    def _tell(self, states: States, **more: Any) -> None:
        self.session.on_change({"states": states, "remote": self.remote, **more})

    def _name(self, given: str | Path) -> str:
        if os.path.isabs(given) or self.session.folder != os.getcwd():
            return _BESIDE_CODE + _relative(given, self.home)
        return _IN_CURRENT_FOLDER + _relative(given)

    def _path(self, name: str) -> Path:
        base = self.home if name.startswith(_BESIDE_CODE) else Path.cwd()
        return Path(os.path.normpath(base / name.partition(":")[2]))

    def _state(self, name: str) -> str | None:
        if name.startswith(_VARIABLE):
            value = os.environ.get(name.removeprefix(_VARIABLE))
            return None if value is None else fingerprint(value)
        path = self._path(name)
        with unwatched(), suppress(OSError, ValueError):
            if name.endswith("/"):
                names = sorted(each.name for each in path.iterdir() if _is_listed(each))
                return hash_value(ascii([names, path.is_symlink() and os.readlink(path)]))
            about = path.stat()
            if stat.S_ISREG(about.st_mode) and about.st_size > _LARGE_FILE:
                return _hash_once(path, about.st_ino, about.st_ctime_ns, about.st_mtime_ns)
            if stat.S_ISREG(about.st_mode):
                return hash_file(path)
        return None


def merged(additions: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """One record from a session's additions, oldest first."""
    states: States = {}
    remote = None
    for addition in additions:
        remote = remote or addition["remote"]
        states.update(addition["states"])
        for name in addition.get("dropped", ()):
            states.pop(name, None)
    return {"states": states, "remote": remote}


@contextmanager
def unwatched() -> Iterator[None]:
    """For our own reading, in this thread."""
    was, _thread.unwatched = is_unwatched(), True
    try:
        yield
    finally:
        _thread.unwatched = was


def is_unwatched() -> bool:
    return getattr(_thread, "unwatched", False)


def _relative(path: str | Path, start: str | Path = ".") -> str:
    try:
        return Path(os.path.relpath(path, start)).as_posix()
    except ValueError:  # on another drive
        return os.path.abspath(path)


def _is_listed(path: Path) -> bool:
    return not (path.name.startswith((".", "__pycache__")) or os.path.isfile(path / "store.json"))


@cache
def _hash_once(path: Path, *version: int) -> str:
    return hash_file(path)
