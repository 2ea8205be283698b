"""The MTRAG benchmark's files: tasks, and submissions, which are tasks with `predictions`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.errors import InputError, unknown_name
from harness.records import Chunk, Context, Conversation, Example, Labels, Turn
from harness.split import Split
from harness.text import normalize
from harness.userfiles.fields import chunk_of
from harness.userfiles.row import Row

MOST_CONTEXTS = 10
_ROLES = {"user": "user", "agent": "assistant"}
# A partial answer is an answer. In the last two kinds the right response neither answers a
# question nor declines one.
_ANSWERABLE = {
    "answerable": True,
    "unanswerable": False,
    "partial": True,
    "underspecified": None,
    "conversational": None,
}
_CONTEXT_FIELDS = {"document_id": "id", "text": "text"}
_DOMAINS = ("clapnq", "fiqa", "govt", "ibmcloud")


def is_task_file(rows: Sequence[Row]) -> bool:
    """A log of the user's own may have a `task_id` too, but not these lists of objects."""
    return any(
        "task_id" in row.cells
        and (_holds(row, "predictions", "text") or _holds(row, "input", "speaker"))
        for row in rows
    )


def in_our_columns(path: Path, rows: Sequence[Row]) -> list[Row]:
    """A submission may have only `task_id` and `predictions`, or repeat its tasks' fields."""
    return [Row(row.place, _our_cells(row), from_json=True) for row in rows]


def split_of(rows: Sequence[Row]) -> Split:
    """The tasks as examples. Their contexts are given to every system."""
    places: dict[str, str] = {}
    talks: dict[str, list[Example]] = {}
    for row in rows:
        example = _example(row)
        if example.id in places:
            raise InputError(f"{row.place} repeats the task {example.id!r} of {places[example.id]}")
        places[example.id] = row.place
        talks.setdefault(example.conversation, []).append(example)
    return Split("test", tuple(_conversation(name, own) for name, own in talks.items()))


def objects(row: Row, field: str) -> list[Row]:
    """The objects that a field lists, each with its place for errors."""
    values = row.cells[row.first_of(field)]
    if not (isinstance(values, list) and all(isinstance(each, dict) for each in values)):
        raise InputError(f"{row.place}: {field} must be a list of objects")
    return [
        Row(f"{row.place}, {field} item {number}", each, from_json=True)
        for number, each in enumerate(values, 1)
    ]


def _holds(row: Row, field: str, key: str) -> bool:
    values = row.cells.get(field)
    return isinstance(values, list) and any(isinstance(v, Mapping) and key in v for v in values)


def _our_cells(row: Row) -> dict[str, Any]:
    cells: dict[str, Any] = {"id": row.name("task_id"), "conversation": _conversation_id(row)}
    if "predictions" in row.cells:
        cells["prediction"] = _prediction(row)
    if "input" in row.cells:
        cells["messages"] = [{"role": _ROLES[t.speaker], "content": t.text} for t in _turns(row)]
    if (contexts := _contexts(row)) is not None:
        cells["contexts"] = [
            {ours: each.cells[name] for name, ours in _CONTEXT_FIELDS.items() if name in each.cells}
            for each in contexts
        ]
    if references := _references(row):
        cells["reference"] = list(references)
    if (answerable := _answerable(row)) is not None:
        cells["answerable"] = answerable
    if labels := _labels(row):
        cells["labels"] = dict(labels)
    return cells


def _prediction(row: Row) -> str:
    if len(found := objects(row, "predictions")) != 1:
        raise InputError(f"{row.place} has {len(found)} predictions; a task takes exactly one")
    return found[0].text("text")


def _example(row: Row) -> Example:
    context = Context(row.name("task_id"), _turns(row), "agent", chunks=_chunks(row))
    return Example(
        context, _references(row), _conversation_id(row), _labels(row), None, _answerable(row)
    )


def _conversation(name: str, examples: Sequence[Example]) -> Conversation:
    last = max(examples, key=lambda each: len(each.context.turns))
    answer = [Turn("agent", text) for text in last.references[:1]]
    return Conversation(name, (*last.context.turns, *answer), tuple(examples))


def _conversation_id(row: Row) -> str:
    """A task's id is its conversation's, then `<::>` or `::`, then the number of its turn."""
    task = row.name("task_id")
    return row.optional("conversation_id") or task.rpartition("::")[0].removesuffix("<") or task


def _turns(row: Row) -> tuple[Turn, ...]:
    turns = []
    for turn in objects(row, "input"):
        if (speaker := turn.name("speaker").lower()) not in _ROLES:
            raise InputError(f"{turn.place}: the speaker is {speaker!r}, not user or agent")
        turns.append(Turn(speaker, normalize(turn.text("text"))))
    if not turns or turns[-1].speaker != "user":
        raise InputError(f"{row.place}: the input must end with the user's question")
    return tuple(turns)


def _contexts(row: Row) -> list[Row] | None:
    return None if row.cells.get("contexts") is None else objects(row, "contexts")[:MOST_CONTEXTS]


def _chunks(row: Row) -> tuple[Chunk, ...] | None:
    if (given := _contexts(row)) is None:
        return None
    return tuple(chunk_of(each.text("text"), each.optional("document_id")) for each in given)


def _references(row: Row) -> tuple[str, ...]:
    targets = objects(row, "targets") if row.cells.get("targets") else []
    return tuple(filter(None, (normalize(each.text("text")) for each in targets)))


def _answerable(row: Row) -> bool | None:
    if not (kind := _tag(row, "answerability")):
        return None
    if kind not in _ANSWERABLE:
        raise InputError(f"{row.place}: {unknown_name('answerability', kind, _ANSWERABLE)}")
    return _ANSWERABLE[kind]


def _labels(row: Row) -> Labels:
    # Some files name a search index, such as mt-rag-govt-elser-512-100-20240611.
    collection, kind = _tag(row, "collection"), _tag(row, "multi-turn")
    domain = next((each for each in _DOMAINS if each in collection.split("-")), collection)
    labels = {
        "answerability": _tag(row, "answerability"),
        "domain": domain,
        "collection": "" if collection == domain else collection,
        "multi-turn": "" if kind == "n/a" else kind,
    }
    return tuple((name, value) for name, value in labels.items() if value)


def _tag(row: Row, field: str) -> str:
    """A text, or a list of them. Files that were written by pandas have NaN for none."""
    value = row.cells.get(field)
    values = value if isinstance(value, list) else [value]
    return ", ".join(each.strip().lower() for each in values if isinstance(each, str))
