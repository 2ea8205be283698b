"""A user's own metric: `file.py:NAME`, `package.module:NAME` or an entry point."""

import numbers
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from harness.errors import HarnessError, InputError
from harness.files import hash_value
from harness.metrics.metric import FIXED, Measurement, Metric, Statistic, ratio
from harness.metrics.outputs import Outputs
from harness.records import Example
from harness.specs import shortest_name, split_spec
from harness.text import normalize
from harness.usercode import UserCode, is_built_in, load_object, source_files

Function = Callable[[str, Example], float | None]

FUNCTION_SIGNATURE = "function:"


@dataclass(frozen=True, eq=False)
class OwnCode:
    """Where a user's metric came from. `name` is the one that it has in its module: closures of
    one factory, and lambdas, have no other that tells them apart. Any settings follow it.
    """

    name: str
    code: UserCode
    sources: dict[Path, str]
    file: Path | None = None

    @classmethod
    def of(cls, name: str, module: ModuleType, code: UserCode, is_file: bool) -> "OwnCode":
        sources = source_files(module) if getattr(module, "__file__", None) else {}
        return cls(name, code, sources, Path(module.__file__ or "") if is_file else None)

    def identity(self) -> list[str]:
        return [self.name, hash_value(sorted(self.sources.values()))[:16]]

    def signed(self, signature: str) -> str:
        """With a hash of its code and of the files that it has read."""
        files = self.sources | self.code.watch.files()
        if signature == FUNCTION_SIGNATURE:
            signature += self.name
        elif settings := self.name.partition(",")[2]:
            signature = "|".join(filter(None, [signature, settings]))
        return f"{signature}|source:{hash_value(sorted(files.values()))[:16]}".removeprefix("|")


_loaded: dict[str, tuple[Metric, OwnCode]] = {}


@dataclass(frozen=True)
class _FunctionValues(Statistic):
    name = "function"
    needs_references = False
    definition = FUNCTION_SIGNATURE
    function: Function | None = field(metadata=FIXED)

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        assert self.function
        for text, example in zip(outputs.predictions, outputs.examples, strict=True):
            value = self.function(normalize(text), example)
            if not isinstance(value, numbers.Real | None):
                raise HarnessError(f"it gave {type(value).__name__} for {example.id}, not a number")
            yield None if value is None else (float(value), 1)


def load_metrics(specs: Sequence[str]) -> dict[str, str]:
    """Run the user's code. Returns, by spec, the name under which `own_metric` then finds it."""
    found = {spec: _load(spec) for spec in specs}
    names = {}
    for spec, (metric, code) in found.items():
        name = spec
        if code.file:
            rivals = {c.file for _, c in found.values() if c.file and c.name == code.name}
            name = f"{shortest_name(code.file, rivals)}:{code.name}"
        names[spec], _loaded[name] = name, (metric, code)
    return names


def _load(spec: str) -> tuple[Metric, OwnCode]:
    head, comma, typed = spec.partition(",")
    found, module, code = load_object(head, "metric")
    if not (metric := found if isinstance(found, Metric) else adapt(found)):
        raise InputError(
            f"{head} must be a function of (prediction, example), a harness.Statistic or a Metric"
        )
    where, _, name = head.rpartition(":")
    own = OwnCode.of(name + comma + typed, module, code, is_file=where.endswith(".py"))
    return metric.with_settings(*split_spec(spec)), own


def is_loaded(name: str) -> bool:
    return name in _loaded


def is_users(statistic: Statistic) -> bool:
    return isinstance(statistic, _FunctionValues) or not is_built_in(type(statistic).__module__)


def own_metric(name: str) -> Metric:
    """A name in a store never runs code: a function's stored values are averaged without it."""
    if name in _loaded:
        return _loaded[name][0]
    return Metric("Your own metric", (_FunctionValues(None),), ratio)


def own_code(name: str) -> OwnCode | None:
    return _loaded[name][1] if name in _loaded else None


def file_of(name: str) -> Path | None:
    return code.file if (code := own_code(name)) else None


def name_in_file(name: str) -> str:
    return _loaded[name][1].name


def name_apart(name: str, taken: Collection[str]) -> str:
    """A loaded metric's name, with as many of its folders as it takes to differ from these."""
    code = _loaded[name][1]
    parts = code.file.parts if code.file else ()
    longer = (f"{'/'.join(parts[-n:])}:{code.name}" for n in range(2, len(parts) + 1))
    return next((each for each in longer if each not in taken), name)


def also_named(name: str, other: str) -> str:
    _loaded[other] = _loaded[name]
    return other


def adapt(found: Any) -> Metric | None:
    """The mean of a function, or a statistic's first column over its second."""
    is_statistic = isinstance(found, type) and issubclass(found, Statistic)
    if not is_statistic and (isinstance(found, type) or not callable(found)):
        return None
    summary = (found.__doc__ or "Your own metric").strip().partition("\n")[0]
    return Metric(summary, (found() if is_statistic else _FunctionValues(found),), ratio)
