"""The user's dialogues: lists of `messages`, or rows of a question and its answer."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError
from harness.files import hash_value
from harness.notes import note
from harness.records import Chunk, Labels
from harness.suites.own.layout import QUESTION_COLUMNS, SPLITS, Layout
from harness.suites.suite import split_name
from harness.text import normalize
from harness.userfiles import fields, mtrag
from harness.userfiles.messages import (
    ASSISTANT,
    MESSAGE_FIELDS,
    MESSAGE_LISTS,
    USER,
    ChatMessage,
    read_messages,
)
from harness.userfiles.qrels import Relevant, graded
from harness.userfiles.row import Row
from harness.userfiles.tables import read_table

_DOCUMENT_FIELDS = ("document", "documents", "document_id", "doc", "doc_id")
_GOLD_FIELDS = ("gold_passages", "reference_context_ids")
_REFERENCES = ("references", "reference")
# A row's right answer, where it has no reference.
_ANSWERS = ("ground_truth", "ground_truths", "expected_output", "answer", "response")
_ABOUT_THE_ANSWER = (*_REFERENCES, *_GOLD_FIELDS, "grounding", "answerable", "contexts")
_DIALOGUE_FIELDS = {"id", "_id", "split", "labels", "conversation", *_DOCUMENT_FIELDS}
_MESSAGE_FIELDS = {*MESSAGE_FIELDS, *_DOCUMENT_FIELDS, *_ABOUT_THE_ANSWER, "labels"}


class Message(NamedTuple):
    """`number` counts from 0 among all the messages as given. `others` are further references.

    `grounding` is None where it was not given, and empty where there is said to be none. `gold`
    are passages by their ids. An assistant's message without `text` is an answer still to be given.
    """

    number: int
    role: str
    text: str
    others: tuple[str, ...] = ()
    documents: tuple[str, ...] = ()
    grounding: str | None = None
    labels: Labels = ()
    gold: Relevant = ()
    answerable: bool | None = None
    contexts: tuple[Chunk, ...] | None = None
    history_only: bool = False


class Dialogue(NamedTuple):
    """`left_out` counts its system and tool messages, and `blank` those without any text.

    One that `is_question` has a single example, with its own id, and may be one of several in a
    `conversation`. `unanswered` is the answer that would follow a last message of the user's.
    """

    id: str
    place: str
    split: str | None
    labels: Labels
    messages: tuple[Message, ...]
    left_out: int = 0
    blank: int = 0
    is_question: bool = False
    conversation: str | None = None
    unanswered: Message | None = None

    @property
    def responses(self) -> list[int]:
        """The places of the assistant's messages that are examples."""
        return [
            place
            for place, each in enumerate(self.messages)
            if place and each.role == ASSISTANT and not each.history_only
        ]

    def example_id(self, place: int) -> str:
        return self.id if self.is_question else f"{self.id}_{self.messages[place].number}"

    def with_last_asked(self) -> "Dialogue":
        if not self.unanswered:
            return self
        return self._replace(messages=(*self.messages, self.unanswered), unanswered=None)


def read_dialogues(layout: Layout) -> list[Dialogue]:
    """In the order of the files and their rows."""
    found: dict[tuple[str | None, str], Dialogue] = {}
    unnamed: Counter[tuple[str | None, str]] = Counter()
    for path, split in layout.dialogues.items():
        for row in _rows(path):
            dialogue = _dialogue(row, split)
            if not dialogue.id:
                content = hash_value(list(map(_content, dialogue.messages)))[:10]
                unnamed[dialogue.split, content] += 1
                copy = unnamed[dialogue.split, content]
                dialogue = dialogue._replace(id=f"d{content}-{copy}" if copy > 1 else f"d{content}")
            if (first := found.setdefault((dialogue.split, dialogue.id), dialogue)) is not dialogue:
                raise InputError(f"{row.place} repeats the id {dialogue.id!r} of {first.place}")
    return list(found.values())


def _rows(path: Path) -> Iterator[Row]:
    rows = read_table(path, "question", ragged=True, also=(*QUESTION_COLUMNS, *MESSAGE_LISTS))
    for row in mtrag.in_our_columns(path, rows) if mtrag.is_task_file(rows) else rows:
        if "_id" in row.cells and "text" in row.cells:  # one of BEIR's queries
            cells = {"question" if name == "text" else name: row.cells[name] for name in row.cells}
            yield replace(row, cells=cells)
        else:
            yield row


def _content(message: Message) -> tuple[object, ...]:
    """What a dialogue without an id is named after. Users' files of predictions hold those ids."""
    number, role, text, others, documents, grounding = message[:6]
    document = documents[0] if len(documents) == 1 else documents or None
    return number, role, text, others, document, grounding or None


def _dialogue(row: Row, split: str | None) -> Dialogue:
    column = row.first_of(*MESSAGE_LISTS, *QUESTION_COLUMNS)
    if column in MESSAGE_LISTS or isinstance(row.cells[column], list):
        read = read_messages(row, column)
    else:
        read = [ChatMessage(0, USER, normalize(row.name(column)), False, Row(row.place, {}))]
    said = [_message(row, each) for each in read if each.role]
    kept = [each for each in said if each.text or (each.role == ASSISTANT and _is_described(each))]
    messages = _with_questions_fields(kept)
    dialogue = Dialogue(
        row.optional("id", "_id") or "",
        row.place,
        _split(row, split),
        fields.labels(row),
        messages,
        len(read) - len(said),
        len(said) - len(kept),
        conversation=row.optional("conversation"),
    )
    known = {column, *_DIALOGUE_FIELDS, *(n for n in row.cells if n.startswith("labels."))}
    if messages and messages[-1].role == USER:
        answers = () if row.cells.keys() & _REFERENCES else _ANSWERS
        answer = next((name for name in answers if name in row.cells), None)
        known |= {*_ABOUT_THE_ANSWER, *filter(None, [answer])}
        is_question = column not in MESSAGE_LISTS or bool(
            answer or row.cells.keys() & _ABOUT_THE_ANSWER
        )
        dialogue = _ending_with_the_user(dialogue, row, answer, is_question)
    elif messages and "answerable" in row.cells:
        known.add("answerable")
        own = Message(0, USER, "", answerable=fields.flag(row, "answerable"))
        dialogue = dialogue._replace(messages=(*messages[:-1], _filled(messages[-1], own)))
    if unread := sorted(row.cells.keys() - known):
        note("These fields of dialogues are not read", unread)
    return dialogue


def _split(row: Row, of_file: str | None) -> str | None:
    if not (own := row.optional("split")):
        return of_file
    if split_name(own) not in SPLITS or of_file not in (None, split_name(own)):
        raise InputError(f"{row.place}: the split is {own!r}, not {of_file or ' or '.join(SPLITS)}")
    return split_name(own)


def _ending_with_the_user(
    dialogue: Dialogue, row: Row, answer: str | None, is_question: bool
) -> Dialogue:
    """A row that describes one answer is one question, and its earlier messages are history."""
    asked = dialogue.messages[-1]
    own = _described(Message(asked.number + 1, ASSISTANT, "", documents=asked.documents), row)
    if answer:
        own = own._replace(others=_references(row, answer))
    own = _filled(own, asked)
    references = own.others or asked.others
    own = own._replace(text="".join(references[:1]), others=references[1:])
    if asked.history_only:
        return dialogue
    if not is_question:
        dialogue = dialogue._replace(unanswered=own)
        return dialogue.with_last_asked() if own.text or _is_described(own) else dialogue
    history = (each._replace(history_only=True) for each in dialogue.messages)
    return dialogue._replace(messages=(*history, own), is_question=True)


def _message(dialogue: Row, said: ChatMessage) -> Message:
    row, role = said.row, said.role or ""
    if unread := sorted(name for name in row.cells.keys() - _MESSAGE_FIELDS if row.cells[name]):
        note(f"These fields of the {role}'s messages are not read", unread)
    documents = _names(row, _DOCUMENT_FIELDS) or _names(dialogue, _DOCUMENT_FIELDS)
    message = Message(said.number, role, said.text, (), documents, history_only=said.history_only)
    if row.cells.keys() <= MESSAGE_FIELDS:
        return message
    return _described(message, row)._replace(labels=fields.labels(row))


def _described(message: Message, row: Row) -> Message:
    """With what the row says of the right answer."""
    grounding = None
    if "grounding" in row.cells:
        grounding = (row.optional("grounding") or "") if row.cells["grounding"] else ""
    return message._replace(
        others=_references(row, *_REFERENCES),
        grounding=grounding,
        gold=graded(dict.fromkeys(_names(row, _GOLD_FIELDS), 1)),
        answerable=fields.flag(row, "answerable"),
        contexts=fields.contexts(row),
    )


def _is_described(message: Message) -> bool:
    return bool(message.gold) or message.answerable is not None


def _with_questions_fields(messages: list[Message]) -> tuple[Message, ...]:
    """A question's labels, `answerable` and gold passages hold for the answer to it."""
    return tuple(
        _filled(each, before) if before and (before.role, each.role) == (USER, ASSISTANT) else each
        for before, each in zip([None, *messages], messages, strict=False)
    )


def _filled(answer: Message, question: Message) -> Message:
    return answer._replace(
        labels=tuple(sorted(dict(question.labels + answer.labels).items())),
        others=answer.others or question.others,
        grounding=question.grounding if answer.grounding is None else answer.grounding,
        gold=answer.gold or question.gold,
        answerable=question.answerable if answer.answerable is None else answer.answerable,
        contexts=question.contexts if answer.contexts is None else answer.contexts,
    )


def _names(row: Row, columns: tuple[str, ...]) -> tuple[str, ...]:
    found = (fields.names(row, name) for name in columns if name in row.cells)
    return tuple(dict.fromkeys(next(filter(None, found), ())))


def _references(row: Row, *columns: str) -> tuple[str, ...]:
    """Only in a table is a cell in brackets a list."""
    texts = []
    for name in columns:
        cell = row.cells.get(name) if row.from_json else fields.nested(row, name)
        if cell and not fields.is_blank(cell):
            texts += Row(row.place, {name: cell}).texts(name)
    return tuple(filter(None, map(normalize, texts)))
