"""A user's own class as a system: `file.py:Class`, `package.module:Class` or an entry point."""

import inspect
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import EllipsisType, ModuleType, NoneType
from typing import Any

from pydantic import create_model

from harness.errors import InputError
from harness.model import Model
from harness.settings import FITTED_LENGTH, NetworkSettings, RetrievingSettings, Settings
from harness.systems.system import NetworkSystem, System, Variant
from harness.usercode import UserCode, load_object, run_again, source_hash

# An argument with any other default, such as a function, keeps it and is not a setting.
_STORABLE = (str, int, float, list, tuple, dict, Path, NoneType, EllipsisType)
_NETWORK_PRESETS: dict[str, dict[str, Any]] = {
    "smoke": {"steps": 8, "batch_size": 16, "validation_examples": 64, "output_tokens": 12},
    "quick": FITTED_LENGTH
    | {"steps": 1000, "epochs": 10, "validate_every": 200, "validation_examples": 1000},
    "standard": FITTED_LENGTH | {"patience": 3},
    "paper": {"patience": 3},
}


@dataclass(frozen=True, kw_only=True)
class Adapter(System):
    """`module` has the class, under the name `model`. It has been built for the `seeds`."""

    loaded: type
    module: ModuleType = field(compare=False)
    seeds: set[int | None] = field(default_factory=set, compare=False)

    may_rank = True

    def model_class(self) -> Any:
        return self.loaded

    def assemble(self, variant: Variant) -> Model:
        """Each further seed gets a new copy of the class, which has seen none of the turns."""
        self.seeds.add(variant.seed)
        if len(self.seeds) > 1 and hasattr(self.module, self.model) and self.module.__spec__:
            fresh = replace(self, loaded=getattr(run_again(self.module), self.model))
            return fresh.build(variant.settings, variant.device)
        # One file may have been run for several systems, and pickle finds a class by its module.
        sys.modules[self.module.__name__] = self.module
        return super().assemble(variant)

    def samples(self, settings: Settings) -> bool:
        return getattr(self.loaded, "samples", False) is True


@dataclass(frozen=True, kw_only=True)
class NetworkAdapter(NetworkSystem, Adapter):
    """A `Network` may bring its own `Settings` class and `presets`."""


def load_adapter(spec: str) -> System:
    found, module, code = load_object(spec, "class")
    if isinstance(found, System):
        return replace(found, version=f"{found.version}-{source_hash(module)}", code=code)
    if system := _adapter(found, spec.rpartition(":")[2], module, code):
        return system
    raise InputError(f"{spec} must be a class with a method generate(self, contexts)")


def adapt_class(found: object) -> System | None:
    """For an entry point that names a class."""
    if not isinstance(found, type):
        return None
    return _adapter(found, found.__name__, sys.modules[found.__module__], None)


def _adapter(found: Any, name: str, module: ModuleType, code: UserCode | None) -> System | None:
    is_network = callable(getattr(found, "start_decoding", None))
    answers = callable(getattr(found, "generate", None))
    if not (isinstance(found, type) and (is_network or answers)):
        return None
    summary = (found.__doc__ or "Your own model").strip().partition("\n")[0]
    about: dict[str, Any] = {"description": summary, "model": name, "version": source_hash(module)}
    about |= {"module": module, "code": code, "remote": getattr(found, "remote", False) is True}
    if is_network:
        settings = getattr(found, "Settings", NetworkSettings)
        presets = getattr(found, "presets", _NETWORK_PRESETS)
        return NetworkAdapter(**about, settings=settings, presets=presets, loaded=found)
    return Adapter(**about, settings=_settings_of(found), loaded=found)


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
    base = RetrievingSettings if getattr(model, "uses_retriever", False) else Settings
    return create_model(f"{model.__name__}Settings", __base__=base, **fields)
