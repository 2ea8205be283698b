"""Filling a watch from Python's audit events (PEP 578), which every thread raises."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from types import FrameType
from typing import Any

from harness.watching.watch import Session, Watch, is_unwatched, unwatched

# These connect to download weights or to talk to their own processes, not to get answers.
_NOT_ASKING = (
    *("huggingface_hub.file_download", "huggingface_hub.hf_api", "huggingface_hub._snapshot"),
    *("transformers.utils.hub", "transformers.safetensors_conversion", "nltk.downloader"),
    *("tiktoken", "torch.hub", "torch.distributed", "multiprocessing", "loky"),
)
_SPAWNING = ("multiprocessing.popen_spawn", "multiprocessing.popen_forkserver")
_SEARCHING_THE_PATH = ("importlib._bootstrap", "importlib.metadata", "importlib_meta", "pkg_res")

_watches: list[Watch] = []


@contextmanager
def watching(watch: Watch, session: Session) -> Iterator[None]:
    _install_hook()
    before, watch.session = watch.session, session
    _watches.append(watch)
    try:
        yield
        watch.add_read_back()
    finally:
        _watches.pop()
        watch.session = before


def _on_open(watch: Watch, path: str, mode: object, flags: int) -> None:
    if flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
        watch.add_written(path)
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


def _on_listing(watch: Watch, path: str) -> None:
    for frame in _callers():
        if _module(frame).startswith(_SEARCHING_THE_PATH):
            return
        if frame.f_code.co_name == "<module>":
            break
    watch.add(path, listing=True)


def _on_new_folder(watch: Watch, path: str, *_: object) -> None:
    if not os.path.exists(path):
        watch.add_written(path)


def _on_database(watch: Watch, path: str) -> None:
    path = path.removeprefix("file:").partition("?")[0]
    if os.path.isfile(path):
        watch.add(path)
        watch.add(f"{path}-wal")


def _on_connection(watch: Watch) -> None:
    if not any(_module(frame).startswith(_NOT_ASKING) for frame in _callers()):
        watch.add_request("calls a service")


def _on_program(watch: Watch) -> None:
    """Libraries run programs too, such as compilers, so only the user's own call counts."""
    for frame in _callers():
        if _module(frame).partition(".")[0] not in sys.stdlib_module_names:
            if watch.is_users(Path(os.path.abspath(frame.f_code.co_filename))):
                watch.add_request("runs another program")
            return


def _on_descriptor(watch: Watch) -> None:
    """A forked process goes on being watched. One that is spawned is not, and raises only this."""
    if watch.session.notes_requests and _module(next(_callers())).startswith(_SPAWNING):
        _on_program(watch)


def _callers() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_code.co_filename != __file__:
            yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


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
    if event not in _EVENTS or not _watches or is_unwatched():
        return
    # An error here would surface in the user's own call.
    with unwatched(), suppress(OSError, ValueError, IndexError):
        watch = _watches[-1]
        if event in _REQUEST_EVENTS:
            if watch.session.notes_requests and not watch.remote:
                _REQUEST_EVENTS[event](watch)
        elif isinstance(path := arguments[0], int):
            _on_descriptor(watch)
        else:
            _FILE_EVENTS[event](watch, os.fsdecode(path or "."), *arguments[1:])


@cache
def _install_hook() -> None:
    sys.addaudithook(_hook)
