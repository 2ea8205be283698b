"""A stage: a unit of stored work, named by everything that affects its result."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from harness.files import hash_value
from harness.split import Split
from harness.store.store import Facts
from harness.usercode import UserCode


@dataclass(frozen=True)
class Job:
    """`output` starts empty. `scratch` holds whatever an interrupted attempt left there.

    `device` is the user's choice, for a stage that has none in its key.
    """

    label: str
    output: Path
    scratch: Path
    inputs: Mapping[str, Path]
    device: str = "auto"


@dataclass(frozen=True, eq=False)
class Stage(ABC):
    """A subclass is a frozen dataclass, and every one of its fields is in its key.

    A field that holds a stage stands for the hash of that stage's output, a split for its
    fingerprint, and an object with an `identity()` for what that returns. Raise `version` when
    the same inputs would give another result.
    """

    kind: ClassVar[str]
    version: ClassVar[int] = 1
    # Whether it asks a model for answers, and so may depend on a service that no key covers.
    asks_model: ClassVar[bool] = False

    @abstractmethod
    def run(self, job: Job) -> Facts | None:
        """Write into `job.output`. Whatever varies between equal runs goes in the facts instead."""

    @property
    def title(self) -> str:
        """Its name in a plan."""
        return self.kind

    @property
    def shared(self) -> bool:
        """Whether all of torchrun's processes run it together."""
        return False

    @property
    def code(self) -> UserCode | None:
        """The user's code that it runs, which is watched meanwhile."""
        return None

    @property
    def files_in_key(self) -> Sequence[Path]:
        """Files and folders that need no watching."""
        return ()

    @property
    def remote(self) -> bool:
        """Whether it is known beforehand to ask a service."""
        return False

    @cached_property
    def recipe(self) -> str:
        """A name by which another process knows it, before anything has run."""
        earlier = {role: each.recipe for role, each in self.upstream().items()}
        return hash_value([self.kind, self.version, self.identity(), earlier])

    def upstream(self) -> dict[str, "Stage"]:
        return {name: value for name, value in self._fields().items() if isinstance(value, Stage)}

    def identity(self) -> dict[str, Any]:
        values = self._fields().items()
        return {name: _identity(value) for name, value in values if not isinstance(value, Stage)}

    def _fields(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


def _identity(value: Any) -> Any:
    if isinstance(value, Split):
        return value.fingerprint
    return value.identity() if hasattr(value, "identity") else value


@dataclass(frozen=True)
class Pipeline:
    """The ends of a system's graph of stages.

    `outputs` has the stage that writes `predictions`, and if the system can score references,
    those that write `likelihood` and its shuffled forms. With retrieval, `evidence` is the one
    whose rows have the ranking and the grounding; a retriever has no other. `earlier_training` is
    that of the stages before the last, by role. `length` fits the responses' length.
    """

    outputs: Mapping[str, Stage]
    training: Stage | None = None
    earlier_training: Mapping[str, Stage] = field(default_factory=dict)
    length: Stage | None = None
