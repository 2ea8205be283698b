"""Files of predictions and references, and joining them to examples by id."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from harness.errors import InputError, name_some
from harness.records import Context, Conversation, Example
from harness.suites.split import Split
from harness.text import normalize
from harness.userfiles.row import Row
from harness.userfiles.tables import read_table


@dataclass(frozen=True)
class Sheet:
    """A file's rows by id. A file without ids has its rows numbered from 1."""

    path: Path
    rows: dict[str, Row]
    has_ids: bool

    @classmethod
    def read(cls, path: Path, column: str) -> "Sheet":
        found = read_table(path, column)
        if not found:
            raise InputError(f"{path} has no rows")
        has_ids = any("id" in row.cells for row in found)
        rows: dict[str, Row] = {}
        for number, row in enumerate(found, 1):
            name = row.name("id") if has_ids else str(number)
            if name in rows:
                raise InputError(f"{row.place} repeats the id {name!r} of {rows[name].place}")
            rows[name] = row
        return cls(path, rows, has_ids)

    def predictions(self, ids: Sequence[str], owner: str) -> list[str]:
        """One for each id, in their order. `owner` says whose ids they are."""
        rows = list(self.rows.values())
        if self.has_ids:
            known = set(ids)
            if unknown := [name for name in self.rows if name not in known]:
                raise InputError(
                    f"{self.path} has ids that are not in {owner}: {name_some(unknown)}"
                )
            if missing := [name for name in ids if name not in self.rows]:
                raise InputError(f"{self.path} lacks ids of {owner}: {name_some(missing)}")
            rows = [self.rows[name] for name in ids]
        elif len(rows) != len(ids):
            raise InputError(
                f"{self.path} has {len(rows):,} rows without ids, for the {len(ids):,} of {owner}"
            )
        return [row.text("prediction") for row in rows]

    @property
    def has_references(self) -> bool:
        return any({"reference", "references"} & row.cells.keys() for row in self.rows.values())

    @property
    def has_conversations(self) -> bool:
        return any("conversation" in row.cells for row in self.rows.values())

    def references(self) -> dict[str, tuple[str, ...]]:
        return {name: _references(row) for name, row in self.rows.items()}

    def as_split(self) -> Split:
        """Sorted, so that the order of the rows changes no score or interval."""
        grouped, talks = self.has_conversations, dict[str, list[Example]]()
        for name, references in sorted(self.references().items()):
            talk = self.rows[name].name("conversation") if grouped else name
            talks.setdefault(talk, []).append(Example(Context(name, (), ""), references, talk))
        return Split("given", tuple(Conversation(t, (), tuple(talks[t])) for t in sorted(talks)))


def _references(row: Row) -> tuple[str, ...]:
    if texts := tuple(filter(None, map(normalize, row.texts("reference")))):
        return texts
    raise InputError(f"{row.place}: the reference is blank; fill it in or remove the row")
