"""A user's own metric: `file.py:NAME`, `package.module:NAME` or an entry point."""

import numbers
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import ModuleType

from harness.errors import HarnessError, InputError
from harness.metrics.metric import Metric, Outputs, Row, Statistic, ratio
from harness.records import Example
from harness.text import normalize
from harness.usercode import load_object, source_hash, without_folders

Function = Callable[[str, Example], float]

FUNCTION_SIGNATURE = "function:"

_loaded: dict[str, Metric] = {}


@dataclass(frozen=True)
class _FunctionValues(Statistic):
    name = "function"
    columns = ("value", "examples")
    needs_references = False
    function: Function | None
    origin: str

    @property
    def definition(self) -> str:
        return f"{FUNCTION_SIGNATURE}{self.origin}"

    def rows(self, outputs: Outputs) -> Iterable[Row]:
        assert self.function
        for text, example in zip(outputs.predictions, outputs.examples, strict=True):
            if not isinstance(value := self.function(normalize(text), example), numbers.Real):
                raise HarnessError(f"it gave {type(value).__name__} for {example.id}, not a number")
            yield float(value), 1


def load_metric(spec: str) -> str:
    """Run the user's code, and return the name under which `own_metric` then finds it."""
    found, module = load_object(spec, "metric")
    if not (metric := found if isinstance(found, Metric) else _of_function(found, module)):
        raise InputError(f"{spec} must be a function of (prediction, example), or a harness.Metric")
    _loaded[name := without_folders(spec)] = metric
    return name


def is_loaded(name: str) -> bool:
    return name in _loaded


def own_metric(name: str) -> Metric:
    """A name in a store never runs code: a function's stored values are averaged without it."""
    return _loaded.get(name) or Metric("Your own metric", (_FunctionValues(None, ""),), ratio)


def adapt_function(found: object) -> Metric | None:
    """For an entry point that names a function."""
    module = sys.modules.get(getattr(found, "__module__", ""))
    return _of_function(found, module) if module else None


def _of_function(found: object, module: ModuleType) -> Metric | None:
    if not callable(found) or isinstance(found, type) or not getattr(module, "__file__", None):
        return None
    summary = (found.__doc__ or "Your own metric").strip().partition("\n")[0]
    origin = f"{getattr(found, '__name__', '')}|source:{source_hash(module)}"
    return Metric(summary, (_FunctionValues(found, origin),), ratio)
