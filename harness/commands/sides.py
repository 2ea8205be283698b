"""The sides of `harness compare`: stored systems, and files that are scored for the occasion."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from os.path import isfile
from pathlib import Path
from typing import Any

from harness.analysis.comparison import SystemsFailed
from harness.analysis.gate import Version
from harness.commands.comparing import comparer_of
from harness.commands.score import PathName, read_with_key, score_beside, score_sheets
from harness.errors import HarnessError, InputError
from harness.runs.executor import Executor
from harness.runs.metric_plan import with_metrics
from harness.runs.scoring_stages import Measure
from harness.store.failures import open_failures
from harness.store.results import Result
from harness.store.selection import StoredResults
from harness.store.store import MARKER, Store, StoredStage
from harness.userfiles.predictions import read_by_id


@dataclass(frozen=True)
class Side:
    """`rows` are the systems meant: one, or with `whole` all of a store's.

    `chosen` has the positions of the examples to use, if not all of the stored ones.
    """

    stored: StoredResults
    rows: dict[str, list[Result]]
    whole: bool = False
    chosen: Sequence[int] | None = None

    @property
    def systems(self) -> list[str]:
        """The rows without the floors, unless there is nothing else."""
        return [n for n, seeds in self.rows.items() if not seeds[0].info.floor] or list(self.rows)

    def version(self, row: str, name: str, metrics: Sequence[str]) -> Version:
        """With these metrics, which are measured if they are new, or else with its stored ones."""
        store, examples, seeds = self.stored.store, self.stored.examples, self.rows[row]
        if metrics:
            try:
                seeds = [with_metrics(store, each, examples, metrics) for each in seeds]
            except HarnessError as error:
                raise InputError(str(error)) from error
        comparer = comparer_of(store, seeds, examples, self.chosen)
        outdated = any(each.competes_with(seed) for each in comparer.failures for seed in seeds)
        return Version(replace(comparer.comparison().systems[0], name=name), comparer, outdated)

    def failures(self, title: str) -> Iterator[str]:
        """Of its systems. A store also answers for any other that failed after they were run."""
        results = [result for seeds in self.rows.values() for result in seeds]
        models = [each for each in results if not each.info.floor] or results
        for failure in open_failures(self.stored.store, results[0].evaluation):
            own = any(failure.row == each.info.row for each in results)
            if own or (self.whole and failure.time > max(each.time for each in models)):
                yield f"the last run of {failure.label} in {title} failed: {failure.why}"


class _ScratchStore(Store):
    """It copies a measurement that the user's store has, since a model's may take minutes."""

    def __init__(self, root: Path, users: Path) -> None:
        super().__init__(root)
        self._users = Store(users) if isfile(users / MARKER) else None

    def find(
        self, key: str, *, set_damaged_aside: bool = False, **choice: Any
    ) -> StoredStage | None:
        if found := super().find(key, set_damaged_aside=set_damaged_aside, **choice):
            return found
        if (
            self._users
            and key.startswith(Measure.kind)
            and (found := self._users.find(key, **choice))
        ):
            shutil.copytree(found.folder, self.stages / found.name, dirs_exist_ok=True)
            return self.stage(found.name)
        return None


@dataclass(frozen=True)
class Sources:
    """Where the sides' results and examples come from."""

    store: PathName
    suite: str | None
    data: PathName | None
    split: str | None
    references: PathName | Sequence[PathName]
    ids: PathName | None
    qrels: PathName | None

    def open(self, specs: Sequence[str], metrics: Sequence[str], scratch: Path) -> list[Side]:
        """Files are scored into `scratch`, with `metrics` or else the default ones."""
        sides = {spec: self._stored(spec) for spec in specs if not isfile(spec)}
        files = [spec for spec in dict.fromkeys(specs) if spec not in sides]
        if sides and self.qrels:
            raise InputError(
                "a stored system has its gold passages; give --qrels to `harness score`"
            )
        other, key = next(iter(sides.values()), None), None
        # A file pairs with a stored system on all of that system's examples.
        chosen = other.chosen if other else None
        if files and (self.suite or self.references or not other):
            ids = None if chosen else self.ids
            sheets, key = read_with_key(
                files, self.suite, self.data, self.split, self.references, ids, self.qrels, metrics
            )
        for number, file in enumerate(files):
            out = _ScratchStore(scratch / str(number), Path(self.store))
            try:
                if key:
                    score_sheets(Executor(out), [sheets[number]], key)
                elif other:
                    score_beside(
                        file, other.stored, next(iter(other.rows.values()))[0], metrics, out.root
                    )
            except SystemsFailed as error:  # which is no drop
                raise InputError(str(error)) from error
            sides[file] = Side(stored := StoredResults.open(out.root), stored.rows, chosen=chosen)
        return [sides[spec] for spec in specs]

    def _stored(self, spec: str) -> Side:
        if isfile(Path(spec, MARKER)):
            stored = StoredResults.open(spec, self.suite, self.split)
            return Side(stored, stored.rows, whole=True, chosen=self._chosen(stored))
        # A system's name may itself hold a colon, as hf:NAME does.
        places = [(spec[:n], spec[n + 1 :]) for n, each in enumerate(spec) if each == ":"]
        root, name = next((e for e in places if isfile(Path(e[0], MARKER))), (self.store, spec))
        if not isfile(Path(root, MARKER)):
            raise InputError(f"{spec} is not a file or a store, and there is no store at {root}")
        stored = StoredResults.open(root, self.suite, self.split)
        row = stored.one(name).info.row
        rows = {n: seeds for n, seeds in stored.rows.items() if seeds[0].info.row == row}
        return Side(stored, rows, chosen=self._chosen(stored))

    def _chosen(self, stored: StoredResults) -> list[int] | None:
        if not self.ids:
            return None
        examples = stored.examples.examples
        wanted = {
            each.id for each in stored.examples.only(list(read_by_id(Path(self.ids)))).examples
        }
        places = [place for place, each in enumerate(examples) if each.id in wanted]
        return places if len(places) < len(examples) else None
