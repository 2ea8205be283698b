"""Loading an object from a user's code, `file.py:NAME` or `package.module:NAME`, and running it."""

import ast
import importlib
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec, resolve_name, spec_from_file_location
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from harness.errors import InputError, describe, unknown_name
from harness.files import hash_file, hash_value
from harness.watching.events import watching
from harness.watching.places import is_installed, our_packages
from harness.watching.watch import Session, Watch, unwatched


class UserCode:
    """One file or module, with all that it has imported and opened in this process.

    Each has its own modules, so that `old/bot.py` and `new/bot.py` do not share one `helper`.
    """

    def __init__(self, watch: Watch, folder: str) -> None:
        self.watch = watch
        self._path = [folder]
        self._modules: dict[str, ModuleType] = {}
        self._scanned: set[Path] = set()

    @contextmanager
    def running(self, session: Session | None = None) -> Iterator[None]:
        self._bring_forward()
        path_before, modules_before = list(sys.path), set(sys.modules)
        # Last, so that a user's `random.py` never hides a library; but before the current folder.
        usual = [each for each in sys.path if each not in _left_on_path]
        here = [each for each in usual if each in ("", os.getcwd())]
        rest = [each for each in usual if each not in here]
        given = sys.path[:] = [*self._path[1:], *rest, self._path[0], *here]
        try:
            with watching(self.watch, session or Session()):
                try:
                    yield
                finally:
                    added = Counter(sys.path) - Counter(given)
                    self._path += [each for each in added if each not in self._path[1:]]
                    self._take_stock(set(sys.modules) - modules_before)
        finally:
            # Kept on the path for what is called later, such as a suite's `load`.
            left = [each for each in dict.fromkeys(self._path) if each not in path_before]
            sys.path[:] = [*path_before, *left]
            _left_on_path.update(left)

    def _bring_forward(self) -> None:
        for name, module in _in_front.items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        _in_front.clear()
        _in_front.update(self._modules)
        sys.modules.update(self._modules)

    def _take_stock(self, imported: set[str]) -> None:
        files = _users_modules(self.watch)
        roots = {Path(os.path.abspath(each)) for each in self._path}
        for name in imported & files.keys():
            top = name.partition(".")[0]
            if any(files[name].is_relative_to(r / top) or files[name].parent == r for r in roots):
                self._modules[name] = _in_front[name] = sys.modules[name]
        self._add_imported_earlier(files)
        for name in self._modules.keys() & files.keys():
            self.add_source(files[name])

    def add_source(self, path: Path) -> None:
        if path not in self._scanned and path.suffix == ".py" and path.is_file():
            self._scanned.add(path)
            self.watch.add(path)
            self.watch.add_mentioned(path)

    def libraries(self) -> set[str]:
        """The installed modules that its source imports by name, of those that are loaded."""
        with unwatched():
            names = {name for path in self._scanned for name in _imported_names(path, None)}
        files = {name: _file_of(sys.modules.get(name)) for name in names if "." not in name}
        return {name for name, file in files.items() if file and is_installed(file)}

    def _add_imported_earlier(self, files: dict[str, Path]) -> None:
        """Importing a module that is already loaded opens nothing, so the source has to tell."""
        watched = self.watch.files()
        unseen = {name: path for name, path in files.items() if path not in watched}
        waiting = [name for name in files if name not in unseen]
        while unseen and waiting:
            module = waiting.pop()
            for name in _imported_names(files[module], sys.modules[module].__package__):
                if path := unseen.pop(name, None):
                    waiting.append(name)
                    self.watch.add(path)
                    for data in _read_along_with(path):
                        self.watch.add(data)

    def _forget(self) -> None:
        watched = self.watch.files()
        for name, path in _users_modules(self.watch).items():
            if path in watched:
                del sys.modules[name]
                package, _, last = name.rpartition(".")
                if package in sys.modules:
                    vars(sys.modules[package]).pop(last, None)
        importlib.invalidate_caches()


_known: dict[tuple[str, str], UserCode] = {}
_in_front: dict[str, ModuleType] = {}
_left_on_path: set[str] = set()


def code_of(where: str) -> UserCode:
    """Of a file or a module's name. After an edit it starts afresh: in a notebook, Python would
    go on running the old code, whose outputs we would file as new.
    """
    is_file = where.endswith(".py")
    key = str(Path(where).resolve()) if is_file else where, os.getcwd()
    if (code := _known.get(key)) and not code.watch.changed(code.watch.states):
        return code
    if code:
        code._forget()
    if is_file:
        home = Path(key[0]).parent
        watch = Watch(home, home if is_installed(home) else None)
        _known[key] = UserCode(watch, str(home))
    else:
        # With the current folder, as under `python -m`, which a console script does not do for us.
        _known[key] = UserCode(_watch_of_module(where), os.getcwd())
    return _known[key]


def load_object(spec: str, what: str) -> tuple[Any, ModuleType, UserCode]:
    where, _, name = spec.rpartition(":")
    try:
        code = code_of(where)
        with code.running():
            if where.endswith(".py"):
                module = _run_file(Path(where))
            else:
                module = importlib.import_module(where)
            code.add_source(_file_of(module) or Path())
    except (Exception, SystemExit) as error:
        raise InputError(f"{where} does not load: {describe(error)}") from error
    if not hasattr(module, name):
        known = [name for name, value in vars(module).items() if callable(value)]
        raise unknown_name(f"{what} in {where}:", name, known)
    return getattr(module, name), module, code


def is_built_in(module: str) -> bool:
    return module.partition(".")[0] in our_packages()


def without_folders(spec: str) -> str:
    """Names are stored and published, and the folders above a file are nobody's business."""
    where, colon, name = spec.rpartition(":")
    return f"{PurePath(where).name}{colon}{name}" if where.endswith(".py") else spec


def source_hash(module: ModuleType) -> str:
    return hash_value(sorted(source_files(module).values()))[:16]


def source_files(module: ModuleType) -> dict[Path, str]:
    """The hashes of the module and of the files beside it that it imports, however indirectly.

    They are known before anything runs, and so go in a stage's key. A `Watch` sees the rest.
    """
    start = Path(module.__file__ or "").resolve()
    root = start.parents[module.__name__.count(".") + (start.name == "__init__.py")]
    # Beside an installed package lie all the other libraries, which are no part of its project.
    installed = root.name in ("site-packages", "dist-packages") or (root / "os.py").is_file()
    project = root / start.relative_to(root).parts[0] if installed else root
    seen, waiting = set(), [start]
    while waiting:
        if (path := waiting.pop()) not in seen and path.is_relative_to(project):
            seen.add(path)
            package = ".".join(["root", *path.relative_to(root).parts[:-1]])
            for name in _imported_names(path, package):
                place = root.joinpath(*name.removeprefix("root.").split("."))
                # The harness versions its own code, and in a checkout it may lie beside the file.
                if name.partition(".")[0] != "harness":
                    waiting += filter(
                        Path.is_file, (place.with_suffix(".py"), place / "__init__.py")
                    )
    return {path: hash_file(path) for path in seen}


def _watch_of_module(name: str) -> Watch:
    top = name.partition(".")[0]
    spec = None
    with suppress(ImportError, ValueError):
        spec = find_spec(top)
    if not (spec and spec.has_location and spec.origin) or top in sys.stdlib_module_names:
        return Watch(Path.cwd())
    file = Path(os.path.abspath(spec.origin))
    package = file.parent if spec.submodule_search_locations else file
    return Watch(package.parent, None if is_built_in(top) else package)


def run_again(module: ModuleType) -> ModuleType:
    """A copy of the module, without anything that the first has kept."""
    assert module.__spec__
    return _run(module.__spec__)


def _run_file(path: Path) -> ModuleType:
    path = path.resolve()
    spec = spec_from_file_location(f"harness_adapter_{hash_value(str(path))[:8]}", path)
    assert spec
    return _run(spec)


def _run(spec: ModuleSpec) -> ModuleType:
    assert spec.origin
    # From the source, because cached bytecode can miss an edit made within a second.
    source = Path(spec.origin).read_bytes()
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(source, spec.origin, "exec", dont_inherit=True), vars(module))
    return module


def _file_of(module: object) -> Path | None:
    """For a package without an `__init__.py`, where that would be."""
    about = vars(module) if isinstance(module, ModuleType) else {}
    if isinstance(file := about.get("__file__"), str):
        return Path(os.path.abspath(file))
    with suppress(KeyError, IndexError, TypeError, AttributeError):
        return Path(os.path.abspath(about["__path__"][0]), "__init__.py")
    return None


def _users_modules(watch: Watch) -> dict[str, Path]:
    """The file of each loaded module that is not a library's."""
    modules = dict(sys.modules)
    tops = {
        name
        for name, module in modules.items()
        if "." not in name
        and name not in sys.stdlib_module_names
        and not name.startswith("__")
        and (file := _file_of(module))
        and watch.is_users(file)
    }
    files = {n: _file_of(module) for n, module in modules.items() if n.partition(".")[0] in tops}
    return {name: file for name, file in files.items() if file and watch.is_users(file)}


def _read_along_with(module_file: Path) -> list[Path]:
    """The data that other code's watch saw, any of which this module may have read and kept."""
    seen = (code.watch.files() for code in _known.values())
    return [one for files in seen if module_file in files for one in files if one.suffix != ".py"]


def _imported_names(path: Path, package: str | None) -> Iterator[str]:
    """Each name that the file's import statements may load, with the packages above it."""
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return
    for node in nodes:
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                base = resolve_name("." * node.level + (node.module or ""), package)
                names = [f"{base}.{alias.name}" for alias in node.names]
        for name in names:
            parts = name.split(".")
            yield from (".".join(parts[:end]) for end in range(1, len(parts) + 1))
