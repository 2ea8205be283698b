"""An assistant's log: what was asked, what it answered, and what it read."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any

from harness.errors import InputError
from harness.files import hash_value
from harness.notes import note
from harness.records import Chunk, Labels, Turn
from harness.text import normalize
from harness.userfiles import fields
from harness.userfiles.messages import (
    ASSISTANT,
    MESSAGE_FIELDS,
    USER,
    ChatMessage,
    calls_a_tool,
    read_messages,
)
from harness.userfiles.row import Row

# Other tools' names for our columns, each read only where ours is absent.
_RESPONSES = ("response", "answer", "actual_output")
_OTHER_NAMES = {
    "question": ("user_input",),
    "messages": ("conversations",),
    "contexts": ("retrieved_contexts", "retrieval_context"),
    "context_ids": ("retrieved_context_ids",),
    "reference": ("ground_truth", "ground_truths", "expected_output"),
    "gold_passages": ("reference_context_ids",),
}
# Beside a column `prediction`, these have always been a user's own notes.
_LOOSE_NAMES = {"question": ("query", "input"), "contexts": ("context",)}
_SESSIONS = ("conversation_id", "session_id", "thread_id")
_MARKS_OF_A_LOG = ("question", "messages", "contexts", "context_ids", "answerable")
_COSTS = (*fields.SECONDS_IN, "usage", *(name for pair in fields.TOKENS for name in pair))
COLUMNS = (*_MARKS_OF_A_LOG, "labels", "gold_passages", *_COSTS)
HEADERS = (*_RESPONSES, "question", "user_input", "messages", "conversations", "ground_truth")
# A row with one of these is about one response, and its earlier messages are history.
_OF_ONE_RESPONSE = (
    "prediction", "contexts", "context_ids", "document", "reference", "references", "answerable",
    "gold_passages", *_COSTS,
)  # fmt: skip


@dataclass(frozen=True, slots=True)
class Exchange:
    """What a log says beside a response. With `whole`, `turns` are all that came before it."""

    turns: tuple[Turn, ...] = ()
    whole: bool = False
    conversation: str | None = None
    answerable: bool | None = None
    labels: Labels = ()
    gold_passages: tuple[str, ...] = ()
    contexts: tuple[Chunk, ...] | None = None
    seconds: float | None = None
    tokens: tuple[int, int] | None = None

    @property
    def asked(self) -> tuple[str, ...]:
        return tuple(turn.text for turn in self.turns if turn.speaker == USER)


def in_our_columns(rows: list[Row], column: str) -> list[Row]:
    """A file of references has them under the names that a log has its responses under."""
    held = {name for row in rows for name in row.cells}
    others = dict(_OTHER_NAMES)
    if not held & {column, f"{column}s"}:
        others[column] = (*others.get(column, ()), *_RESPONSES)
        others |= {ours: (*others[ours], *loose) for ours, loose in _LOOSE_NAMES.items()}
    if any(name.startswith(("references", "reference_1", "reference 1")) for name in held):
        del others["reference"]
    spelled = {re.sub("[ -]", "_", name): name for name in held}
    renames = {
        spelled[theirs]: ours
        for ours, known in others.items()
        if ours not in held and (theirs := next((each for each in known if each in spelled), None))
    }
    if "conversation" not in held and is_log({*held, *renames.values()}):
        renames |= dict.fromkeys([name for name in _SESSIONS if name in held][:1], "conversation")
    if not renames:
        return rows
    return [
        replace(row, cells={renames.get(n, n): row.cells[n] for n in row.cells}) for row in rows
    ]


def is_log(columns: Collection[str]) -> bool:
    return any(name in columns for name in _MARKS_OF_A_LOG)


def read_log(path: Path, rows: Sequence[Row], column: str) -> list[tuple[Row, Exchange]]:
    """A row for each response, which is in its cell `column`."""
    talks = [(row, _messages(row)) for row in rows]
    # A log with a row for each request repeats the earlier answers, which count once.
    endings = {_digests(said)[-1] for _, said in talks if said and said[-1].role == ASSISTANT}
    found: list[tuple[Row, Exchange]] = []
    for row, said in talks:
        if not (own := list(_responses(row, said, column, endings))):
            note(f"These rows of {path.name} have no answer to score", [row.place.split(", ")[-1]])
        found += own
    if rows and not found:
        raise InputError(f"{path} has no answer of the assistant's to score")
    _note_turns(path, [said for _, said in talks], len(found))
    found = _with_contexts(path, found)
    if len(asking := {bool(each.turns): row for row, each in found[::-1]}) > 1:
        raise InputError(f"{asking[False].place} has no question, and other rows have one")
    return found


def _note_turns(path: Path, talks: Sequence[Sequence[ChatMessage]], scored: int) -> None:
    answers = sum(each.role == ASSISTANT for said in talks for each in said[1:-1])
    if answers and scored > len(talks):
        note(
            f"{scored:,} answers were scored in {len(talks):,} rows. Give `history_only` to any "
            "that are not this system's, in",
            [path.name],
        )
    elif answers:
        note(
            "Only each row's last answer was scored, and earlier ones are history, in", [path.name]
        )


def _messages(row: Row) -> list[ChatMessage]:
    """RAGAS keeps a conversation where it would keep the question."""
    column = "question" if fields.is_blank(row.cells.get("messages")) else "messages"
    if column == "question" and not isinstance(row.cells.get(column), list):
        return []
    # An empty answer is scored, unless it only calls a tool.
    return [
        each
        for each in read_messages(row, column)
        if (each.role == ASSISTANT and not calls_a_tool(each)) or (each.role == USER and each.text)
    ]


def _digests(said: Sequence[ChatMessage]) -> list[int]:
    """One for each start of the conversation. Two versions' logs must agree on them."""
    asked = (each.text if each.role == USER else None for each in said)
    return list(accumulate(asked, lambda so_far, text: hash((so_far, text)), initial=0))[1:]


def _responses(
    row: Row, said: Sequence[ChatMessage], column: str, endings: Collection[int]
) -> Iterator[tuple[Row, Exchange]]:
    turns = tuple(Turn(each.role or "", each.text) for each in said)
    question = row.cells.get("question")
    if not (fields.is_blank(question) or isinstance(question, list)):
        asked = Turn(USER, normalize(row.text("question")))
        if asked not in turns[-2:]:
            turns = (*turns, asked)
    if not turns or turns[-1].speaker == USER:
        if column in row.cells or f"{column}s" in row.cells or not said or column == "reference":
            own = replace(row, cells=_fields_of(said[-1:]) | row.cells) if said else row
            yield own, _exchange(own, turns, bool(said))
            return
    elif column == "reference" and column in row.cells:
        yield row, _exchange(row, turns[:-1], True)
        return
    elif column in row.cells and normalize(row.text(column)) != said[-1].text:
        raise InputError(
            f"{row.place} has a response, and its messages end with another of the assistant's; "
            "end them with the user's, and give a right answer as `reference`"
        )
    if said[-1].role == USER:
        note("A last message of the user's has no answer, and is not scored, in", [row.place])
    places = [n for n, each in enumerate(said) if n and each.role == ASSISTANT]
    if any(name in row.cells for name in _OF_ONE_RESPONSE):
        places = [
            n for n in places if n == len(said) - 1 or _fields_of([said[n]]).keys() - {"labels"}
        ]
    digests = _digests(said)
    for place in places:
        is_last = place == len(said) - 1
        if said[place].history_only or (not is_last and digests[place] in endings):
            continue
        number = place if len(places) > 1 else None
        own = _row_of(row, said[place - 1 : place + 1], column, is_last, number)
        exchange = _exchange(own, turns[:place], True)
        labels = tuple(sorted(dict(fields.labels(row) + exchange.labels).items()))
        talk = exchange.conversation or (row.optional("id") if len(places) > 1 else None)
        yield own, replace(exchange, labels=labels, conversation=talk)


def _fields_of(said: Sequence[ChatMessage]) -> dict[str, Any]:
    """What some messages say of one response. A later one has the last word."""
    rows = [each.row for each in said if not each.row.cells.keys() <= MESSAGE_FIELDS]
    cells = (in_our_columns([row], "prediction")[0].cells for row in rows)
    known = (*_OF_ONE_RESPONSE, "labels")
    return {name: own[name] for own in cells for name in known if name in own}


def _row_of(
    row: Row, pair: Sequence[ChatMessage], column: str, is_last: bool, place: int | None
) -> Row:
    """The fields of a question and its answer, over those of their row if they are its last."""
    message = pair[-1]
    shared = row.cells.keys() - {"labels"} if is_last else {"id", "conversation", "messages"}
    cells = {name: row.cells[name] for name in row.cells if name in shared}
    cells |= _fields_of(pair if pair[0].role == USER else [message])
    cells[column] = message.text
    if "id" in cells and place is not None:
        cells["id"] = f"{row.name('id')}_{place}"
    return Row(message.row.place, cells, row.number, row.from_json)


def _exchange(row: Row, turns: tuple[Turn, ...], whole: bool) -> Exchange:
    contexts = fields.contexts(row)
    if contexts is None and isinstance(text := row.cells.get("document"), str) and text.strip():
        contexts = (fields.chunk_of(row.text("document")),)
    return Exchange(
        tuple(turn for turn in turns if turn.text),
        whole,
        row.name("conversation") if "conversation" in row.cells else None,
        fields.flag(row, "answerable"),
        fields.labels(row),
        # Those of `harness data export` are places in a suite's collection.
        () if "history" in row.cells else tuple(fields.names(row, "gold_passages")),
        contexts,
        fields.seconds(row),
        fields.tokens(row),
    )


def _with_contexts(path: Path, found: list[tuple[Row, Exchange]]) -> list[tuple[Row, Exchange]]:
    """Loggers often leave out an empty list. To skip such rows would hide what they make up."""
    silent = sum(each.contexts is None for _, each in found)
    if silent in (0, len(found)):
        return found
    note(f"{silent:,} rows give no contexts, and count as having read nothing, in", [path.name])
    return [(row, replace(each, contexts=each.contexts or ())) for row, each in found]


def names_by_question(exchanges: Sequence[Exchange], ties: Sequence[object]) -> list[str]:
    """Ids for rows without any, which do not depend on their order. `ties` order the repeats."""
    names, seen = [""] * len(exchanges), Counter[str]()
    stems = [f"q{hash_value(each.asked)[:12]}" for each in exchanges]
    repeated = {stem for stem, count in Counter(stems).items() if count > 1}

    def rank(place: int) -> str:
        if stems[place] not in repeated:
            return ""
        own = exchanges[place]
        return hash_value(
            [ties[place], own.conversation, own.answerable, own.labels, own.gold_passages]
        )

    for place in sorted(range(len(exchanges)), key=rank):
        seen[stem := stems[place]] += 1
        names[place] = f"{stem}-{seen[stem]}" if seen[stem] > 1 else stem
    return names
