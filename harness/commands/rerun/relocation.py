"""A command for the reader, and the paths and code in it as the reader will have them."""

import os
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from harness.commands.rerun.project import Kind, Need, Project, is_absolute, variables_in
from harness.files import hash_file
from harness.metrics.rubric import SHIPPED
from harness.systems.selection import SYSTEMS
from harness.systems.system import ROLES
from harness.watching.watch import States

_CONFIGURATION = ("prompt", "template", "rubric")


@dataclass
class Command:
    """`harness VERB SUBJECTS OPTIONS`. It needs the `variables` set, and cannot be run as it
    stands if it has `obstacles`. `written` are files made for it, by name.
    """

    verb: str = "run"
    subjects: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)
    needs: list[Need] = field(default_factory=list)
    written: dict[str, str] = field(default_factory=dict)
    variables: list[str] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return shlex.join(["harness", self.verb, *self.subjects, *self.options])


class Relocator:
    """Each method gives a word of the command, and adds what that needs to the command.

    `hashes` are those of the files that were named, by their paths as typed. `watched` has what
    the code of each of the system's stages read.
    """

    def __init__(
        self, command: Command, project: Project, hashes: dict[str, str], watched: list[States]
    ) -> None:
        self._command, self._project, self.hashes, self.watched = command, project, hashes, watched

    def path(self, typed: str, kind: Kind) -> str:
        self._command.needs.append(need := self._project.need(typed, self.hashes.get(typed), kind))
        return f"./{need.place}" if need.place.startswith("-") else need.place

    def system(self, name: str) -> str:
        family, colon, given = name.partition(":")
        if is_code(name):
            return self.code(name, self.watched)
        return family + colon + self.value("model", given) if family == "hf" else name

    def value(self, key: str, value: Any) -> Any:
        """With each path in it as the reader will have it."""
        if isinstance(value, dict):
            return {name: self.value(name, each) for name, each in value.items()}
        if isinstance(value, list):
            return [self.value(key, each) for each in value]
        if not isinstance(value, str):
            return value
        if key in ROLES or value.startswith("hf:"):
            return self.system(value)
        kind: Kind = "configuration" if key in _CONFIGURATION else "file"
        if value in self.hashes:
            return self.path(value, kind)
        source = self._project.locate(value)
        # A text such as `/chat` is no path, and nor is the name of a model on the hub.
        is_path = is_absolute(value) and len(source.parts) > 2 and os.path.exists(source.parent)
        is_model = key.endswith(("model", "backbone")) and value and os.path.isdir(source)
        return self.path(value, kind) if is_path or is_model else value

    def code(self, spec: str, watched: Iterable[States], is_data: bool = False) -> str:
        """`watched` may also have the records of other files, such as those of a pipeline."""
        command, (where, _, name) = self._command, spec.rpartition(":")
        file = self._project.code_file(where) if where.endswith(".py") else None
        stem = f"code:{file.source.stem if file else where.replace('.', '/')}"
        records = [e for e in watched if f"{stem}.py" in e or f"{stem}/__init__.py" in e]
        found = [list(self._project.read_by(where, each)) for each in records]
        # Two files of one name, in different folders, are told apart by their hashes.
        own = [needs for needs in found if any(_is_current(each, file) for each in needs)]
        needs = [need for each in own or found for need in each]
        if not needs and file:
            needs = [file]
        elif not needs:
            command.remarks.append(f"{where} has to be installed.")
        command.needs += [replace(each, kind="data") if is_data else each for each in needs]
        command.variables += [variable for each in records for variable in variables_in(each)]
        return f"{file.place}:{name}" if file else spec

    def with_settings(self, head: str, pairs: Iterable[str]) -> str:
        settings = []
        for key, _, value in (pair.partition("=") for pair in pairs):
            key, value = key.strip(), value.strip()
            shipped = key == "rubric" and value in SHIPPED
            settings.append(f"{key}={value if shipped else self.value(key, value)}")
        return ",".join([head, *settings])


def is_code(name: str) -> bool:
    family, colon, _ = name.partition(":")
    is_named = family in SYSTEMS.names() and SYSTEMS.get(family).named_by
    return bool(colon) and not is_named and family.lower() not in ("http", "https")


def _is_current(need: Need, file: Need | None) -> bool:
    if not file or need.source != file.source or not file.source.is_file():
        return False
    return need.hash == hash_file(file.source)
