"""Files of predictions and references, and joining them to examples by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from harness.errors import InputError, name_some
from harness.files import hash_value
from harness.notes import collected_notes, note
from harness.records import Context, Conversation, Document, Example, Grounding, Passage, Prediction
from harness.split import Split
from harness.text import normalize
from harness.userfiles import dialdoc, mtrag
from harness.userfiles.lists import listed_texts, looks_like_list
from harness.userfiles.order import check_order
from harness.userfiles.row import Formatted, Row
from harness.userfiles.tables import read_table

_REFERENCE = re.compile(r"reference(?:s|[ _-]?[0-9]+)?")
_READ = ("id", "conversation", "document", "grounding", "gold_grounding", "passages")
# What `harness data export` also writes, for a system to read.
_EXPORTED = ("document_id", "history", "responder", "gold_document", "gold_passages")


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
class PredictionFile:
    """A file's rows by id. A file without ids has its rows numbered from 1.

    `notes` say what was guessed or left out in reading it.
    """

    path: Path
    rows: dict[str, Row]
    has_ids: bool
    columns: frozenset[str]
    notes: tuple[str, ...] = ()

    @classmethod
    def read(cls, path: Path, column: str) -> "PredictionFile":
        with collected_notes() as notes:
            found = read_table(path, column)
            if dialdoc.is_task_file(found):
                found = dialdoc.in_our_columns(path, found, column)
            elif mtrag.is_task_file(found):
                found = mtrag.in_our_columns(path, found)
            columns = frozenset(name for row in found for name in row.cells)
            _note_unread(path, found, columns)
            if held := sorted(filter(_REFERENCE.fullmatch, columns)):
                found = [_gathered(path, row, held) for row in found]
                columns |= {"reference"}
        has_ids = "id" in columns
        return cls(path, _by_id(path, found, has_ids), has_ids, columns, tuple(notes))

    def has(self, column: str) -> bool:
        return column in self.columns or f"{column}s" in self.columns

    @property
    def has_evidence(self) -> bool:
        return "grounding" in self.columns or "passages" in self.columns

    @property
    def responds(self) -> bool:
        """A file of groundings or rankings alone has no responses."""
        return self.has("prediction") or not self.has_evidence

    def predictions(
        self, ids: Sequence[str] | None, examples: Split, owner: str
    ) -> list[Prediction]:
        """One for each of the examples. `ids` is their order, for a file without any, if known.

        `owner` says whose examples they are.
        """
        rows = self._joined(ids, examples, owner)
        responds, passages = self.responds, examples.collection
        ranks = bool(passages) and "passages" in self.columns
        grounds = "grounding" in self.columns and any(each.grounding for each in examples.examples)
        for column, used in (("passages", ranks), ("grounding", grounds)):
            if column in self.columns and not used:
                sentence = f"The examples have no gold {column}, so that column is not scored in"
                note(sentence, [self.path.name])
        found = [
            Prediction(
                row.text("prediction") if responds else "",
                passages=_ranking(row, passages.passages) if ranks and passages else None,
                grounding=row.text("grounding", null="") if grounds else None,
            )
            for row in (rows[example.id] for example in examples.examples)
        ]
        self._refuse_if_document(found, examples)
        if self.has("reference"):
            self._compare_references(rows, examples, owner)
        if responds and not self.has_ids and list(rows) != list(self.rows):
            texts = {name: row.text("prediction") for name, row in rows.items()}
            check_order(self.path, texts, examples.examples)
        return found

    def _joined(self, ids: Sequence[str] | None, examples: Split, owner: str) -> dict[str, Row]:
        if self.has_ids:
            known = dict.fromkeys(each.id for each in examples.examples)
            if unknown := [name for name in self.rows if name not in known]:
                raise InputError(
                    f"{self.path} has ids that are not in {owner}: {name_some(unknown)}"
                )
            if missing := [name for name in ids or known if name not in self.rows]:
                raise InputError(f"{self.path} lacks ids of {owner}: {name_some(missing)}")
            return self.rows
        if ids is None:
            raise InputError(
                f"{self.path} has no ids, and the order of the rows of {owner} is not stored; "
                "add an id column, or name their file with --references"
            )
        rows = list(self.rows.values())
        blank = [
            n for n, row in enumerate(rows) if not "".join(map(str, row.cells.values())).strip()
        ]
        # A blank line among the others could be an empty prediction, or one line too many.
        if len(rows) < len(ids) or (
            len(rows) > len(ids) and blank != list(range(len(ids), len(rows)))
        ):
            hint = f"; {rows[blank[0]].place} is blank" if blank else ""
            count = f"{len(rows):,} rows without ids, for the {len(ids):,} of {owner}"
            raise InputError(f"{self.path} has {count}{hint}")
        return dict(zip(ids, rows, strict=False))

    def _compare_references(self, rows: dict[str, Row], examples: Split, owner: str) -> None:
        """Where other references are scored against, the file's own show whether rows line up."""
        # Mostly they are the same to the letter, which is far quicker to see.
        unlike = (
            e.id
            for e in examples.examples
            if tuple(rows[e.id].cells.get("reference", ())) != e.references
        )
        if not (own := {name: set(_given_references(rows[name])) for name in unlike}):
            return
        used = {each.id: set(map(normalize, each.references)) for each in examples.examples}
        if not (differing := [name for name in own if not own[name] <= used[name]]):
            return
        owners = {text for texts in used.values() for text in texts}
        if not self.has_ids and all(own[name] <= owners for name in differing):
            raise InputError(
                f"{rows[differing[0]].place} has the reference of another example of {owner}, "
                "so the rows are in another order; add an id column"
            )
        note(
            f"{len(differing):,} rows have other references than those scored against, in",
            [self.path.name],
        )

    def _refuse_if_document(self, found: Sequence[Prediction], examples: Split) -> None:
        """Systems that search the documents would find this file's answers there."""
        if self.path.suffix.lower() != ".txt":
            return
        stem, passages = normalize(self.path.stem), examples.collection or ()
        bodies = [p.text[p.body :] for p in passages if p.document.rpartition("/")[2] == stem]
        if bodies and "".join(" ".join(bodies).split()) == "".join(
            normalize(" ".join(each.text for each in found)).split()
        ):
            raise InputError(
                f"{self.path} is among the suite's documents; move it out of their folder"
            )

    def references(self) -> dict[str, tuple[str, ...]]:
        return {name: _references(row) for name, row in self.rows.items()}

    def with_references_of(self, other: "PredictionFile") -> "PredictionFile":
        """A further file of references may leave some of them blank."""
        if self.rows.keys() != other.rows.keys():
            lone = name_some(sorted(self.rows.keys() ^ other.rows.keys()))
            raise InputError(f"only one of {self.path} and {other.path} has the rows {lone}")
        if self.has_ids != other.has_ids and list(self.rows) != list(other.rows):
            raise InputError(f"only one of {self.path} and {other.path} has ids; give both theirs")
        both = {
            n: row.texts("reference") + other.rows[n].texts("reference")
            for n, row in self.rows.items()
        }
        rows = {
            n: replace(row, cells=row.cells | {"reference": both[n]})
            for n, row in self.rows.items()
        }
        return replace(self, rows=rows, notes=self.notes + other.notes)

    def as_split(self, with_documents: bool) -> Split:
        """Sorted, so that the order of the rows changes no score or interval."""
        grounded, talks = "gold_grounding" in self.columns, dict[str, list[Example]]()
        documented = with_documents and "document" in self.columns
        grouped = "conversation" in self.columns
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


def _note_unread(path: Path, rows: Sequence[Row], columns: frozenset[str]) -> None:
    response = "prediction" if "prediction" in columns else "predictions"
    known = {response, *_READ, *_EXPORTED, *(["labels"] if "history" in columns else [])}
    if unread := sorted(n for n in columns if n not in known and not _REFERENCE.fullmatch(n)):
        note("These columns are not read", [f"{name} in {path.name}" for name in unread])
    texts = [name for name in columns if name == response or _REFERENCE.fullmatch(name)]
    if any(isinstance(row.cells.get(name), Formatted) for row in rows for name in texts):
        note(
            "Some texts are numbers or truth values to the spreadsheet, and were read without "
            "their format, as 0.5 for 50%. Format the cells as text in",
            [path.name],
        )
    said = [cell for row in rows if isinstance(cell := row.cells.get(response), str)]
    if any("\x1b" in cell or "\0" in cell for cell in said):
        note("Colour codes or NULs were scored as part of the predictions in", [path.name])
    if said and all(map(looks_like_list, said)):
        note("The predictions look like lists, and were scored as they are written in", [path.name])


def _gathered(path: Path, row: Row, columns: Sequence[str]) -> Row:
    """reference, references, reference_1 and so on are one list."""
    if not (held := [name for name in columns if name in row.cells]):
        return row
    texts = []
    for name in held:
        cell = row.cells[name]
        if isinstance(cell, list):
            texts += cell
        elif not (isinstance(cell, str) and looks_like_list(cell)):
            texts.append("" if cell is None else cell)
        elif row.from_json:
            note("Lists within JSON strings were each read as one reference in", [path.name])
            texts.append(cell)
        else:
            note("Cells in brackets were read as lists of references in", [path.name])
            texts += listed_texts(row.text(name), row.place)
    return Row(row.place, row.cells | {"reference": texts}, row.number, row.from_json)


def _document(text: str) -> Document:
    name = hash_value(text := normalize(text))[:12]
    return Document(name, name, text)


def _given_references(row: Row) -> list[str]:
    """With other references to score against, a row's own need not be there, or be text."""
    cells = row.cells.get("reference", ())
    return [text for cell in cells if isinstance(cell, str) and (text := normalize(cell))]


def _references(row: Row) -> tuple[str, ...]:
    if texts := tuple(filter(None, map(normalize, row.texts("reference")))):
        return texts
    raise InputError(f"{row.place}: the reference is blank; fill it in or remove the row")


def _ranking(row: Row, passages: Sequence[Passage]) -> list[Passage]:
    names = " ".join(row.texts("passages")).translate(str.maketrans("[],;'\"", " " * 6)).split()
    for name in names:
        if not (name.isascii() and name.isdigit() and len(name) < 10 and int(name) < len(passages)):
            raise InputError(
                f"{row.place}: {name[:40]!r} is not a passage's id; "
                "`harness data export --passages` lists them"
            )
    return [passages[int(name)] for name in names]
