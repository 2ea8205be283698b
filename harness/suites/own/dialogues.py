"""The user's dialogues, in the usual form: `messages` of role and content."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.files import hash_value
from harness.notes import note
from harness.records import Labels
from harness.suites.own.layout import SPLITS, Layout
from harness.suites.suite import split_name
from harness.text import normalize
from harness.userfiles.row import Row
from harness.userfiles.tables import read_table

MOST_MESSAGES = 1000
USER, ASSISTANT = "user", "assistant"

_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), USER),
    **dict.fromkeys(("assistant", "agent", "bot", "ai", "model", "gpt"), ASSISTANT),
    **dict.fromkeys(("system", "developer", "tool", "function"), None),
}
_DOCUMENT_FIELDS = ("document", "document_id", "doc", "doc_id")
_DIALOGUE_FIELDS = {"id", "messages", "split", "labels", *_DOCUMENT_FIELDS}
_MESSAGE_FIELDS = {"role", "content", "tool_calls", *_DOCUMENT_FIELDS}
_RESPONSE_FIELDS = {*_MESSAGE_FIELDS, "references", "reference", "grounding", "labels"}


class Message(NamedTuple):
    """`number` counts from 0 among all the messages as given. `others` are further references.

    `grounding` is None where it was not given, and empty where there is said to be none.
    """

    number: int
    role: str
    text: str
    others: tuple[str, ...]
    document: str | None
    grounding: str | None
    labels: Labels


class Dialogue(NamedTuple):
    """`left_out` counts its system and tool messages, and `blank` those without any text."""

    id: str
    place: str
    split: str | None
    labels: Labels
    messages: tuple[Message, ...]
    left_out: int
    blank: int

    @property
    def responses(self) -> list[int]:
        """The places of the assistant's messages that follow another."""
        return [n for n, each in enumerate(self.messages) if n and each.role == ASSISTANT]


def read_dialogues(layout: Layout) -> list[Dialogue]:
    """In the order of the files and their rows."""
    found: dict[tuple[str | None, str], Dialogue] = {}
    unnamed: Counter[tuple[str | None, str]] = Counter()
    for path, split in layout.dialogues.items():
        for row in read_table(path, "messages"):
            dialogue = _dialogue(row, split)
            if not dialogue.id:
                content = hash_value(list(map(_content, dialogue.messages)))[:10]
                unnamed[dialogue.split, content] += 1
                copy = unnamed[dialogue.split, content]
                dialogue = dialogue._replace(id=f"d{content}-{copy}" if copy > 1 else f"d{content}")
            if (first := found.setdefault((dialogue.split, dialogue.id), dialogue)) is not dialogue:
                raise InputError(f"{row.place} repeats the id {dialogue.id!r} of {first.place}")
    return list(found.values())


def _content(message: Message) -> tuple[object, ...]:
    """What a dialogue without an id is named after. Users' files of predictions hold those ids."""
    number, role, text, others, document, grounding, _ = message
    return number, role, text, others, document, grounding or None


def _dialogue(row: Row, split: str | None) -> Dialogue:
    given = row.cells[row.first_of("messages")]
    if not isinstance(given, list):
        raise InputError(f"{row.place}: the messages must be a list of role and content")
    if len(given) > MOST_MESSAGES:
        raise InputError(f"{row.place} is over the limit of {MOST_MESSAGES:,} messages")
    if own := row.optional("split"):
        if split_name(own) not in SPLITS or split not in (None, split_name(own)):
            raise InputError(
                f"{row.place}: the split is {own!r}, not {split or ' or '.join(SPLITS)}"
            )
        split = split_name(own)
    read = [_message(row, number, each) for number, each in enumerate(given)]
    messages = tuple(each for each in read if each and each.text)
    if unread := sorted(row.cells.keys() - _DIALOGUE_FIELDS):
        note("These fields of dialogues are not read", unread)
    name, left_out = row.optional("id") or "", read.count(None)
    blank = len(read) - len(messages) - left_out
    return Dialogue(name, row.place, split, _labels(row), messages, left_out, blank)


def _message(dialogue: Row, number: int, value: Any) -> Message | None:
    place = f"{dialogue.place}, message {number + 1}"
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected an object with a role and a content")
    row = Row(place, value)
    if (role := row.name("role").lower()) not in _ROLES:
        raise InputError(f"{place}: the role is {role[:40]!r}, not user, assistant or system")
    if not (speaker := _ROLES[role]):
        return None
    known = _RESPONSE_FIELDS if speaker == ASSISTANT else _MESSAGE_FIELDS
    if unread := sorted(name for name in row.cells.keys() - known if row.cells[name]):
        note(f"These fields of the {speaker}'s messages are not read", unread)
    others = [
        text
        for name in ("references", "reference")
        if row.cells.get(name)
        for text in row.texts(name)
    ]
    return Message(
        number,
        speaker,
        normalize(" ".join(_contents(row))),
        tuple(filter(None, map(normalize, others))),
        row.optional(*_DOCUMENT_FIELDS) or dialogue.optional(*_DOCUMENT_FIELDS),
        _grounding(row),
        _labels(row) if speaker == ASSISTANT else (),
    )


def _grounding(row: Row) -> str | None:
    if "grounding" not in row.cells:
        return None
    return (row.optional("grounding") or "") if row.cells["grounding"] else ""


def _contents(row: Row) -> Iterator[str]:
    """Content is a text, or a list of parts. A message that only calls a tool has none."""
    if not isinstance(parts := row.cells.get("content"), list):
        yield "" if "tool_calls" in row.cells and not parts else row.text("content")
        return
    for part in parts:
        if not (isinstance(part, dict) and "text" in part):
            raise InputError(f"{row.place}: a part of the content is not text")
        yield Row(row.place, part).text("text")


def _labels(row: Row) -> Labels:
    given = row.cells.get("labels") or {}
    if not isinstance(given, dict):
        raise InputError(f'{row.place}: labels are an object, such as {{"processes": "sales"}}')
    cells = {name: str(v).lower() if isinstance(v, bool) else v for name, v in given.items()}
    labels = Row(row.place, cells)
    return tuple((name, value) for name in sorted(cells) if (value := labels.optional(name)))
