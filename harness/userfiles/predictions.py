"""Files of predictions and references, and joining them to examples by id."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError, name_some
from harness.notes import collected_notes, note
from harness.records import Chunk, Example, Passage, Prediction
from harness.split import Split
from harness.text import normalize
from harness.userfiles import dialdoc, logs, mtrag
from harness.userfiles.fields import is_blank
from harness.userfiles.lists import listed_texts, looks_like_list
from harness.userfiles.logs import Exchange
from harness.userfiles.order import check_order
from harness.userfiles.pairing import asked_in, asks_the_same, pair_by_question
from harness.userfiles.row import Formatted, Row
from harness.userfiles.tables import read_table

_REFERENCE = re.compile(r"reference(?:s|[ _-]?[0-9]+)?")
_READ = ("id", "conversation", "document", "grounding", "gold_grounding", "passages")
# What `harness data export` also writes, for a system to read.
_EXPORTED = ("document_id", "history", "responder", "gold_document", "gold_passages", "gold_ids")


def read_by_id(path: Path) -> dict[str, Row]:
    return _by_id(path, read_table(path, "id"), has_ids=True)


def _by_id(
    path: Path, found: Sequence[Row], has_ids: bool, names: Sequence[str] = ()
) -> dict[str, Row]:
    if not found:
        raise InputError(f"{path} has no rows")
    rows: dict[str, Row] = {}
    for number, row in enumerate(found):
        name = row.name("id") if has_ids else names[number] if names else str(number + 1)
        if name in rows:
            raise InputError(f"{row.place} repeats the id {name!r} of {rows[name].place}")
        rows[name] = row
    return rows


class Target(NamedTuple):
    """The examples to join rows to. `owner` says whose they are, for errors.

    `order` is that of a file without ids, if it is known. With `partial`, they are the few that
    the user listed, and a file may have more. A `suite` has its own wording of each question.
    """

    examples: Split
    order: Sequence[str] | None
    owner: str
    partial: bool = False
    suite: bool = False


@dataclass(frozen=True)
class PredictionFile:
    """A file's rows by id. Those without are named after their questions, or numbered from 1.

    `notes` say what was guessed or left out in reading it. Only a log has `exchanges`.
    """

    path: Path
    rows: dict[str, Row]
    has_ids: bool
    columns: frozenset[str]
    notes: tuple[str, ...] = ()
    exchanges: dict[str, Exchange] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path, column: str) -> "PredictionFile":
        exchanges: list[Exchange] = []
        with collected_notes() as notes:
            found = read_table(path, column, also=logs.HEADERS)
            if dialdoc.is_task_file(found):
                found = dialdoc.in_our_columns(path, found, column)
            elif mtrag.is_task_file(found):
                found = mtrag.in_our_columns(path, found)
            else:
                found = logs.in_our_columns(found, column)
            columns = frozenset(name for row in found for name in row.cells)
            _note_unread(path, found, columns)
            if logs.is_log(columns):
                logged = logs.read_log(path, found, column)
                found, exchanges = [row for row, _ in logged], [each for _, each in logged]
                columns = frozenset(name for row in found for name in row.cells)
            if held := sorted(filter(_REFERENCE.fullmatch, columns)):
                found = [_gathered(path, row, held) for row in found]
                columns |= {"reference"}
        has_ids, names = "id" in columns, []
        if not has_ids and exchanges and exchanges[0].turns:
            names = logs.names_by_question(exchanges, list(map(_given_references, found)))
        rows = _by_id(path, found, has_ids, names)
        by_name = dict(zip(rows, exchanges, strict=False))
        return cls(path, rows, has_ids, columns, tuple(notes), by_name)

    @property
    def asks(self) -> bool:
        """Whether its rows have questions. Either all do, or none."""
        return any(each.turns for each in self.exchanges.values())

    def has(self, column: str) -> bool:
        return column in self.columns or f"{column}s" in self.columns

    @property
    def has_evidence(self) -> bool:
        return "grounding" in self.columns or "passages" in self.columns

    @property
    def responds(self) -> bool:
        """A file of groundings, rankings or contexts alone has no responses."""
        retrieves = self.has_evidence or bool(self.columns & {"contexts", "context_ids"})
        return self.has("prediction") or not retrieves

    def predictions(self, target: Target) -> list[Prediction]:
        """One for each of the examples."""
        examples, names = target.examples, self.joined(target)
        rows = {example: self.rows[name] for example, name in names.items()}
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
        if self.exchanges:
            logged = [self.exchanges[names[each.id]] for each in examples.examples]
            found = self._with_what_was_logged(found, logged, target)
        self._refuse_if_document(found, examples)
        if self.has("reference"):
            self._compare_references(rows, examples, target.owner)
        by_order = not (self.has_ids or (self.asks and _have_questions(examples)))
        if responds and by_order and list(rows) != list(self.rows):
            texts = {name: row.text("prediction") for name, row in rows.items()}
            check_order(self.path, texts, examples.examples)
        return found

    def _with_what_was_logged(
        self, found: Sequence[Prediction], logged: Sequence[Exchange], target: Target
    ) -> list[Prediction]:
        pairs = zip(logged, target.examples.examples, strict=True)
        if count := sum(not _has_history_of(each, example) for each, example in pairs):
            note(
                f"{count:,} responses followed other answers from the assistant than those that "
                "raters and judges see as their history, in",
                [self.path.name],
            )
        texts = _texts_by_id(target.examples, logged)
        return [
            replace(
                own,
                contexts=_with_texts(each.contexts, texts),
                seconds=each.seconds,
                tokens=each.tokens,
            )
            for own, each in zip(found, logged, strict=True)
        ]

    def joined(self, target: Target) -> dict[str, str]:
        """The name of each example's row, by the example's id."""
        by_question = self.asks and _have_questions(target.examples)
        try:
            if self.has_ids:
                names = self._by_their_ids(target)
            elif by_question:
                return self._by_question(target)
            else:
                return self._by_order(target)
        except InputError as error:
            if not (by_question and (names := self._otherwise(target))):
                raise error
            return names
        if by_question:
            self._compare_questions(names, target)
        return names

    def _by_their_ids(self, target: Target) -> dict[str, str]:
        known = {each.id: each.id for each in target.examples.examples}
        unknown = [name for name in self.rows if name not in known]
        if unknown and not target.partial:
            raise InputError(
                f"{self.path} has ids that are not in {target.owner}: {name_some(unknown)}"
            )
        if missing := [name for name in target.order or known if name not in self.rows]:
            raise InputError(f"{self.path} lacks ids of {target.owner}: {name_some(missing)}")
        return known

    def _by_question(self, target: Target) -> dict[str, str]:
        references = {name: tuple(_given_references(row)) for name, row in self.rows.items()}
        examples = target.examples.examples
        return pair_by_question(
            self.path, self.exchanges, references, examples, target.owner, target.partial
        )

    def _otherwise(self, target: Target) -> dict[str, str] | None:
        """Ids may be a tracer's, new in each run. Repeated questions may come in the same order."""
        try:
            names = self._by_question(target) if self.has_ids else self._by_order(target)
        except InputError:
            return None
        if self.has_ids:
            sentence = "Rows were paired by their questions, as the ids are other ones in"
            note(sentence, [self.path.name])
            return names
        examples = target.examples.examples
        if all(asks_the_same(self.exchanges[names[each.id]], each) for each in examples):
            return names
        known = {asked_in(each)[-1:] for each in examples}
        if target.suite and not any(e.asked[-1:] in known for e in self.exchanges.values()):
            sentence = "No question is the suite's, so rows were paired by their order in"
            note(sentence, [self.path.name])
            return names
        return None

    def _compare_questions(self, names: dict[str, str], target: Target) -> None:
        examples = target.examples.examples
        unlike = [e for e in examples if not asks_the_same(self.exchanges[names[e.id]], e)]
        if not unlike:
            return
        known = {asked_in(each)[-1:] for each in examples}
        for example in unlike:
            own = self.exchanges[names[example.id]].asked[-1:]
            moved = own in known and own != asked_in(example)[-1:]
            if moved or not target.suite:
                raise InputError(
                    f"{self.rows[names[example.id]].place} has the id {example.id!r}, for which "
                    f"the user says something else in {target.owner}; correct the ids, or remove "
                    "them to pair the rows by their questions"
                )
        note(f"{len(unlike):,} rows have other questions than the suite's, in", [self.path.name])

    def _by_order(self, target: Target) -> dict[str, str]:
        ids, owner = target.order, target.owner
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
        return dict(zip(ids, self.rows, strict=False))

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
        both = {n: [*_references(row), *_references(other.rows[n])] for n, row in self.rows.items()}
        rows = {
            n: replace(row, cells=row.cells | {"reference": both[n]})
            for n, row in self.rows.items()
        }
        return replace(self, rows=rows, notes=self.notes + other.notes)


def _have_questions(examples: Split) -> bool:
    return any(each.context.turns for each in examples.examples)


def _has_history_of(exchange: Exchange, example: Example) -> bool:
    """Whether all that the example shows the assistant to have said is what it did say."""
    context, own = example.context, {turn.text for turn in exchange.turns}
    said = (turn.text for turn in context.turns if turn.speaker == context.responder)
    return not exchange.whole or own.issuperset(said)


def _texts_by_id(examples: Split, logged: Sequence[Exchange]) -> dict[str | None, str]:
    """The suite's texts, if any context is logged by its id alone."""
    wanted = {chunk.id for each in logged for chunk in each.contexts or () if not chunk.text}
    parts: dict[str | None, list[str]] = {}
    for passage in (examples.collection or ()) if wanted else ():
        if passage.document in wanted:
            parts.setdefault(passage.document, []).append(passage.text[passage.body :])
    return {name: " ".join(own) for name, own in parts.items()}


def _with_texts(
    contexts: Sequence[Chunk] | None, texts: dict[str | None, str]
) -> Sequence[Chunk] | None:
    if not (contexts and texts):
        return contexts
    return [each if each.text else Chunk(texts.get(each.id, ""), each.id) for each in contexts]


def _note_unread(path: Path, rows: Sequence[Row], columns: frozenset[str]) -> None:
    response = "prediction" if "prediction" in columns else "predictions"
    known = {response, *_READ, *_EXPORTED, *(["labels"] if "history" in columns else [])}
    if logs.is_log(columns):
        known |= {*logs.COLUMNS, *(name for name in columns if name.startswith("labels."))}
        if "latency" in columns:
            note("A latency needs its unit: name the column seconds or latency_ms in", [path.name])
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
            texts.append("" if is_blank(cell) else cell)
        elif row.from_json:
            note("Lists within JSON strings were each read as one reference in", [path.name])
            texts.append(cell)
        else:
            note("Cells in brackets were read as lists of references in", [path.name])
            texts += listed_texts(row.text(name), row.place)
    return Row(row.place, row.cells | {"reference": texts}, row.number, row.from_json)


def _given_references(row: Row) -> list[str]:
    """With other references to score against, a row's own need not be there, or be text."""
    cells = row.cells.get("reference", ())
    return [text for cell in cells if isinstance(cell, str) and (text := normalize(cell))]


def _references(row: Row) -> tuple[str, ...]:
    texts = row.texts("reference") if "reference" in row.cells else ()
    return tuple(filter(None, map(normalize, texts)))


def _ranking(row: Row, passages: Sequence[Passage]) -> list[Passage]:
    names = " ".join(row.texts("passages")).translate(str.maketrans("[],;'\"", " " * 6)).split()
    for name in names:
        if not (name.isascii() and name.isdigit() and len(name) < 10 and int(name) < len(passages)):
            raise InputError(
                f"{row.place}: {name[:40]!r} is not a passage's id; "
                "`harness data export --passages` lists them"
            )
    return [passages[int(name)] for name in names]
