"""A user's own metric: `file.py:NAME`, `package.module:NAME` or an entry point."""

import numbers
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from harness.errors import HarnessError, InputError
from harness.files import hash_value
from harness.metrics.metric import Metric, Outputs, Row, Statistic, ratio
from harness.records import Example
from harness.specs import shortest_name
from harness.text import normalize
from harness.usercode import UserCode, is_built_in, load_object, source_files

Function = Callable[[str, Example], float]

FUNCTION_SIGNATURE = "function:"


@dataclass(frozen=True, eq=False)
class OwnCode:
    """Where a user's metric came from. `name` is the one that it has in its module: closures of
    one factory, and lambdas, have no other that tells them apart.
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
        return f"{signature}|source:{hash_value(sorted(files.values()))[:16]}"


_loaded: dict[str, tuple[Metric, OwnCode]] = {}


@dataclass(frozen=True)
class _FunctionValues(Statistic):
    name = "function"
    columns = ("value", "examples")
    needs_references = False
    definition = FUNCTION_SIGNATURE
    function: Function | None

    def rows(self, outputs: Outputs) -> Iterable[Row]:
        assert self.function
        for text, example in zip(outputs.predictions, outputs.examples, strict=True):
            if not isinstance(value := self.function(normalize(text), example), numbers.Real):
                raise HarnessError(f"it gave {type(value).__name__} for {example.id}, not a number")
            yield float(value), 1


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
    found, module, code = load_object(spec, "metric")
    if not (metric := found if isinstance(found, Metric) else adapt_function(found)):
        raise InputError(f"{spec} must be a function of (prediction, example), or a harness.Metric")
    where, _, name = spec.rpartition(":")
    return metric, OwnCode.of(name, module, code, is_file=where.endswith(".py"))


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


def name_apart(name: str, taken: Collection[str]) -> str:
    """A loaded metric's name, with as many of its folders as it takes to differ from these."""
    code = _loaded[name][1]
    parts = code.file.parts if code.file else ()
    longer = (f"{'/'.join(parts[-n:])}:{code.name}" for n in range(2, len(parts) + 1))
    return next((each for each in longer if each not in taken), name)


def also_named(name: str, other: str) -> str:
    _loaded[other] = _loaded[name]
    return other


def adapt_function(found: object) -> Metric | None:
    if not callable(found) or isinstance(found, type):
        return None
    summary = (found.__doc__ or "Your own metric").strip().partition("\n")[0]
    return Metric(summary, (_FunctionValues(found),), ratio)
