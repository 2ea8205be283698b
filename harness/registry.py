"""Names to objects, through entry points. An object is imported only when it is asked for."""

import sys
from collections.abc import Callable, Mapping
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Generic, TypeVar

from harness.errors import InputError, describe, unknown_name
from harness.usercode import UserCode, code_of, is_built_in

Registered = TypeVar("Registered")


class Registry(Generic[Registered]):
    def __init__(
        self,
        what: str,
        entry_type: type[Registered],
        built_in: Callable[[], Mapping[str, Registered]] = dict,
        adapt: Callable[[object], Registered | None] = lambda _: None,
    ) -> None:
        """`adapt` makes an entry of a plainer plug-in, such as a class or a function."""
        self._adapt = adapt
        self._what, self._type, self._built_in = what, entry_type, built_in

    @cached_property
    def _entry_points(self) -> dict[str, EntryPoint]:
        return {point.name: point for point in entry_points(group=f"harness.{self._what}s")}

    def names(self) -> list[str]:
        return list(dict.fromkeys([*self._built_in(), *sorted(self._entry_points)]))

    def is_built_in(self, name: str) -> bool:
        return name in self._built_in()

    def entry_point(self, name: str) -> EntryPoint:
        return self._entry_points[name]

    def code(self, name: str) -> UserCode | None:
        """The plug-in's code, unless the name is built in."""
        if name in self._built_in() or name not in self._entry_points:
            return None
        module = self._entry_points[name].module
        return None if is_built_in(module) else code_of(module)

    def get(self, name: str) -> Registered:
        if entry := self._built_in().get(name):
            return entry
        if name not in self._entry_points:
            raise unknown_name(self._what, name, self.names())
        point = self._entry_points[name]
        plug_in = f"the plug-in {self._what} {name!r} ({point.value})"
        try:
            if code := self.code(name):
                with code.running():
                    found = point.load()
                    code.add_source(Path(sys.modules[point.module].__file__ or ""))
            else:
                found = point.load()
            loaded = found if isinstance(found, self._type) else self._adapt(found)
        except (Exception, SystemExit) as error:
            raise InputError(f"{plug_in} does not load: {describe(error)}") from error
        if loaded is None:
            raise InputError(f"{plug_in} is not a harness.{self._type.__name__}")
        return loaded
