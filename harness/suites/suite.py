"""What a suite is: a way to load a data set, and the protocol that it is scored by."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.errors import unknown_name
from harness.suites.split import Split

_SPLIT_SPELLINGS = {"validation": "valid", "dev": "valid", "val": "valid"}


@dataclass(frozen=True, eq=False)
class Dataset:
    """Loaded data. A split's records are built when it is first asked for.

    `notes` are caveats that go wherever the scores go. `variant` is a hash of data that is not the
    official release. `source` is the data as distributed, where the suite has cleaned it.
    `blank_messages` counts, by split, the messages that were dropped.
    """

    builders: Mapping[str, Callable[[], Split]]
    notes: tuple[str, ...] = ()
    variant: str | None = None
    source: "Dataset | None" = None
    blank_messages: Mapping[str, int] = field(default_factory=dict)
    _built: dict[str, Split] = field(default_factory=dict, init=False, repr=False)

    def split(self, name: str) -> Split:
        name = split_name(name)
        if name not in self.builders:
            raise unknown_name("split", name, self.builders)
        if name not in self._built:
            self._built[name] = self.builders[name]()
        return self._built[name]


@dataclass(frozen=True)
class Suite:
    """`load` takes the user's `--data`. `slices` names the example labels that are scored apart."""

    description: str
    load: Callable[[Path | None], Dataset]
    metrics: tuple[str, ...]
    models: tuple[str, ...]
    floors: tuple[str, ...]
    slices: tuple[str, ...] = ()
    split: str = "test"


def split_name(typed: str) -> str:
    return _SPLIT_SPELLINGS.get(typed.lower(), typed.lower())
