"""A user's own class as a system: `file.py:Class` or `package.module:Class`."""

import ast
import importlib
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import EllipsisType, ModuleType, NoneType
from typing import Any

from pydantic import create_model

from harness.errors import InputError, describe, unknown_name
from harness.files import hash_file, hash_value
from harness.systems.settings import Settings
from harness.systems.system import System

# An argument with any other default, such as a function, keeps it and is not a setting.
_STORABLE = (str, int, float, list, tuple, dict, Path, NoneType, EllipsisType)

_hashes_when_imported: dict[Path, str] = {}


@dataclass(frozen=True, kw_only=True)
class Adapter(System):
    loaded: type

    def model_class(self) -> Any:
        return self.loaded


def load_adapter(spec: str) -> System:
    where, _, name = spec.rpartition(":")
    _forget_if_edited()
    try:
        module = _run_file(Path(where)) if where.endswith(".py") else _import(where)
    except Exception as error:
        raise InputError(f"{where} does not load: {describe(error)}") from error
    if not hasattr(module, name):
        classes = [name for name, value in vars(module).items() if isinstance(value, type)]
        raise unknown_name(f"class in {where}:", name, classes)
    found = getattr(module, name)
    if isinstance(found, System):
        return replace(found, version=f"{found.version}-{_source_hash(module)}")
    if not (isinstance(found, type) and callable(getattr(found, "generate", None))):
        raise InputError(f"{spec} must be a class with a method generate(self, contexts)")
    return Adapter(
        description=(found.__doc__ or "Your own model").strip().partition("\n")[0],
        model=name,
        settings=_settings_of(found),
        version=_source_hash(module),
        loaded=found,
    )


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


def _settings_of(model: type) -> type[Settings]:
    """The constructor's arguments, each typed by its annotation or else by its default."""
    try:
        signature = inspect.signature(model, eval_str=True)
    except NameError:
        signature = inspect.signature(model)
    fields: dict[str, Any] = {}
    for name, argument in signature.parameters.items():
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            continue
        default = ... if argument.default is argument.empty else argument.default
        if not isinstance(default, _STORABLE):
            continue
        kind = argument.annotation
        if kind is argument.empty or isinstance(kind, str):
            kind = type(default) if isinstance(default, int | float | str) else Any
        fields[name] = (kind | None if default is None else kind, default)
    return create_model(f"{model.__name__}Settings", __base__=Settings, **fields)


def _source_hash(module: ModuleType) -> str:
    """Of the module, and of the files of its own project that it imports, however indirectly."""
    start = Path(module.__file__ or "").resolve()
    root = start.parents[module.__name__.count(".") + (start.name == "__init__.py")]
    seen, waiting = set(), [start]
    while waiting:
        if (path := waiting.pop()) not in seen:
            seen.add(path)
            waiting += _imported_files(path, root)
    hashes = {path: hash_file(path) for path in seen}
    _hashes_when_imported.update(hashes)
    return hash_value(sorted(hashes.values()))[:16]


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
