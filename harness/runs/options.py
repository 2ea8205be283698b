"""The options of a run, checked in one place whether they come from Python, flags or a file."""

import re
from collections.abc import Iterator, Mapping
from os import PathLike, fspath
from os.path import isdir
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
)

from harness.errors import InputError, unknown_name
from harness.runs.parallel.choice import ExecutorChoice
from harness.suites.catalog import SUITES
from harness.systems.settings import explain
from harness.systems.system import ROLES
from harness.userfiles.text import read_toml

# A configuration file may use the flags' own names.
_FLAG_NAMES = {"model": "models", "seed": "seeds", "metric": "metrics", "set": "settings"}

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


def check_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:(0|[1-9][0-9]?))?", name):
        raise InputError(f"device cannot be {name!r}: use auto, cpu, cuda or cuda:N")
    return name


class RunOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    suite: Annotated[str, BeforeValidator(lambda v: fspath(v) if isinstance(v, PathLike) else v)]
    models: Annotated[tuple[str, ...], OneOrMore] = ()
    preset: Literal["smoke", "quick", "standard", "paper"] | None = None
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**63)], ...], OneOrMore] = ()
    settings: dict[str, Any] = {}
    data: Path | None = None
    split: str | None = None
    metrics: Annotated[tuple[str, ...], OneOrMore] = ()
    limit: PositiveInt | None = None
    device: Annotated[str, AfterValidator(check_device)] = "auto"
    executor: Annotated[str, AfterValidator(lambda v: ExecutorChoice.parse(v) and v)] = "auto"
    out: Path = Path("runs")
    floors: bool = True
    reuse: bool = False
    redo: Annotated[tuple[str, ...], OneOrMore] = ()

    @property
    def executor_choice(self) -> ExecutorChoice:
        return ExecutorChoice.parse(self.executor)

    @classmethod
    def of(cls, given: Mapping[str, Any], config: Path | None, **defaults: Any) -> Self:
        """An option that is None or empty was not given, and so the file's value holds."""
        options = defaults | (_read_config(config) if config else {})
        for name, value in given.items():
            if name == "settings" and isinstance(options.get(name, {}), dict):
                options[name] = options.get(name, {}) | dict(value or {})
            elif value not in (None, (), []):
                options[name] = value
        if "suite" not in options:
            raise InputError("name a suite with --suite; `harness list suites` shows them")
        try:
            return cls(**options)
        except ValidationError as error:
            raise InputError(explain(error)) from error


def _dotted(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads `retriever.steps = 5` as a table."""
    for key, value in settings.items():
        if key in (*ROLES, "request") and isinstance(value, dict):
            yield from ((f"{key}.{name}", each) for name, each in value.items())
        else:
            yield key, value


def _read_config(path: Path) -> dict[str, Any]:
    table = read_toml(path)
    options = {_FLAG_NAMES.get(key.lower(), key.lower()): value for key, value in table.items()}
    if len(options) < len(table):
        raise InputError(f"{path} gives one option under two spellings; keep one")
    for name in options.keys() - RunOptions.model_fields.keys():
        raise unknown_name(f"option in {path}:", name, RunOptions.model_fields)
    if isinstance(options.get("settings"), dict):
        pairs = list(_dotted(options["settings"]))
        options["settings"] = dict(pairs)
        if len(options["settings"]) < len(pairs):
            raise InputError(f"{path} gives one setting twice; keep one")
    for name in ("data", "out"):
        if isinstance(options.get(name), str):
            options[name] = path.parent / Path(options[name]).expanduser()
    suite = options.get("suite")
    if isinstance(suite, str) and suite not in SUITES.names() and isdir(path.parent / suite):
        options["suite"] = (path.parent / suite).absolute()
    return options
