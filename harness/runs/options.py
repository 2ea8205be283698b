"""The options of a run, declared once for Python, the command's flags and a configuration file.

The command reads this module before it can print its help, so heavier ones are imported late.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from os import PathLike, fspath
from os.path import isdir
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, get_args, get_origin

from annotated_types import Gt, Interval

from harness.errors import InputError, explain, unknown_name
from harness.runs.grids import check_grid, grid_of
from harness.specs import check_device, split_spec

_COUNTS = {"auto": (), "local": (), "parallel": ("workers",), "slurm": ("time",)}
# These are how we name, chain, log and requeue the jobs.
_OURS = {"job-name", "dependency", "output", "error", "signal", "array", "nodes", "ntasks", "chdir"}


class Flag(NamedTuple):
    name: str
    metavar: str | None
    help: str


def _flag(name: str, metavar: str | None, text: str, default: Any = None) -> Any:
    return field(default_factory=lambda: default, metadata={"flag": Flag(name, metavar, text)})


@dataclass(frozen=True)
class RunOptions:
    """Build it with `run_options`, which checks each value."""

    suite: str = _flag("--suite", "SUITE", "One of `harness list suites`, or your folder.")
    models: tuple[str, ...] = _flag(
        "--model",
        "[LABEL=]NAME[,KEY=VALUE]...",
        "One of `harness list models`, hf:NAME, openai:NAME, http://URL or file.py:Class. "
        "Repeatable.",
        (),
    )
    preset: Literal["smoke", "quick", "small", "standard", "paper"] | None = _flag(
        "--preset",
        "PRESET",
        "smoke, quick (a CPU's default), small (a night on a CPU), standard (a GPU's) or paper.",
    )
    seeds: tuple[Annotated[int, Interval(ge=0, lt=2**63)], ...] = _flag(
        "--seed", "N", "Repeatable. Default: 1, 2 and 3 for from-scratch networks, else 1.", ()
    )
    settings: Mapping[str, Any] = _flag(
        "--set", "KEY=VALUE", "A setting of every model that has it. Repeatable.", {}
    )
    sweep: Mapping[str, tuple[Any, ...]] = _flag(
        "--sweep",
        "KEY=A,B,...",
        "Try each value on validation, and score only the best. Repeatable, for a grid.",
        {},
    )
    select: str | None = _flag("--select", "METRIC", "The metric that selects a sweep's winner.")
    data: Path | None = _flag("--data", "PATH", "The suite's archive or folder, not a download.")
    split: str | None = _flag("--split", "SPLIT", "train, valid or test. Default: the suite's.")
    metrics: tuple[str, ...] = _flag(
        "--metric", "NAME", "Replaces the default metrics. Repeatable.", ()
    )
    limit: Annotated[int, Gt(0)] | None = _flag(
        "--limit", "N", "Score whole conversations, up to about N examples."
    )
    ids: Path | None = _flag("--ids", "FILE", "Score only the examples listed here.")
    device: str = _flag("--device", "DEVICE", "auto, cpu, cuda or cuda:N.", "auto")
    executor: str = _flag(
        "--executor",
        "NAME[,KEY=VALUE]...",
        "auto (workers for small networks, where there is room), local (one stage at a time), "
        "parallel (workers on every GPU) or slurm (with sbatch's options).",
        "auto",
    )
    out: Path = _flag("--out", "DIR", "The store (default: runs).", Path("runs"))
    floors: bool = _flag("--no-floors", None, "Do not add the floors to the report.", True)
    reuse: bool = _flag(
        "--reuse", None, "Keep a remote system's stored answers, and give their date.", False
    )
    redo: tuple[str, ...] = _flag(
        "--redo", "NAME", "Run this system or metric again. Repeatable.", ()
    )

    @property
    def executor_name(self) -> str:
        return self.executor_choice[0]

    @property
    def executor_choice(self) -> tuple[str, dict[str, str]]:
        """Its name and its options, which for slurm are those of sbatch."""
        name, given = split_spec(self.executor)
        return name.lower(), {key.lower().replace("_", "-"): given[key] for key in given}


FIELDS = {each.name: each for each in fields(RunOptions)}


def run_options(given: Mapping[str, Any], config: Path | None, **defaults: Any) -> RunOptions:
    """An option that is None or empty was not given, and so the file's value holds."""
    from pydantic import TypeAdapter, ValidationError

    options = defaults | (_read_config(config) if config else {})
    for name, value in given.items():
        if name not in FIELDS:
            raise unknown_name("option", name, FIELDS)
        if name == "sweep":
            options[name] = options.get(name, {}) | grid_of(value or {})
        elif name == "settings" and isinstance(options.get(name, {}), dict):
            options[name] = options.get(name, {}) | dict(value or {})
        elif value not in (None, (), []):
            options[name] = value
    if "suite" not in options:
        raise InputError("name a suite with --suite; `harness list suites` shows them")
    if isinstance(options["suite"], PathLike):
        options["suite"] = fspath(options["suite"])
    for name, value in options.items():
        if get_origin(FIELDS[name].type) is tuple and isinstance(value, str | int):
            options[name] = [value]
    try:
        checked = TypeAdapter(RunOptions).validate_python(options)
    except ValidationError as error:
        raise InputError(explain(error)) from error
    if checked.ids and checked.limit:
        raise InputError("--ids and --limit both choose the examples; give one")
    check_grid(checked.sweep, checked.select, checked.settings)
    check_device(checked.device)
    _check_executor(*checked.executor_choice)
    return checked


def typed_as(name: str) -> Any:
    """What the option's flag holds before it is checked, or None if it was not given."""
    kind: Any = FIELDS[name].type
    if kind is bool:
        return bool
    parts = {get_args(one)[0] if get_origin(one) is Annotated else one for one in get_args(kind)}
    item = next((each for each in (int, Path) if each in {kind, *parts}), str)
    return (list[item] if get_origin(kind) in (tuple, Mapping) else item) | None  # type: ignore[valid-type]


def _check_executor(name: str, options: Mapping[str, str]) -> None:
    if name not in _COUNTS:
        raise unknown_name("executor", name, _COUNTS)
    for key, value in options.items():
        if key in _COUNTS[name]:
            if not re.fullmatch(r"[1-9][0-9]{0,5}", value):
                unit = " of minutes" if key == "time" else ""
                raise InputError(f"{key} cannot be {value!r}: give a whole number{unit}")
        elif name != "slurm":
            raise unknown_name(f"option of the {name} executor:", key, _COUNTS[name])
        elif key in _OURS or not (re.fullmatch("[a-z-]+", key) and value.isprintable()):
            raise InputError(f"the slurm executor cannot pass {key}={value!r} on to sbatch")


def _dotted(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """TOML reads `retriever.steps = 5` as a table."""
    from harness.systems.system import ROLES

    for key, value in settings.items():
        if key in (*ROLES, "request") and isinstance(value, dict):
            yield from ((f"{key}.{name}", each) for name, each in value.items())
        else:
            yield key, value


def _read_config(path: Path) -> dict[str, Any]:
    from harness.suites.catalog import SUITES
    from harness.userfiles.text import read_toml

    # A file may use a flag's own name, such as `model`.
    names = {f.metadata["flag"].name[2:]: name for name, f in FIELDS.items() if f.type is not bool}
    table = read_toml(path)
    options = {names.get(key.lower(), key.lower()): value for key, value in table.items()}
    if len(options) < len(table):
        raise InputError(f"{path} gives one option under two spellings; keep one")
    for name in options.keys() - FIELDS.keys():
        raise unknown_name(f"option in {path}:", name, FIELDS)
    for name in ("settings", "sweep"):
        if isinstance(options.get(name), dict):
            pairs = list(_dotted(options[name]))
            options[name] = dict(pairs)
            if len(options[name]) < len(pairs):
                raise InputError(f"{path} gives one setting twice; keep one")
    if "sweep" in options:
        options["sweep"] = grid_of(options["sweep"])
    for name in ("data", "ids", "out"):
        if isinstance(options.get(name), str):
            options[name] = path.parent / Path(options[name]).expanduser()
    suite = options.get("suite")
    if isinstance(suite, str) and suite not in SUITES.names() and isdir(path.parent / suite):
        options["suite"] = (path.parent / suite).absolute()
    return options
