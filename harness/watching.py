"""What a user's code depends on, seen through Python's audit events while it runs."""

import os
import re
import stat
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from harness.credentials import fingerprint, is_secret_name
from harness.files import hash_file, hash_value

# A dependency's name is one of these and a relative path, so that a project can be moved or
# copied. A folder's listing ends with a slash.
BESIDE_CODE, IN_CURRENT_FOLDER, VARIABLE = "code:", "cwd:", "env:"
# Each dependency's state: a hash, or None for one that was looked for and is not there.
States = dict[str, str | None]

_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_SYSTEM_FOLDERS = (
    *("/etc/ssl", "/etc/pki", "/etc/localtime", "/etc/mime.types", "/etc/os-release"),
    *("/usr/share", "/usr/lib", "/usr/lib64", "/usr/bin", "/usr/local/cuda", "/lib", "/System"),
    *("/proc", "/sys", "/dev/fd", sys.prefix, sys.base_prefix),
)
_CACHE_VARIABLES = ("HARNESS_CACHE", "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "XDG_CACHE_HOME")
_CACHE_NAME = re.compile(r"\.cache|\.triton|\.nv|__pycache__|torchinductor_.*|.*\.(egg|dist)-info")
# These connect to download weights or to talk to their own processes, not to get answers.
_NOT_ASKING = (
    *("huggingface_hub.file_download", "huggingface_hub.hf_api", "huggingface_hub._snapshot"),
    *("transformers.utils.hub", "nltk.downloader", "torch.hub", "torch.distributed"),
    *("multiprocessing", "loky"),
)
_SEARCHING_THE_PATH = ("importlib._bootstrap", "importlib.metadata", "importlib_meta", "pkg_res")

# Compiled libraries open these unseen, and nothing tells us of a test whether a file exists.
_COMPILED_SUFFIX = r"safetensors|gguf|onnx|parquet|arrow|feather|faiss|index|h5|model|bin|duckdb"
_OTHER_SUFFIX = r"txt|md|jsonl?|ya?ml|toml|[ct]sv|ini|cfg|jinja|j2|pkl|pt|np[yz]|db"
_QUOTED_FILE = re.compile(rf"""["']([\w./ -]+\.(?:({_COMPILED_SUFFIX})|{_OTHER_SUFFIX}))["']""")
_QUOTED_VARIABLE = re.compile(r"""(?:environ(?:\.get)?[\[(]|getenv\()\s*["'](\w+)["']""")
_SET_BY_LAUNCHERS = re.compile(
    r"(SLURM|SUBMITIT|CUDA|NCCL|OMP|MASTER|LOCAL|TORCHELASTIC)_.*|RANK|WORLD_SIZE|TMPDIR|HOSTNAME"
)
_LARGE_FILE = 1 << 20


@dataclass(frozen=True)
class _Session:
    watch: "Watch"
    ignored: tuple[Path, ...]
    notes_requests: bool
    on_change: Callable[[dict[str, Any]], None]
    folder: str


_sessions: list[_Session] = []
_thread = threading.local()


class Watch:
    """`home` is the folder of the code. `package` is its own, if it lies among the libraries."""

    def __init__(self, home: Path, package: Path | None = None) -> None:
        self.home, self._package = home, package
        self.states: States = {}
        # How it reaches what cannot be watched, if it does.
        self.remote: str | None = None
        self._written: set[Path] = set()

    @contextmanager
    def watching(
        self,
        ignored: Iterable[Path] = (),
        notes_requests: bool = True,
        on_change: Callable[[dict[str, Any]], None] = lambda _: None,
    ) -> Iterator[None]:
        """In every thread. `on_change` gets each addition, as a `record` that `absorb` takes."""
        _install_hook()
        skipped = tuple(Path(os.path.abspath(each)) for each in ignored)
        _sessions.append(_Session(self, skipped, notes_requests, on_change, os.getcwd()))
        try:
            yield
        finally:
            _sessions.pop()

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
                return f"${place}" if name.startswith(VARIABLE) else place
        return None

    def files(self) -> dict[Path, str]:
        return {
            self._path(name): state
            for name, state in self.states.items()
            if state and not name.startswith(VARIABLE) and not name.endswith("/")
        }

    def is_users(self, path: Path) -> bool:
        """Not a library's, a cache's or the system's."""
        if self._package and path.is_relative_to(self._package):
            return True
        if not _LIBRARY_FOLDERS.isdisjoint(path.parts):
            return False
        if any(path.is_relative_to(each) for each in (_STANDARD_LIBRARY, *our_packages().values())):
            return False
        # A project may itself lie in one of these, as it does in a container's /usr/src.
        shared = (
            Path(os.path.commonpath([path, self.home])) if path.drive == self.home.drive else ""
        )
        caches = filter(None, map(os.environ.get, _CACHE_VARIABLES))
        return not any(
            map(_CACHE_NAME.fullmatch, path.parts[len(Path(shared).parts) :])
        ) and not any(
            path.is_relative_to(each) and not self.home.is_relative_to(each)
            for each in (*_SYSTEM_FOLDERS, *caches)
        )

    def add(self, given: str | Path, listing: bool = False) -> None:
        """Note a file or a folder's listing, as it is now, unless it has been noted."""
        path, session = Path(os.path.abspath(given)), self._session
        name = self._name(given) + ("/" if listing else "")
        if name in self.states or not self.is_users(path):
            return
        ignored = self._written.union(session.ignored if session else ())
        if ignored.isdisjoint((path, *path.parents)):
            self._note(name)

    def add_mentioned(self, source: Path) -> None:
        """The variables and files that a source file names, whose use raises no audit event."""
        text = source.read_text("utf-8", errors="replace")
        for name in _QUOTED_VARIABLE.findall(text):
            if not (is_secret_name(name) or _SET_BY_LAUNCHERS.fullmatch(name)):
                self._note(VARIABLE + name)
        for name, is_compiled in _QUOTED_FILE.findall(text):
            for place in (source.parent / name, name):
                if is_compiled or not os.path.exists(place):
                    self.add(place)

    def _note(self, name: str) -> None:
        if name not in self.states:
            self.states[name] = self._state(name)
            self._tell({name: self.states[name]})

    def _add_written(self, given: str) -> None:
        """What the code makes itself is no input of it."""
        if self.is_users(path := Path(os.path.abspath(given))):
            self._written.add(path)
            for name in {self._name(given), self._name(path), IN_CURRENT_FOLDER + _relative(path)}:
                if self.states.get(name, "") is None:
                    del self.states[name]
                    self._tell({}, dropped=[name])

    def _add_request(self, how: str) -> None:
        if not self.remote:
            self.remote = how
            self._tell({})

    def _tell(self, states: States, **more: Any) -> None:
        if session := self._session:
            session.on_change({"states": states, "remote": self.remote, **more})

    @property
    def _session(self) -> _Session | None:
        return next((each for each in reversed(_sessions) if each.watch is self), None)

    def _name(self, given: str | Path) -> str:
        session = self._session
        if os.path.isabs(given) or (session and session.folder != os.getcwd()):
            return BESIDE_CODE + _relative(given, self.home)
        return IN_CURRENT_FOLDER + _relative(given)

    def _path(self, name: str) -> Path:
        base = self.home if name.startswith(BESIDE_CODE) else Path.cwd()
        return Path(os.path.normpath(base / name.partition(":")[2]))

    def _state(self, name: str) -> str | None:
        if name.startswith(VARIABLE):
            value = os.environ.get(name.removeprefix(VARIABLE))
            return None if value is None else fingerprint(value)
        path = self._path(name)
        with _unwatched(), suppress(OSError, ValueError):
            if name.endswith("/"):
                return hash_value(
                    [ascii(n) for n in sorted(os.listdir(path)) if _is_listed(path / n)]
                )
            about = path.stat()
            if stat.S_ISREG(about.st_mode) and about.st_size > _LARGE_FILE:
                return _hash_once(path, about.st_ino, about.st_ctime_ns, about.st_mtime_ns)
            if stat.S_ISREG(about.st_mode):
                return hash_file(path)
        return None


@cache
def our_packages() -> dict[str, Path]:
    """The harness and the systems that ship with it, which have versions instead of a watch."""
    names = {point.module.partition(".")[0] for point in distribution("harness").entry_points}
    return {name: Path(__file__).resolve().parents[1] / name for name in names}


def merged(records: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """One record from those that `on_change` got, oldest first."""
    states: States = {}
    remote = None
    for record in records:
        remote = remote or record["remote"]
        states.update(record["states"])
        for name in record.get("dropped", ()):
            states.pop(name, None)
    return {"states": states, "remote": remote}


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


@contextmanager
def _unwatched() -> Iterator[None]:
    was, _thread.busy = getattr(_thread, "busy", False), True
    try:
        yield
    finally:
        _thread.busy = was


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _on_open(session: _Session, path: str, mode: object, flags: int) -> None:
    watch = session.watch
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        watch._add_written(path)
    elif path.endswith(".pyc"):
        _on_bytecode(watch, path)
    elif not os.path.isdir(path):
        watch.add(path)
        if os.path.basename(path) == "config.json":  # `from_pretrained` reads the rest unseen
            folder = Path(path).parent
            for each in (*folder.glob("*.safetensors"), *folder.glob("tokenizer.*")):
                watch.add(each)


def _on_bytecode(watch: Watch, path: str) -> None:
    source = os.path.abspath(source_from_cache(path))
    if watch.is_users(Path(source)):
        watch.add(source)
        # Python compares whole seconds, and would run the old code after a quick edit.
        if os.stat(source).st_mtime_ns > os.stat(path).st_mtime_ns:
            os.unlink(path)


def _on_listing(session: _Session, path: str) -> None:
    for frame in _callers():
        if _module(frame).startswith(_SEARCHING_THE_PATH):
            return
        if frame.f_code.co_name == "<module>":
            break
    session.watch.add(path, listing=True)


def _on_new_folder(session: _Session, path: str, *_: object) -> None:
    if not os.path.exists(path):
        session.watch._add_written(path)


def _on_database(session: _Session, path: str) -> None:
    path = path.removeprefix("file:").partition("?")[0]
    if os.path.isfile(path):
        session.watch.add(path)
        session.watch.add(f"{path}-wal")


def _on_connection(session: _Session) -> None:
    if not any(_module(frame).startswith(_NOT_ASKING) for frame in _callers()):
        session.watch._add_request("calls a service")


def _on_program(session: _Session) -> None:
    """Libraries run programs too, such as compilers, so only the user's own call counts."""
    for frame in _callers():
        if _module(frame).partition(".")[0] not in sys.stdlib_module_names:
            if session.watch.is_users(Path(os.path.abspath(frame.f_code.co_filename))):
                session.watch._add_request("runs another program")
            return


_FILE_EVENTS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.listdir": _on_listing,
    "os.scandir": _on_listing,
    "os.mkdir": _on_new_folder,
    "sqlite3.connect": _on_database,
}
_REQUEST_EVENTS = {
    "socket.connect": _on_connection,
    "socket.getaddrinfo": _on_connection,
    "subprocess.Popen": _on_program,
    "os.system": _on_program,
}
_EVENTS = frozenset([*_FILE_EVENTS, *_REQUEST_EVENTS])


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in _EVENTS or not _sessions or getattr(_thread, "busy", False):
        return
    # An error here would surface in the user's own call.
    with _unwatched(), suppress(OSError, ValueError, IndexError):
        session = _sessions[-1]
        if event in _REQUEST_EVENTS:
            if session.notes_requests and not session.watch.remote:
                _REQUEST_EVENTS[event](session)
        elif not isinstance(path := arguments[0], int):
            _FILE_EVENTS[event](session, os.fsdecode(path or "."), *arguments[1:])


@cache
def _install_hook() -> None:
    sys.addaudithook(_hook)
