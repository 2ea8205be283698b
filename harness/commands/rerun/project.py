"""The files that the commands need, and the place of each in the reader's copy of the project."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Literal

from harness.usercode import code_of
from harness.watching.watch import States

# A `file` is any that the code read, or a setting named, and that is not known to be another kind.
Kind = Literal["code", "configuration", "data", "file"]


@dataclass(frozen=True)
class Need:
    """`place` is its path from where the commands run. `hash` is what it had when they ran.

    One that is `far` lies outside the project, and its place would name the folders on the way.
    The commands run without one that is `optional`.
    """

    place: str
    source: Path
    hash: str | None
    kind: Kind
    far: bool = False
    optional: bool = False

    @property
    def name(self) -> str:
        return self.source.name if self.far else self.place


class Project:
    """`folders` are those that a command may have been typed in, the likeliest first.

    `outside` numbers the folders that lie elsewhere, alike for all commands.
    """

    def __init__(self, folders: Sequence[Path], outside: dict[Path, int]) -> None:
        self._folders, self._outside = folders, outside

    def locate(self, typed: str) -> Path:
        places = [Path(os.path.normpath(f / os.path.expanduser(typed))) for f in self._folders]
        return next(filter(os.path.lexists, places), places[0])

    def need(self, typed: str, hash_: str | None, kind: Kind, optional: bool = False) -> Need:
        source = self.locate(typed)
        return Need(self._place(typed, source), source, hash_, kind, optional=optional)

    def code_file(self, typed: str) -> Need:
        """By its real path, beside which Python finds its modules."""
        source = self.locate(typed)
        if (real := Path(os.path.realpath(source))) != source:
            return self.need(str(real), None, "code")
        return self.need(typed, None, "code")

    def read_by(self, where: str, states: States) -> Iterator[Need]:
        """The files among what a watch recorded of the code in a file or module."""
        if where.endswith(".py"):
            file = self.code_file(where)
            home, home_place = file.source.parent, posixpath.dirname(file.place)
        else:
            home, home_place = self._home_of_module(where), ""
        for name, hash_ in states.items():
            start, _, path = name.partition(":")
            if start == "env" or not hash_ or path.endswith("/"):
                continue
            kind: Kind = "code" if path.endswith(".py") else "file"
            if start == "cwd":
                source = self.locate(path)
                yield Need(path, source, hash_, kind, far=not _is_near(self._folders[0], path))
                continue
            source = Path(os.path.normpath(home / path))
            inside = any(source.is_relative_to(each) for each in (home, *self._projects()))
            near = inside or (kind == "code" and _is_near(home, path))
            place = posixpath.normpath(posixpath.join(home_place, path))
            yield Need(place, source, hash_, kind, far=not near)

    def _place(self, typed: str, source: Path) -> str:
        """As it was typed, if that names no folder above the project."""
        if not is_absolute(typed) and _is_near(self._folders[0], typed):
            return PurePath(os.path.normpath(typed)).as_posix()
        for folder in self._projects():
            if source.is_relative_to(folder):
                return source.relative_to(folder).as_posix()
        number = self._outside.setdefault(source.parent, len(self._outside) + 1)
        return f"outside-{number}/{source.name}"

    def _projects(self) -> list[Path]:
        return [each for each in self._folders[:1] if not _holds_homes(each)]

    def _home_of_module(self, module: str) -> Path:
        top = module.partition(".")[0]
        for name in (top, f"{top}.py"):
            if (found := self.locate(name)).exists():
                return found.parent
        return code_of(module).watch.home


def is_absolute(typed: str) -> bool:
    return os.path.isabs(os.path.expanduser(typed))


def variables_in(states: Mapping[str, str | None]) -> list[str]:
    """Those that were set."""
    return [n.removeprefix("env:") for n, was in states.items() if was and n.startswith("env:")]


def levels_up(place: str) -> int:
    return PurePath(os.path.normpath(place)).parts.count("..")


def _is_near(start: Path, relative: str) -> bool:
    up = levels_up(relative)
    return not up or not _holds_homes(Path(os.path.normpath(start.joinpath(*[".."] * up))))


def _holds_homes(folder: Path) -> bool:
    """A path from such a folder, as from `/` or `/home`, would name the user's."""
    return Path.home().parent.is_relative_to(folder)
