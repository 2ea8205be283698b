"""The commands that give a store's current results, with all that each needs.

They are built from the results, and so spell out what a default or a `--config` file chose.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import tomli_w

from harness.client.keys import OPENAI_URL
from harness.client.typed import REQUEST
from harness.commands.rerun.project import Project
from harness.commands.rerun.recording import HIDDEN_ADDRESS
from harness.commands.rerun.relocation import Command, Relocator, is_code
from harness.commands.rerun.screening import line_of_folder
from harness.credentials import has_hidden, split_commas
from harness.files import hash_value
from harness.metrics.judge.names import JudgeName, parse
from harness.report.sweep_table import sweep_options
from harness.runs.recorded import RECORDED
from harness.store.invocations import Invocation, load_invocations
from harness.store.lineage import stages_of
from harness.store.results import Result, current, load_results, named_rows
from harness.store.store import Manifest, Store
from harness.suites.catalog import SUITES
from harness.systems.selection import SYSTEMS
from harness.watching.watch import States

_ADDRESS_VARIABLE = "OPENAI_BASE_URL"


def commands_of(store: Store) -> list[Command]:
    """One for each row, in the order of their results, but for a judge's rivals, which go first."""
    everything, invocations = load_results(store), load_invocations(store)
    rivals = {_settings_of(spec).get("against") for each in invocations for spec in each.judges}
    outside: dict[Path, int] = {}
    commands = []
    for evaluation in dict.fromkeys(each.evaluation for each in everything):
        results = [each for each in everything if each.evaluation == evaluation]
        given = [each for each in invocations if each.fingerprint == evaluation.fingerprint]
        metric_files = {name: file for r in results for name, file in r.metric_files.items()}
        rows = named_rows(current(results)).values()
        for seeds in sorted(rows, key=lambda seeds: seeds[0].info.label not in rivals):
            imported = store.stage(seeds[0].output).manifest["kind"] == "import"
            if not (imported and seeds[0].info.floor):  # which comes with the others' scores
                row = _Row(store, seeds, given, metric_files, outside)
                commands.append(row.scoring() if imported else row.running())
    return commands


class _Row:
    def __init__(
        self,
        store: Store,
        seeds: Sequence[Result],
        invocations: Sequence[Invocation],
        metric_files: dict[str, str],
        outside: dict[Path, int],
    ) -> None:
        """`invocations` are those on the same examples, the newest first."""
        self._store, self._seeds, self._metric_files = store, seeds, metric_files
        self._info, self._evaluation = seeds[0].info, seeds[0].evaluation
        self._own = [each for each in invocations if self._info.row in each.rows]
        # A floor that was only added to the report has the data of any other row.
        self._given = next(iter([*self._own, *invocations]), Invocation(folder=".", time=""))
        self._parent = store.root.resolve().parent
        folders = [Path(os.path.normpath(self._parent / self._given.folder)), Path.cwd()]
        self._project, self._command = Project(folders, outside), Command()
        self._manifests = [each.manifest for each in stages_of(store, seeds)]
        of_models = [each for each in self._manifests if "model" in each["identity"]]
        hashes = self._given.hashes | {
            value: hash_
            for model in (each["identity"]["model"] for each in of_models)
            for key, hash_ in model.get("files", {}).items()
            if isinstance(value := model["settings"].get(key), str)
        }
        self._paths = Relocator(self._command, self._project, hashes, _watched(of_models))

    def running(self) -> Command:
        command, info, evaluation = self._command, self._info, self._evaluation
        self._add_examples()
        if evaluation.by_ids:
            self._add_file("--ids", self._given.ids, "IDS")
        else:
            self._add("--limit", evaluation.limit)
        self._add_model()
        self._add_sweep()
        self._add("--preset", info.preset)
        for result in self._seeds:
            self._add("--seed", result.info.seed)
        self._add_metrics()
        command.options.append("--no-floors")
        if self._own and (config := self._given.config):
            need = self._project.need(config, self._given.hashes.get(config), "configuration", True)
            command.needs.append(need)
        return self._checked()

    def scoring(self) -> Command:
        command, given = self._command, self._given
        self._add_examples()
        if self._info.system == RECORDED:  # they come with the data
            self._add("--limit", self._evaluation.limit)
        else:
            command.verb, command.subjects = (
                "score",
                [self._paths.path(self._info.system, "data")],
            )
            for each in given.references:
                self._add_file("--references", each)
            self._add_file("--qrels", given.qrels)
            self._add_file("--ids", given.ids, self._evaluation.limit and "IDS")
            if not (self._own or self._evaluation.suite):
                command.remarks.append("Any --references or --qrels were not recorded.")
        self._add_metrics()
        return self._checked()

    def _checked(self) -> Command:
        command = self._command
        if any(each.get("remote") for each in self._manifests):
            command.remarks.append("It asks a service, whose answers may have changed.")
        if has_hidden([str(command), command.written]):
            command.obstacles.append("a secret among its settings is hidden")
        if any(map(line_of_folder, [str(command), *command.written.values()])):
            command.subjects, command.options, command.written = [], ["..."], {}
            command.obstacles.append("a setting names a folder of the machine that it ran on")
        return command

    def _add(self, option: str, value: object) -> None:
        if value is not None:
            self._command.options += [option, str(value)]

    def _add_file(self, option: str, typed: str | None, stand_in: object = None) -> None:
        """`stand_in` is for one that was given, and that an earlier release did not record."""
        if typed:
            self._add(option, self._paths.path(typed, "data"))
        elif stand_in:
            self._add(option, stand_in)
            self._command.obstacles.append(f"its {option} was not recorded")

    def _add_examples(self) -> None:
        evaluation, given = self._evaluation, self._given
        if not (suite := given.suite or evaluation.suite):
            return
        is_folder = suite not in SUITES.names() and ":" not in suite[2:]
        if is_folder:
            suite = self._paths.path(suite, "data")
            suite = f"./{suite}" if suite in SUITES.names() else suite
        elif suite not in SUITES.names():
            suite = self._paths.code(suite, [given.suite_code], is_data=True)
        self._add("--suite", suite)
        # The official data is downloaded.
        if not is_folder and (evaluation.variant or not SUITES.is_built_in(suite)):
            self._add_file("--data", given.data, evaluation.variant and not given.suite and "DATA")
        self._add("--split", evaluation.split)

    def _add_model(self) -> None:
        info, command = self._info, self._command
        system = self._paths.system(info.system)
        head, *pairs = split_commas(info.label)
        typed = {key: text for key, _, text in (each.partition("=") for each in pairs)}
        for key, text in typed.items():
            # The second of two systems with one label has a number after it.
            if key in info.overrides and text != str(info.overrides[key]):
                typed[key] = re.sub(r"(?<![eE])(?<=.)-\d+$", "", text)
        short = info.system.rpartition(":")[2] if is_code(info.system) else info.system
        label = "" if pairs or head == short else f"{head}="
        inline = [f"{key}={self._paths.value(key, text)}" for key, text in typed.items()]
        command.subjects = ["--model", ",".join([label + system, *inline])]
        self._add_settings(
            {k: self._paths.value(k, v) for k, v in info.fixed_overrides.items() if k not in typed}
        )
        for key, value in info.settings.items():
            if key not in info.overrides and isinstance(value, str) and value in self._paths.hashes:
                self._paths.value(key, value)  # a default that names a file
        address = info.settings.get("base_url", OPENAI_URL)
        if info.system.startswith("openai:") and "base_url" not in info.overrides:
            command.variables += [] if address == OPENAI_URL else [_ADDRESS_VARIABLE]
        if info.system in SYSTEMS.names() and SYSTEMS.code(info.system):
            command.remarks.append(f"{info.system} is a plug-in, which has to be installed.")

    def _add_sweep(self) -> None:
        if not (sweep := self._info.sweep):
            return
        points = [replace(p, settings=self._paths.value("", p.settings)) for p in sweep.points]
        *grid, _ = sweep_options(replace(self._info, sweep=replace(sweep, points=points)))
        for option, value in grid:
            self._add(option, value)
        specs = list(self._metric(sweep.metric))
        if len(specs) != 1:
            self._command.obstacles.append("the metric that selected its settings was not recorded")
        self._add("--select", specs[0] if specs else "METRIC")

    def _add_settings(self, settings: dict[str, Any]) -> None:
        """A flag's value is a text, which a user's class may take for one. TOML keeps its type."""
        command, in_file = self._command, {}
        for key, value in settings.items():
            if key.startswith(REQUEST):
                self._add("--set", f"{key}={_as_request_field(value)}")
            elif value is None or (isinstance(value, str) and value == value.strip()):
                self._add("--set", f"{key}={'none' if value is None else value}")
            elif isinstance(value, int | float) and not self._paths.watched:
                self._add("--set", f"{key}={json.dumps(value)}")
            else:
                in_file[key] = value
        if in_file:
            name = f"settings-{hash_value(in_file)[:8]}.toml"
            try:
                command.written[name] = tomli_w.dumps({"set": in_file})
                self._add("--config", name)
            except TypeError:
                command.obstacles.append(f"TOML cannot hold one of {', '.join(in_file)}")

    def _add_metrics(self) -> None:
        names = dict.fromkeys(name for each in self._seeds for name in each.shown)
        specs = [spec for name in names for spec in self._metric(name)]
        for spec in dict.fromkeys(specs):
            self._add("--metric", spec)

    def _metric(self, name: str) -> Iterator[str]:
        stages = [stage for each in self._seeds for stage in each.metrics.get(name, ())]
        if judge := parse(name):
            yield from self._judges(judge) if stages else ()
            return
        head, *pairs = split_commas(name)
        if ":" in head:
            if not stages:
                return
            if file := self._metric_files.get(name):
                head = f"{self._parent / file}:{head.rpartition(':')[2]}"
            manifests = (self._store.stage(stage).manifest for stage in stages)
            head = self._paths.code(head, _watched(manifests))
        yield self._paths.with_settings(head, pairs)

    def _judges(self, judge: JudgeName) -> Iterator[str]:
        given = next((each for each in self._own if str(judge) in each.metrics), None)
        if not given:
            self._command.obstacles.append(f"the model and rubric of {judge} were not recorded")
            yield judge.spec
            return
        self._paths.hashes |= given.hashes
        for spec in given.judges:
            settings = _settings_of(spec)
            same_label = settings.get("label", "").lower() == (judge.label or "")
            if not same_label or ("against" in settings) == (judge.kind == "scale"):
                continue
            head, *pairs = split_commas(spec)
            if HIDDEN_ADDRESS in pairs:
                pairs.remove(HIDDEN_ADDRESS)
                self._command.variables.append(_ADDRESS_VARIABLE)
            if settings.get("model", "").startswith("openai:"):
                self._command.remarks.append("Its judge is a service, which may charge for it.")
            yield self._paths.with_settings(head, pairs)


def _watched(manifests: Iterable[Manifest]) -> list[States]:
    return [each["watched"]["states"] for each in manifests if "watched" in each]


def _settings_of(spec: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in split_commas(spec)[1:])
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _as_request_field(value: Any) -> str:
    """A field is read as JSON where it can be."""
    if isinstance(value, str) and value == value.strip() and not value.startswith(("{", "[")):
        with suppress(ValueError):
            json.loads(value)
            return json.dumps(value)
        return value
    return json.dumps(value, ensure_ascii=False)
