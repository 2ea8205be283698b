"""Where each row of a report came from, and the command that repeats it."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from harness.runs.results import Result
from harness.runs.store import Store


@dataclass(frozen=True)
class Provenance:
    description: str
    source: str | None
    command: str
    settings: dict[str, Any]
    training: dict[str, Any]
    responses_per_second: float | None
    hardware: str
    versions: dict[str, str]


def provenance(store: Store, seeds: Sequence[Result]) -> Provenance:
    entrant, stages = seeds[0].entrant, seeds[0].stages
    generation = store.stage(seeds[0].output).manifest
    training = store.stage(stages["training"]).manifest if "training" in stages else generation
    return Provenance(
        description=entrant.description,
        source=entrant.source,
        command=_command(seeds, imported=generation["kind"] == "import"),
        settings=entrant.settings,
        training=training["facts"] if training is not generation else {},
        responses_per_second=generation["facts"].get("responses_per_second"),
        hardware=training["hardware"],
        versions=training["versions"],
    )


def _command(seeds: Sequence[Result], imported: bool) -> str:
    entrant, evaluation = seeds[0].entrant, seeds[0].evaluation
    # Reports get published, so a file appears without the folders above it.
    system = PurePath(entrant.system).name
    overrides = [f"{key}={'none' if v is None else v}" for key, v in entrant.overrides.items()]
    options = [("--suite", evaluation.suite), ("--split", evaluation.split)]
    if not imported:
        options += [("--model", system), *(("--set", each) for each in overrides)]
        options += [
            ("--preset", entrant.preset),
            ("--limit", str(evaluation.limit or "")),
        ]
        options += [("--seed", str(r.entrant.seed)) for r in seeds if r.entrant.seed is not None]
    words = [word for option, value in options if value for word in (option, value)]
    return shlex.join(["harness", *(["score", system] if imported else ["run"]), *words])
