"""Results: small records that say which stages make up one system's scores on one split."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from harness.credentials import hidden_label, hidden_settings
from harness.errors import InputError
from harness.files import hash_value, read_json, write_json
from harness.specs import shortest_name, unique
from harness.store.store import Store
from harness.store.sweeps import Sweep

Rows = dict[str, list["Result"]]

# The fields that release 0.2.0 did not store, with their defaults.
_LATER_FIELDS: dict[str, Any] = {
    "metric_files": {},
    "origin": None,
    "headline": None,
    "headline_slice": "leak",
    "by_ids": False,
    "sweep": None,
}
# The roles of the stages that hold what a system said, and what that rests on.
OUTPUTS = ("predictions", "evidence")


@dataclass(frozen=True)
class Evaluation:
    """What was scored. Results are compared only within one of these.

    `variant` marks unofficial data. `limit` is set where the examples are only part of the split.
    """

    suite: str | None
    split: str | None
    fingerprint: str
    variant: str | None = None
    limit: int | None = field(default=None, compare=False)
    resampled: str = field(default="conversations", compare=False)
    notes: list[str] = field(default_factory=list, compare=False)
    slices: list[str] = field(default_factory=list, compare=False)
    headline: str | None = field(default=None, compare=False)
    headline_slice: str = field(default="leak", compare=False)
    by_ids: bool = field(default=False, compare=False)  # whether `run --ids` chose that part


@dataclass(frozen=True)
class SystemInfo:
    """Who was scored. `overrides` are the user's settings; `settings` all, once resolved.

    `recipe` is a hash of the code, settings and training data, and is equal across seeds.
    `origin` is the file that it came from, by its path from the store's parent folder. Where a
    `sweep` selected some of its settings, the `overrides` have those too.
    """

    label: str
    system: str
    description: str
    recipe: str
    source: str | None = None
    floor: bool = False
    preset: str | None = None
    seed: int | None = None
    overrides: dict[str, Any] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    origin: str | None = None
    sweep: Sweep | None = None

    def __post_init__(self) -> None:
        # Here, so that it also covers what earlier releases stored.
        vars(self).update(
            label=hidden_label(self.label),
            overrides=hidden_settings(self.overrides),
            settings=hidden_settings(self.settings),
        )

    @property
    def has_retriever(self) -> bool:
        return bool(self.settings.get("retriever")) and "oracle" in self.settings

    @property
    def oracle(self) -> str | None:
        """What it was given of the gold evidence, if anything."""
        return self.settings.get("oracle") if self.has_retriever else None

    @property
    def passages_read(self) -> int | None:
        """How many of the top passages its last component takes, where that is known."""
        if not self.has_retriever:
            return 1 if self.floor else None
        # A component with neither a `reader` nor a `passages` setting copies the top passage.
        return self.settings.get("passages", None if "reader" in self.settings else 1)

    @property
    def row(self) -> str:
        """Systems share a row of a table if the user asked for them in the same way.

        So a sweep's new winner, from more values or seeds, takes the place of its old one.
        """
        asked: list[Any] = [self.preset, self.fixed_overrides]
        if self.sweep:
            asked += [sorted(self.sweep.grid), self.sweep.metric]
        return hash_value(
            [self.origin, *asked] if self.origin else [self.label, self.system, *asked]
        )

    @property
    def fixed_overrides(self) -> dict[str, Any]:
        """Those that no sweep selected."""
        swept = self.sweep.grid if self.sweep else {}
        return {key: value for key, value in self.overrides.items() if key not in swept}


@dataclass(frozen=True)
class Result:
    """`stages` names a folder for each role; `metrics`, one for each of a metric's statistics.

    `shown` are the metrics that were asked for, including any that this system cannot have.
    `metric_files` has the origin of each that came from a user's file.
    """

    evaluation: Evaluation
    info: SystemInfo
    stages: dict[str, str]
    metrics: dict[str, list[str]]
    shown: list[str]
    time: str
    metric_files: dict[str, str] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return _name(self._record())

    @property
    def output(self) -> str:
        """The stage of its responses or, if it only retrieves, of its rankings."""
        return next(self.stages[role] for role in OUTPUTS if role in self.stages)

    @property
    def trainings(self) -> dict[str, str]:
        """Its training stages by role, in order. That of its last component has the role ""."""
        found = {role: name for role, name in self.stages.items() if role.endswith("training")}
        ordered = sorted(found, key=lambda role: role == "training")
        return {role.removesuffix("training").rstrip("-"): found[role] for role in ordered}

    @property
    def all_stages(self) -> list[str]:
        """Those that it names: its own, its metrics' and those of its sweep's grid."""
        points = self.info.sweep.points if self.info.sweep else []
        groups = self.stages.values(), *self.metrics.values(), *(each.stages for each in points)
        return [name for group in groups for name in group]

    def save(self, store: Store) -> None:
        write_json(store.results / f"{self.name}.json", self._record())

    def _record(self) -> dict[str, Any]:
        """Without the later fields at their defaults, so that an older result keeps its name."""
        record = asdict(self)
        record["entrant"] = record.pop("info")  # its name in the stored format
        for part in (record, record["entrant"], record["evaluation"]):
            for name, default in _LATER_FIELDS.items():
                if name in part and part[name] == default:
                    del part[name]
        return record


def load_results(store: Store) -> list[Result]:
    """Oldest first."""
    results = sorted(map(_load, sorted(store.results.glob("*.json"))), key=lambda each: each.time)
    # Release 0.2.0 stored no origin. Such a result is of the file that was next typed the same way.
    infos = [each.info for each in reversed(results) if each.info.origin]
    origins = {(info.label, info.system): info.origin for info in infos}
    for place, result in enumerate(results):
        info = result.info
        if not info.origin and (origin := origins.get((info.label, info.system))):
            results[place] = replace(result, info=replace(info, origin=origin))
    return results


def _name(record: dict[str, Any]) -> str:
    return hash_value(record | {"time": None})[:24]


def _load(path: Path) -> Result:
    try:
        record = read_json(path)
        if _name(record) != path.stem or not isinstance(record["time"], str):
            raise ValueError("it has changed since it was written")
        record["evaluation"] = Evaluation(**record["evaluation"])
        info = record.pop("entrant")
        sweep = {"sweep": Sweep.from_record(info["sweep"])} if "sweep" in info else {}
        record["info"] = SystemInfo(**info | sweep)
        return Result(**record)
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged; delete it and repeat its command") from error


def current(results: Iterable[Result]) -> list[Result]:
    """From one evaluation's results, oldest first: each row's newest recipe, one result a seed.

    Metrics that earlier commands measured on the same predictions carry over.
    """
    rows: dict[str, dict[str, dict[int | None, Result]]] = {}
    newest: dict[str, str] = {}
    for result in results:
        info = result.info
        newest[info.row] = info.recipe
        seeds = rows.setdefault(info.row, {}).setdefault(info.recipe, {})
        earlier = seeds.get(info.seed)
        if earlier and earlier.output == result.output:
            result = replace(
                result,
                stages=earlier.stages | result.stages,
                metrics=earlier.metrics | result.metrics,
                shown=list(dict.fromkeys(earlier.shown + result.shown)),
            )
        seeds[info.seed] = result
    return [result for row, recipe in newest.items() for result in rows[row][recipe].values()]


def named_rows(results: Sequence[Result]) -> Rows:
    """A row has one result a seed. Rows that share a label also say how they differ."""
    by_row: Rows = {}
    for result in results:
        by_row.setdefault(result.info.row, []).append(result)
    rows = [sorted(seeds, key=lambda each: each.info.seed or 0) for seeds in by_row.values()]
    infos = [seeds[0].info for seeds in rows]
    return dict(zip(unique(_row_name(each, infos) for each in infos), rows, strict=True))


def _row_name(info: SystemInfo, everyone: Sequence[SystemInfo]) -> str:
    namesakes = [each for each in everyone if each.label == info.label]
    files = [PurePosixPath(each.origin) for each in namesakes if each.origin]
    having = Counter(trait for each in namesakes for trait in _traits(each, files))
    own = [trait for trait in _traits(info, files) if having[trait] < len(namesakes)]
    return f"{info.label} ({', '.join(own)})" if own else info.label


def _traits(info: SystemInfo, files: Sequence[PurePosixPath]) -> list[str]:
    system = info.system
    if info.origin:
        system = shortest_name(PurePosixPath(info.origin), files)
    overrides = (f"{key}={value}" for key, value in info.overrides.items())
    selected = f"selected by {info.sweep.metric}" if info.sweep else None
    return list(dict.fromkeys(filter(None, [system, info.preset, *overrides, selected])))
