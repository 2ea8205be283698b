"""One split of a data set, with its fingerprint and its stored form."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from harness.errors import InputError, name_some
from harness.files import hash_bytes, json_lines, read_json_lines, write_bytes
from harness.records import (
    Collection,
    Context,
    Conversation,
    Document,
    Example,
    Grounding,
    Turn,
)
from harness.suites.passages import PASSAGES_FILE, load_collection


@dataclass(frozen=True, eq=False)
class Split:
    name: str
    conversations: tuple[Conversation, ...]

    @cached_property
    def examples(self) -> tuple[Example, ...]:
        return tuple(example for talk in self.conversations for example in talk.examples)

    @cached_property
    def documents(self) -> tuple[Document, ...]:
        cited = [turn.document for talk in self.conversations for turn in talk.turns]
        cited += [example.context.document for example in self.examples]
        by_id = {document.id: document for document in cited if document}
        return tuple(by_id[name] for name in sorted(by_id))

    @property
    def collection(self) -> Collection | None:
        return self.examples[0].context.collection if self.examples else None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a model or a metric can see of the split."""
        return hash_bytes(b"\n".join(self._files().values()))[:16]

    def limited(self, limit: int | None) -> Self:
        """Whole conversations, evenly spread, with at most `limit` examples (and at least one)."""
        if limit is None or limit >= len(self.examples):
            return self
        if limit not in self._parts:
            self._parts[limit] = self._spread(limit)
        return self._parts[limit]

    @cached_property
    def _parts(self) -> dict[int, Self]:
        """Kept, so that systems which ask for the same part share its fingerprint."""
        return {}

    def _spread(self, limit: int) -> Self:
        talks = [talk for talk in self.conversations if talk.examples]
        count = min(len(talks), limit * len(talks) // len(self.examples) + 1)
        while True:
            chosen = [talks[(2 * i + 1) * len(talks) // (2 * count)] for i in range(count)]
            if count == 1 or sum(len(talk.examples) for talk in chosen) <= limit:
                return replace(self, conversations=tuple(chosen))
            count -= 1

    def only(self, ids: Sequence[str]) -> Self:
        wanted, known = set(ids), {example.id for example in self.examples}
        if unknown := [name for name in ids if name not in known]:
            raise InputError(f"the {self.name} split has no examples {name_some(unknown)}")
        talks = (
            replace(talk, examples=tuple(each for each in talk.examples if each.id in wanted))
            for talk in self.conversations
        )
        return replace(self, conversations=tuple(talk for talk in talks if talk.examples))

    def with_examples(self, change: Callable[[Example], Example]) -> Self:
        talks = (
            replace(talk, examples=tuple(map(change, talk.examples))) for talk in self.conversations
        )
        return replace(self, conversations=tuple(talks))

    def save(self, folder: Path) -> None:
        for name, content in self._files().items():
            write_bytes(folder / name, content)

    @classmethod
    def load(cls, name: str, folder: Path) -> Self:
        rows = read_json_lines(folder / "documents.jsonl")
        documents = {row["id"]: Document(**row) for row in rows}
        collection = load_collection(folder)
        rows = read_json_lines(folder / "conversations.jsonl")
        return cls(name, tuple(_from_row(row, documents, collection) for row in rows))

    def _files(self) -> dict[str, bytes]:
        return {
            "documents.jsonl": json_lines(self.documents),
            "conversations.jsonl": json_lines(map(_to_row, self.conversations)),
            **({PASSAGES_FILE: json_lines(self.collection)} if self.collection else {}),
        }


def conversation_of(
    name: str, turns: Iterable[Turn], targets: Iterable[tuple[str, int, dict[str, str]]]
) -> Conversation:
    """A conversation with an example for each (example id, position of the response, labels)."""
    said = tuple(turns)
    examples = []
    for example_id, position, labels in targets:
        response = said[position]
        context = Context(example_id, said[:position], response.speaker, response.document)
        examples.append(Example(context, (response.text,), name, tuple(labels.items())))
    return Conversation(name, said, tuple(examples))


def _to_row(talk: Conversation) -> dict[str, Any]:
    turns = [
        {"speaker": turn.speaker, "text": turn.text, "document": turn.document and turn.document.id}
        for turn in talk.turns
    ]
    examples = [
        {
            "id": example.id,
            "history": len(example.context.turns),
            "responder": example.context.responder,
            "document": example.context.document and example.context.document.id,
            "references": example.references,
            "labels": dict(example.labels),
            **({"grounding": example.grounding} if example.grounding else {}),
        }
        for example in talk.examples
    ]
    return {"id": talk.id, "turns": turns, "examples": examples}


def _from_row(
    row: dict[str, Any], documents: dict[str, Document], collection: Collection | None
) -> Conversation:
    turns = tuple(
        Turn(turn["speaker"], turn["text"], documents.get(turn["document"]))
        for turn in row["turns"]
    )
    examples = []
    for each in row["examples"]:
        document, history = documents.get(each["document"]), turns[: each["history"]]
        context = Context(each["id"], history, each["responder"], document, collection)
        labels = tuple(each["labels"].items())
        grounding = _grounding(**each["grounding"]) if "grounding" in each else None
        examples.append(Example(context, tuple(each["references"]), row["id"], labels, grounding))
    return Conversation(row["id"], turns, tuple(examples))


def _grounding(passages: list[int], places: list[Any], **rest: Any) -> Grounding:
    exact = tuple((passage, (start, end)) for passage, (start, end) in places)
    return Grounding(passages=tuple(passages), places=exact, **rest)
