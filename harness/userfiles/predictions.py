"""Files of predictions and references, and joining them to examples by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from harness.errors import InputError, name_some
from harness.files import hash_value
from harness.records import Context, Conversation, Document, Example, Grounding, Passage, Prediction
from harness.suites.split import Split
from harness.text import normalize
from harness.userfiles import dialdoc
from harness.userfiles.row import Row
from harness.userfiles.tables import read_table

_NUMBERED_REFERENCE = re.compile(r"reference[ _-]?[0-9]+")


def read_by_id(path: Path) -> dict[str, Row]:
    return _by_id(path, read_table(path, "id"), has_ids=True)


def _by_id(path: Path, found: Sequence[Row], has_ids: bool) -> dict[str, Row]:
    if not found:
        raise InputError(f"{path} has no rows")
    rows: dict[str, Row] = {}
    for number, row in enumerate(found, 1):
        name = row.name("id") if has_ids else str(number)
        if name in rows:
            raise InputError(f"{row.place} repeats the id {name!r} of {rows[name].place}")
        rows[name] = row
    return rows


@dataclass(frozen=True)
class Sheet:
    """A file's rows by id. A file without ids has its rows numbered from 1."""

    path: Path
    rows: dict[str, Row]
    has_ids: bool
    columns: frozenset[str]

    @classmethod
    def read(cls, path: Path, column: str) -> "Sheet":
        found = read_table(path, column)
        if dialdoc.is_task_file(found):
            found = dialdoc.in_our_columns(path, found, column)
        columns = frozenset(name for row in found for name in row.cells)
        if numbered := sorted(filter(_NUMBERED_REFERENCE.fullmatch, columns)):
            found, columns = [_gathered(row, numbered) for row in found], columns | {"reference"}
        return cls(path, _by_id(path, found, "id" in columns), "id" in columns, columns)

    def has(self, column: str) -> bool:
        return column in self.columns or f"{column}s" in self.columns

    @property
    def has_evidence(self) -> bool:
        return "grounding" in self.columns or "passages" in self.columns

    @property
    def responds(self) -> bool:
        """A file of groundings or rankings alone has no responses."""
        return self.has("prediction") or not self.has_evidence

    def predictions(self, ids: Sequence[str], examples: Split, owner: str) -> list[Prediction]:
        """One for each of the examples. `ids` is the order of a file without any.

        `owner` says whose examples they are.
        """
        rows = self.rows
        if self.has_ids:
            known = set(ids)
            if unknown := [name for name in rows if name not in known]:
                raise InputError(
                    f"{self.path} has ids that are not in {owner}: {name_some(unknown)}"
                )
            if missing := [name for name in ids if name not in rows]:
                raise InputError(f"{self.path} lacks ids of {owner}: {name_some(missing)}")
        elif len(rows) != len(ids):
            raise InputError(
                f"{self.path} has {len(rows):,} rows without ids, for the {len(ids):,} of {owner}"
            )
        else:
            rows = dict(zip(ids, rows.values(), strict=True))
        responds, passages = self.responds, examples.collection
        ranks = bool(passages) and "passages" in self.columns
        grounds = "grounding" in self.columns and any(each.grounding for each in examples.examples)
        return [
            Prediction(
                row.text("prediction") if responds else "",
                passages=_ranking(row, passages.passages) if ranks and passages else None,
                grounding=row.text("grounding", null="") if grounds else None,
            )
            for row in (rows[example.id] for example in examples.examples)
        ]

    def references(self) -> dict[str, tuple[str, ...]]:
        return {name: _references(row) for name, row in self.rows.items()}

    def with_references_of(self, other: "Sheet") -> "Sheet":
        """A further file of references may leave some of them blank."""
        if self.rows.keys() != other.rows.keys():
            lone = name_some(sorted(self.rows.keys() ^ other.rows.keys()))
            raise InputError(f"only one of {self.path} and {other.path} has the rows {lone}")
        both = {
            n: row.texts("reference") + other.rows[n].texts("reference")
            for n, row in self.rows.items()
        }
        rows = {
            n: replace(row, cells=row.cells | {"reference": both[n]})
            for n, row in self.rows.items()
        }
        return replace(self, rows=rows)

    def as_split(self, with_documents: bool) -> Split:
        """Sorted, so that the order of the rows changes no score or interval."""
        grounded, talks = "gold_grounding" in self.columns, dict[str, list[Example]]()
        documented, grouped = (
            with_documents and "document" in self.columns,
            "conversation" in self.columns,
        )
        answered, document = self.has("reference") or not (grounded or documented), cache(_document)
        for name, row in sorted(self.rows.items()):
            talk = row.name("conversation") if grouped else name
            gold = normalize(row.text("gold_grounding", null="")) if grounded else ""
            references = _references(row) if answered else ()
            example = Example(
                Context(name, (), "", document(row.name("document")) if documented else None),
                references,
                talk,
                (),
                Grounding(gold) if gold else None,
            )
            talks.setdefault(talk, []).append(example)
        return Split("given", tuple(Conversation(t, (), tuple(talks[t])) for t in sorted(talks)))


def _gathered(row: Row, numbered: Sequence[str]) -> Row:
    """reference_1, reference_2 and so on are one list."""
    plain = row.texts("reference") if {"reference", "references"} & row.cells.keys() else []
    more = [row.text(name, null="") for name in numbered if name in row.cells]
    return replace(row, cells=row.cells | {"reference": plain + more})


def _document(text: str) -> Document:
    name = hash_value(text := normalize(text))[:12]
    return Document(name, name, text)


def _references(row: Row) -> tuple[str, ...]:
    if texts := tuple(filter(None, map(normalize, row.texts("reference")))):
        return texts
    raise InputError(f"{row.place}: the reference is blank; fill it in or remove the row")


def _ranking(row: Row, passages: Sequence[Passage]) -> list[Passage]:
    names = " ".join(row.texts("passages")).translate(str.maketrans("[],;", "    ")).split()
    for name in names:
        if not (name.isascii() and name.isdigit() and len(name) < 10 and int(name) < len(passages)):
            raise InputError(
                f"{row.place}: {name[:40]!r} is not a passage's id; "
                "`harness data export --passages` lists them"
            )
    return [passages[int(name)] for name in names]
