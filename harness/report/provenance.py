"""Where each row of a report came from, and the command that repeats it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from harness.metrics.catalog import WITHOUT_A_SUITE, metric_names
from harness.metrics.judge.names import parse
from harness.report.public import PathShortener
from harness.runs.recorded import RECORDED
from harness.store.results import Result, Rows
from harness.store.store import Store, utc_minute
from harness.suites.catalog import SUITES
from harness.usercode import without_folders


@dataclass(frozen=True)
class Provenance:
    """`backbones` has the revision of each pretrained model that the system started from.

    `answered` is when a remote system gave its answers.
    """

    description: str
    source: str | None
    command: str
    settings: dict[str, Any]
    backbones: dict[str, str]
    training: Mapping[str, Any]
    hardware: str
    versions: dict[str, str]
    answered: str | None = None


def provenance(store: Store, seeds: Sequence[Result]) -> Provenance:
    # Reports get published, so a path appears without the folders above it.
    first, public = seeds[0], PathShortener(seeds)
    generation = store.stage(first.output).manifest
    trainings = [store.stage(name).manifest for name in first.trainings.values()]
    last = trainings[-1] if trainings else generation
    models = [each["identity"].get("model", {}) for each in (*trainings, generation)]
    return Provenance(
        description=first.info.description,
        source=first.info.source,
        command=_command(seeds, public, imported=generation["kind"] == "import"),
        settings=public(first.info.settings),
        backbones={
            public(name): hash_[:16]
            for each in models
            for name, hash_ in each.get("files", {}).items()
        },
        training=last["facts"] if "training" in first.stages else {},
        hardware=last["hardware"],
        versions=last["versions"],
        answered=utc_minute(generation["finished"]) if generation.get("remote") else None,
    )


def _command(seeds: Sequence[Result], public: PathShortener, imported: bool) -> str:
    info, evaluation = seeds[0].info, seeds[0].evaluation
    if imported and info.floor:
        return "# Added by the command that scored the other systems"
    recorded = info.system == RECORDED
    system = PurePath(info.system).name if imported else public(without_folders(info.system))
    overrides = [f"{key}={'none' if v is None else public(v)}" for key, v in info.overrides.items()]
    data = evaluation.variant and "DATA"
    options = [("--suite", evaluation.suite), ("--data", data), ("--split", evaluation.split)]
    if not imported:
        options += [("--model", system), *(("--set", each) for each in overrides)]
        part = ("--ids", "IDS") if evaluation.by_ids else ("--limit", str(evaluation.limit or ""))
        options += [("--preset", info.preset), part]
        options += [("--seed", str(r.info.seed)) for r in seeds if r.info.seed is not None]
    elif recorded:
        options.append(("--limit", str(evaluation.limit or "")))
    if not _are_the_defaults(evaluation.suite, seeds[0].shown):
        options += [("--metric", each) for each in _typed_metrics(seeds[0].shown, public)]
    words = [word for option, value in options if value for word in (option, value)]
    command = ["score", system] if imported and not recorded else ["run"]
    return shlex.join(["harness", *command, *words])


def _typed_metrics(names: Sequence[str], public: PathShortener) -> list[str]:
    return list(dict.fromkeys(j.spec if (j := parse(name)) else public(name) for name in names))


def _are_the_defaults(suite: str | None, metrics: Sequence[str]) -> bool:
    defaults = SUITES.get(suite).metrics if suite and suite in SUITES.names() else WITHOUT_A_SUITE
    return set(metrics) == set(metric_names(defaults))


def seed_commands(store: Store, rows: Rows) -> dict[str, str]:
    return {
        name: _with_more_seeds(store, seeds)
        for name, seeds in rows.items()
        if len(seeds) == 1 and seeds[0].info.seed is not None
    }


def _with_more_seeds(store: Store, seeds: Sequence[Result]) -> str:
    """It keeps the system's label and store, so that the new seeds join its row."""
    info, words = seeds[0].info, shlex.split(provenance(store, seeds).command)
    place, (head, comma, settings) = words.index("--model") + 1, info.label.partition(",")
    if comma or head in (words[place], words[place].rpartition(":")[2]):
        words[place] += comma + settings
    else:
        words[place] = f"{head}={words[place]}"
    for seed in [each for each in (1, 2, 3) if each != info.seed][:2]:
        words += ["--seed", str(seed)]
    if (folder := store.root.resolve().name) != "runs":
        words += ["--out", folder]
    return shlex.join(words)
