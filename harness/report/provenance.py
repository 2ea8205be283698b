"""Where each row of a report came from, and the command that repeats it."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from harness.metrics.catalog import WITHOUT_A_SUITE, metric_names
from harness.metrics.judge.names import parse
from harness.report import wording
from harness.report.public import PathShortener
from harness.report.sweep_table import sweep_options
from harness.runs.recorded import RECORDED
from harness.store.results import Result, Rows, SystemInfo
from harness.store.store import Store, utc_minute
from harness.suites.catalog import SUITES
from harness.usercode import without_folders

# A pipeline's earlier components in order, with the kind of the stage that runs each.
_COMPONENTS = {"retriever": "retrieve", "reranker": "rerank", "reader": "read"}
# The capitals that a command has in place of what is not stored, or not published.
_PLACEHOLDERS = {
    "--data DATA": "DATA is the path of your copy of the data, which has the fingerprint above.",
    "--ids IDS": "IDS is the file that listed these examples' ids.",
    "model=MODEL": "MODEL and RUBRIC are the judge's, which its signature identifies.",
}
Manifest = Mapping[str, Any]


@dataclass(frozen=True)
class StageOrigin:
    """One component of a system, or a step that was fitted after its training.

    `backbones` has the revision of each pretrained model that it started from.
    """

    title: str
    facts: dict[str, str]
    settings: dict[str, Any] = field(default_factory=dict)
    backbones: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Provenance:
    """`stages` are those of the first seed. `answered` is when a remote system gave its answers."""

    description: str
    source: str | None
    command: str
    stages: list[StageOrigin]
    hardware: str
    versions: dict[str, str]
    answered: str | None = None

    @property
    def placeholders(self) -> list[str]:
        return [text for words, text in _PLACEHOLDERS.items() if words in self.command]


def provenance(store: Store, seeds: Sequence[Result]) -> Provenance:
    # Reports get published, so a path appears without the folders above it.
    first, public = seeds[0], PathShortener(seeds)
    generation = store.stage(first.output).manifest
    trainings = [store.stage(name).manifest for name in first.trainings.values()]
    last = trainings[-1] if trainings else generation
    return Provenance(
        description=first.info.description,
        source=first.info.source,
        command=_command(seeds, public, imported=generation["kind"] == "import"),
        stages=[each for each in _stages(store, first, public) if each.facts or each.settings],
        hardware=last["hardware"],
        versions=last["versions"],
        answered=utc_minute(generation["finished"]) if generation.get("remote") else None,
    )


def _stages(store: Store, result: Result, public: PathShortener) -> Iterator[StageOrigin]:
    settings, runs = public(result.info.settings), _runs_behind(store, result.output)
    trainings = {role: store.stage(name).manifest for role, name in result.trainings.items()}

    def origin(role: str, title: str, run: Manifest | None, own: dict[str, Any]) -> StageOrigin:
        models = [m["identity"].get("model", {}) for m in (trainings.get(role), run) if m]
        files = {name: hash_ for each in models for name, hash_ in each.get("files", {}).items()}
        backbones = {public(name): hash_[:16] for name, hash_ in files.items()}
        return StageOrigin(title, _facts(trainings.get(role), run), own, backbones)

    roles = [role for role in _COMPONENTS if result.info.has_retriever and settings.get(role)]
    for role in roles:
        run = next((each for each in runs[1:] if each["kind"] == _COMPONENTS[role]), None)
        keys = [key for key in settings if key.startswith(f"{role}.")]
        own = {key: settings.pop(key) for key in keys}
        yield origin(role, f"{role.capitalize()}: {settings.pop(role)}", run, own)
    role = next((r for r, kind in _COMPONENTS.items() if kind == runs[0]["kind"]), "generator")
    yield origin("", role.capitalize() if roles else "Model", runs[0], settings)
    if "length" in result.stages:
        yield _fitted_length(store.stage(result.stages["length"]).manifest["facts"])


def _runs_behind(store: Store, output: str) -> list[Manifest]:
    """The stage of the outputs, then the one that fed it, and so on."""
    runs: list[Manifest] = [store.stage(output).manifest]
    while before := runs[-1]["inputs"].get("evidence"):
        runs.append(store.stage(before).manifest)
    return runs


def _facts(training: Manifest | None, run: Manifest | None) -> dict[str, str]:
    ran = run["facts"] if run else {}
    facts = {"parameters": ran.get("parameters"), **(training["facts"] if training else {})}
    found = {}
    for key, value in facts.items():
        if key == "training_seconds":
            found["Training time"] = wording.duration(value)
        elif key == "examples":
            found["Training examples"] = _fact(value)
        elif value:
            found[key.replace("_", " ").capitalize()] = _fact(value)
    if rate := ran.get("responses_per_second"):
        found["Examples a second, at test"] = wording.rate(rate)
    return found


def _fact(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{what}: {_fact(count)}" for what, count in value.items())
    if isinstance(value, float):
        return wording.rate(value)
    return f"{value:,}" if type(value) is int else str(value)


def _fitted_length(facts: Mapping[str, Any]) -> StageOrigin:
    return StageOrigin(
        "Output length, fitted on validation",
        {
            "End penalty": f"{facts['end_penalty']:z.2f}, taken from the end token's logit",
            "Length ratio": f"{facts['length_ratio']:.2f} of the references' length",
            "Examples": f"{facts['examples']:,}",
        },
    )


def _latest(seeds: Sequence[Result]) -> SystemInfo:
    """Its sweep is the one that stands."""
    return max(seeds, key=lambda each: each.time).info


def _command(seeds: Sequence[Result], public: PathShortener, imported: bool) -> str:
    info, evaluation = seeds[0].info, seeds[0].evaluation
    if imported and info.floor:
        return "# Added by the command that scored the other systems"
    recorded = info.system == RECORDED
    system = PurePath(info.system).name if imported else public(without_folders(info.system))
    latest = _latest(seeds)
    fixed = latest.fixed_overrides.items()
    overrides = [f"{key}={'none' if value is None else public(value)}" for key, value in fixed]
    data = evaluation.variant and "DATA"
    options = [("--suite", evaluation.suite), ("--data", data), ("--split", evaluation.split)]
    if not imported:
        options += [("--model", system), *(("--set", each) for each in overrides)]
        options += [(option, public(value)) for option, value in sweep_options(latest)]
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
