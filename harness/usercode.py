"""Loading an object from a user's code, `file.py:NAME` or `package.module:NAME`, and hashing it."""

import ast
import importlib
import sys
from collections.abc import Iterator
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path, PurePath
from types import ModuleType
from typing import Any

from harness.errors import InputError, describe, unknown_name
from harness.files import hash_file, hash_value

_hashes_when_imported: dict[Path, str] = {}


def load_object(spec: str, what: str) -> tuple[Any, ModuleType]:
    """The object and its module. Hash that only once the object has proved to be what is wanted:
    a module that is hashed is watched, and a mistyped name must not put a library under watch.
    """
    where, _, name = spec.rpartition(":")
    _forget_if_edited()
    try:
        module = _run_file(Path(where)) if where.endswith(".py") else _import(where)
    except (Exception, SystemExit) as error:
        raise InputError(f"{where} does not load: {describe(error)}") from error
    if not hasattr(module, name):
        known = [name for name, value in vars(module).items() if callable(value)]
        raise unknown_name(f"{what} in {where}:", name, known)
    return getattr(module, name), module


def without_folders(spec: str) -> str:
    """Names are stored and published, and the folders above a file are nobody's business."""
    where, colon, name = spec.rpartition(":")
    return f"{PurePath(where).name}{colon}{name}" if where.endswith(".py") else spec


def source_hash(module: ModuleType) -> str:
    """Of the module, and of the files of its own project that it imports, however indirectly."""
    start = Path(module.__file__ or "").resolve()
    root = start.parents[module.__name__.count(".") + (start.name == "__init__.py")]
    # Beside an installed package lie all the other libraries, which are no part of its project.
    installed = root.name in ("site-packages", "dist-packages") or (root / "os.py").is_file()
    project = root / start.relative_to(root).parts[0] if installed else root
    seen, waiting = set(), [start]
    while waiting:
        if (path := waiting.pop()) not in seen and path.is_relative_to(project):
            seen.add(path)
            waiting += _imported_files(path, root)
    hashes = {path: hash_file(path) for path in seen}
    _hashes_when_imported.update(hashes)
    return hash_value(sorted(hashes.values()))[:16]


def _forget_if_edited() -> None:
    """In a notebook, Python would go on running old code, whose outputs we would file as new."""
    known = _hashes_when_imported
    if any(not path.is_file() or hash_file(path) != known[path] for path in known):
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if file and name != "__main__" and Path(file).resolve() in known:
                del sys.modules[name]
        known.clear()


def _import(name: str) -> ModuleType:
    # As under `python -m`, which a console script does not do for us.
    if "" not in sys.path:
        sys.path.append("")
    return importlib.import_module(name)


def _run_file(path: Path) -> ModuleType:
    source, path = path.read_bytes(), path.resolve()
    spec = spec_from_file_location(f"harness_adapter_{hash_value(str(path))[:8]}", path)
    assert spec
    module = sys.modules[spec.name] = module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    # From the source, because cached bytecode can miss an edit made within a second.
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _imported_files(path: Path, root: Path) -> Iterator[Path]:
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            base, names = root, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = path.parents[node.level - 1] if node.level else root
            names = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names]
        else:
            continue
        for name in names:
            place = base
            # The harness versions its own code, and in a checkout it may lie beside the adapter.
            for part in name.split(".") if not name.startswith("harness.") else ():
                place /= part
                yield from filter(Path.is_file, (place.with_suffix(".py"), place / "__init__.py"))
