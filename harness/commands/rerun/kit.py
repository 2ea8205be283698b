"""The folder `rerun/` of an export: a script, the files that it needs, versions and a README."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from zipfile import ZipFile

import orjson

from harness.commands.rerun.commands import commands_of
from harness.commands.rerun.project import Need, is_absolute, levels_up
from harness.commands.rerun.relocation import Command
from harness.commands.rerun.review import CHANGED, TAKEN, Decision, asked_for, review
from harness.report.tables import markdown_text
from harness.split import Split
from harness.store.lineage import stages_of
from harness.store.results import Result, current, load_results
from harness.store.store import Store, StoredStage

FOLDER = "rerun"

_README = """\
# Running these results again

Install the versions in `requirements.txt`, read `run.sh` and the code that it runs, and then:

```sh
sh run.sh
harness compare .. {project}/runs
```

The folder above this one is a store with the results as they were exported. If it has several
suites, give `compare` a `--suite`. `stages.json` has each stage's versions and hardware, and the
revisions of the pretrained models that it started from. Other hardware can give other weights.

"""
_SCRIPT = """\
#!/bin/sh
# The commands behind the exported results. The status is 1 if any failed or was skipped.
mkdir -p "$(dirname "$0")/{project}" && cd "$(dirname "$0")/{project}" || exit 1
status=0
skip() {{ printf 'Skipped: %s\\n' "$1" >&2; status=1; }}
"""
_TEXT_IN_RESULTS = (
    f"Outside {FOLDER}/, the export has the scored examples' text, and paths as they were typed."
)

Decisions = Mapping[Need, Decision]


@dataclass(frozen=True)
class Kit:
    """`members` are the contents of its files, or where those are, by their names in the export."""

    members: dict[str, bytes | Path]
    listing: str

    def add_to(self, archive: ZipFile) -> None:
        for name, content in self.members.items():
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                archive.writestr(name, content)


def rerun_kit(store: Store, include: Sequence[Path]) -> Kit:
    results, commands = _current_results(store), commands_of(store)
    needs = [need for command in commands for need in command.needs]
    needs += asked_for(needs, include, Path.cwd())
    decisions = review(needs, include, _texts(store, results))
    files = {place: each for found in decisions.values() for place, each in found.members.items()}
    files |= {name: text.encode() for each in commands for name, text in each.written.items()}
    # The commands run deep enough for every `../` to stay within the folder.
    depth = max((levels_up(n.place) for n in needs if decisions[n].members or not n.far), default=0)
    project = "project" + "/work" * depth
    commands = _merged(_with_obstacles(each, decisions) for each in commands)
    sections = _sections(commands, decisions, project)
    stages = stages_of(store, results)
    own = {
        "README.md": _README.format(project=project) + _markdown(sections),
        "run.sh": _script(commands, decisions, project),
        "requirements.txt": _requirements(stages),
        "stages.json": _stages(stages),
    }
    members: dict[str, bytes | Path] = {f"{FOLDER}/{n}": text.encode() for n, text in own.items()}
    members |= {posixpath.normpath(f"{FOLDER}/{project}/{p}"): each for p, each in files.items()}
    lines = [f"{FOLDER}/ has {', '.join(own)}."]
    for title, items in sections.items():
        lines += [f"{title}:", *(f"  {item}" for item in items)]
    if any(each.why not in (None, CHANGED, TAKEN) for each in decisions.values()):
        lines.append("--include PATH adds a file that was left out, unless it has changed.")
    return Kit(members, "\n".join([*lines, _TEXT_IN_RESULTS]))


def _current_results(store: Store) -> list[Result]:
    results = load_results(store)
    evaluations = dict.fromkeys(each.evaluation for each in results)
    return [r for e in evaluations for r in current(one for one in results if one.evaluation == e)]


def _texts(store: Store, results: Iterable[Result]) -> Iterator[str]:
    for stage in dict.fromkeys(each.stages["examples"] for each in results):
        split = Split.load("", store.stage(stage).folder)
        texts = {turn.text for talk in split.conversations for turn in talk.turns}
        texts |= {each.text for each in (*split.documents, *(split.collection or ()))}
        for example in split.examples:
            texts |= {*example.references, *(each.text for each in example.context.chunks or ())}
        yield from texts


def _with_obstacles(command: Command, decisions: Decisions) -> Command:
    """Run with another version of a file, it would give other scores under the same name."""
    lost = [
        f"{need.name} is left out, as {why}"
        for need in command.needs
        if (why := decisions[need].why) and not need.optional
        if why in (CHANGED, TAKEN) or need.far
    ]
    return replace(command, obstacles=list(dict.fromkeys(command.obstacles + lost)))


def _merged(commands: Iterable[Command]) -> list[Command]:
    """Systems with the same options share a command. Logs have to, since they are paired."""
    merged: dict[str, Command] = {}
    for each in commands:
        key = repr([each.verb, each.options, each.obstacles, each.remarks, each.variables])
        if each.verb == "run":
            key += repr([need for need in each.needs if not need.optional])
        if (first := merged.setdefault(key, each)) is not each:
            subjects, needs = first.subjects + each.subjects, first.needs + each.needs
            merged[key] = replace(first, subjects=subjects, needs=needs)
    return list(merged.values())


def _wanting(command: Command, decisions: Decisions) -> dict[str, str]:
    """What the reader has to supply, each with the shell's test for it."""
    files = [each.place for each in command.needs if decisions[each].why and not each.optional]
    variables = [name for name in command.variables if re.fullmatch(r"[A-Za-z_]\w*", name, re.A)]
    return {place: f"[ -e {shlex.quote(place)} ]" for place in files} | {
        f"${name}": f'[ -n "${{{name}+set}}" ]' for name in variables
    }


def _script(commands: Sequence[Command], decisions: Decisions, project: str) -> str:
    parts = [_SCRIPT.format(project=project)]
    for number, command in enumerate(commands, 1):
        lines = [_comment(" ".join([f"{number}.", *dict.fromkeys(command.remarks)]))]
        if command.obstacles:
            why = f"command {number}: {'; '.join(command.obstacles)}"
            lines += [_comment(str(command)), f"skip {shlex.quote(why)}"]
        elif wanting := _wanting(command, decisions):
            why = f"command {number} needs {', '.join(wanting)}"
            lines += [f"if {' && '.join(wanting.values())}; then", f"  {command} || status=1"]
            lines += ["else", f"  skip {shlex.quote(why)}", "fi"]
        else:
            lines.append(f"{command} || status=1")
        parts.append("".join(f"{line}\n" for line in lines))
    return "\n".join([*parts, "exit $status\n"])


def _comment(text: str) -> str:
    return "# " + text.replace("\n", "\n# ")


def _sections(
    commands: Sequence[Command], decisions: Decisions, project: str
) -> dict[str, list[str]]:
    included, left_out = [name for each in commands for name in each.written], []
    for need, decision in decisions.items():
        if decision.why:
            left_out.append(f"{need.name}: {decision.why}")
        elif need.source.is_dir():
            included.append(f"{need.place}/ ({len(decision.members):,} files)")
        else:
            included.append(need.place)
        left_out += [
            f"{place}: it is hidden, a store, or may hold a secret" for place in decision.skipped
        ]
    states = []
    for number, command in enumerate(commands, 1):
        if command.obstacles:
            states.append(f"command {number}: {'; '.join(command.obstacles)}")
        elif wanting := _wanting(command, decisions):
            states.append(f"command {number} needs {', '.join(wanting)}")
    sections = {
        f"Included, in {project}/": sorted(set(included)),
        "Left out": sorted(set(left_out)),
        f"Of the {len(commands)} in run.sh, these do not run as they stand": states,
    }
    return {title: items for title, items in sections.items() if items}


def _markdown(sections: Mapping[str, Sequence[str]]) -> str:
    return "\n".join(
        f"## {title}\n\n" + "".join(f"- {markdown_text(item)}\n" for item in items)
        for title, items in sections.items()
    )


def _requirements(stages: Iterable[StoredStage]) -> str:
    """The versions of the newest stage that has each library, and any others in a comment."""
    used: dict[str, dict[str, None]] = {}
    for stage in sorted(stages, key=lambda each: each.manifest["finished"], reverse=True):
        for name, version in stage.manifest["versions"].items():
            used.setdefault(name, {})[version] = None
    lines = ["# As recorded when the stages ran."]
    for name, (newest, *others) in sorted(used.items()):
        # Neither comes from the package index, where another project may have our name.
        if name in ("python", "harness") or not re.fullmatch(r"\w[\w.+!-]*", name + newest):
            lines.insert(1, _comment(f"{name} {', '.join([newest, *others])}"))
            continue
        pinned = newest.partition("+")[0]
        rest = [each for each in (newest, *others) if each != pinned]
        remark = f"  {_comment('stages ran with ' + ', '.join([newest, *others]))}" if rest else ""
        lines.append(f"{name}=={pinned}{remark}")
    return "".join(f"{line}\n" for line in lines)


def _stages(stages: Iterable[StoredStage]) -> str:
    records = {}
    for stage in sorted(stages, key=lambda each: each.manifest["finished"]):
        manifest = stage.manifest
        model = manifest["identity"].get("model") or {}
        records[stage.name] = {
            "finished": manifest["finished"],
            "versions": manifest["versions"],
            "hardware": manifest["facts"].get("device") or manifest["hardware"],
            "pretrained": {
                PurePath(name).name if is_absolute(name) or levels_up(name) else name: revision
                for name, revision in model.get("files", {}).items()
                if name not in model["settings"]
            },
        }
    return orjson.dumps(records, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()
