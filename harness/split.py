"""One split of a data set, with its fingerprint and its stored form."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from harness.errors import InputError, name_some
from harness.files import hash_bytes, json_lines, read_json_lines, write_bytes
from harness.languages import often_need_search_terms
from harness.records import (
    Chunk,
    Collection,
    Context,
    Conversation,
    Document,
    Example,
    Grounding,
    Hit,
    Passage,
    Turn,
)

PASSAGES_FILE = "passages.jsonl"
# Apart from the documents, as no model or metric reads it and so it is not in the fingerprint.
_HEADINGS_FILE = "headings.jsonl"
# The fields of a grounding that are stored only where they are set.
_OPTIONAL = ("quote", "relevant")

# How lexical systems split scripts without spaces. In the fingerprint of such data only, so that
# a change to it leaves the stored work on other data in use.
_SEARCH_TERMS_VERSION = b"search-terms:1"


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
        cited += [
            turn.document
            for talk in self.conversations
            for example in talk.examples
            for turn in _own_turns(talk, example) or ()
        ]
        return tuple(sorted(dict.fromkeys(filter(None, cited)), key=lambda document: document.id))

    @property
    def collection(self) -> Collection | None:
        return self.examples[0].context.collection if self.examples else None

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that a model or a metric can see of the split."""
        parts = list(self._files().values())
        texts = [each.text for each in self.documents]
        if often_need_search_terms(texts + [each.text for each in self.collection or ()]):
            parts.append(_SEARCH_TERMS_VERSION)
        return hash_bytes(b"\n".join(parts))[:16]

    def check(self) -> None:
        """Refuse what a suite's own code can build, but no score could be trusted on."""
        where, collection = f"the {self.name} split", self.collection
        counts = Counter(example.id for example in self.examples)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"{where} has several examples with the id {name_some(repeated)}")
        if any(isinstance(example.references, str) for example in self.examples):
            raise InputError(f"in {where}, an example's references are a text, not a tuple of them")
        for other in {example.context.collection for example in self.examples} - {collection}:
            if not (other and collection and other.passages == collection.passages):
                raise InputError(f"the examples of {where} must all have the same collection")
        if any(passage.id != place for place, passage in enumerate(collection or ())):
            raise InputError(f"in {where}, each passage's id must be its place, from 0")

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

    def with_references(self) -> Self:
        """The examples that a model can learn a response from."""
        ids = [example.id for example in self.examples if example.references]
        return self if len(ids) == len(self.examples) else self.only(ids)

    def with_examples(self, change: Callable[[Example], Example]) -> Self:
        talks = (
            replace(talk, examples=tuple(map(change, talk.examples))) for talk in self.conversations
        )
        return replace(self, conversations=tuple(talks))

    def save(self, folder: Path) -> None:
        for name, content in self._files().items():
            write_bytes(folder / name, content)
        if any(each.headings for each in self.documents):
            rows = ({"headings": each.headings} for each in self.documents)
            write_bytes(folder / _HEADINGS_FILE, json_lines(rows))

    @classmethod
    def load(cls, name: str, folder: Path) -> Self:
        rows = read_json_lines(folder / "documents.jsonl")
        if (folder / _HEADINGS_FILE).exists():
            for row, more in zip(rows, read_json_lines(folder / _HEADINGS_FILE), strict=True):
                row["headings"] = tuple(map(tuple, more["headings"]))
        documents = {key: each for each, key in _keys([Document(**row) for row in rows]).items()}
        collection = load_collection(folder)
        rows = read_json_lines(folder / "conversations.jsonl")
        return cls(name, tuple(_from_row(row, documents, collection) for row in rows))

    def _files(self) -> dict[str, bytes]:
        keys = _keys(self.documents)
        return {
            "documents.jsonl": json_lines(
                {"id": each.id, "topic": each.topic, "text": each.text} for each in self.documents
            ),
            "conversations.jsonl": json_lines(_to_row(talk, keys) for talk in self.conversations),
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


def _keys(documents: Sequence[Document]) -> dict[Document, str]:
    """What the stored form calls each: its id, and a number too if an earlier one has that id."""
    keys, seen = {}, Counter[str]()
    for each in documents:
        keys[each] = f"{each.id}\0{seen[each.id]}" if seen[each.id] else each.id
        seen[each.id] += 1
    return keys


def _own_turns(talk: Conversation, example: Example) -> Sequence[Turn] | None:
    """The example's history, unless it is the start of the conversation's turns."""
    turns = example.context.turns
    return None if tuple(turns) == tuple(talk.turns[: len(turns)]) else turns


def _to_row(talk: Conversation, keys: dict[Document, str]) -> dict[str, Any]:
    examples = [_example_row(talk, example, keys) for example in talk.examples]
    return {"id": talk.id, "turns": _turn_rows(talk.turns, keys), "examples": examples}


def _turn_rows(turns: Sequence[Turn], keys: dict[Document, str]) -> list[dict[str, Any]]:
    return [
        {"speaker": t.speaker, "text": t.text, "document": t.document and keys[t.document]}
        for t in turns
    ]


def _example_row(talk: Conversation, example: Example, keys: dict[Document, str]) -> dict[str, Any]:
    """A field with its usual value is left out, so a new field changes no other fingerprint."""
    context = example.context
    row: dict[str, Any] = {
        "id": example.id,
        "history": len(context.turns),
        "responder": context.responder,
        "document": context.document and keys[context.document],
        "references": example.references,
        "labels": dict(example.labels),
    }
    if gold := example.grounding:
        names = [
            name for name in Grounding.__slots__ if getattr(gold, name) or name not in _OPTIONAL
        ]
        row["grounding"] = {name: getattr(gold, name) for name in names}
    if turns := _own_turns(talk, example):
        row["turns"] = _turn_rows(turns, keys)
    if example.conversation != talk.id:
        row["conversation"] = example.conversation
    if context.retrieved:
        row["retrieved"] = [[hit.passage, float(hit.score), hit.spans] for hit in context.retrieved]
    if context.chunks is not None:
        row["chunks"] = context.chunks
    if example.answerable is not None:
        row["answerable"] = example.answerable
    return row


def _from_row(
    row: dict[str, Any], documents: dict[str, Document], collection: Collection | None
) -> Conversation:
    def turns_of(rows: list[dict[str, Any]]) -> tuple[Turn, ...]:
        return tuple(Turn(t["speaker"], t["text"], documents.get(t["document"])) for t in rows)

    turns, examples = turns_of(row["turns"]), []
    for each in row["examples"]:
        history = turns_of(each["turns"]) if "turns" in each else turns[: each["history"]]
        document = documents.get(each["document"])
        hits = tuple(_hit(*hit) for hit in each.get("retrieved", ()))
        given = chunks_of(each.get("chunks"))
        context = Context(each["id"], history, each["responder"], document, collection, hits, given)
        labels, talk = tuple(each["labels"].items()), each.get("conversation", row["id"])
        grounding = _grounding(**each["grounding"]) if "grounding" in each else None
        references, answerable = tuple(each["references"]), each.get("answerable")
        examples.append(Example(context, references, talk, labels, grounding, answerable))
    return Conversation(row["id"], turns, tuple(examples))


def chunks_of(rows: Iterable[dict[str, Any]] | None) -> tuple[Chunk, ...] | None:
    return None if rows is None else tuple(Chunk(**each) for each in rows)


def _hit(passage: dict[str, Any], score: float, spans: list[Any]) -> Hit:
    return Hit(passage_of(passage), score, tuple(map(tuple, spans)))


def _grounding(
    passages: list[int], places: list[Any], relevant: Sequence[Any] = (), **rest: Any
) -> Grounding:
    exact = tuple((passage, (start, end)) for passage, (start, end) in places)
    graded = tuple((name, grade) for name, grade in relevant)
    return Grounding(passages=tuple(passages), places=exact, relevant=graded, **rest)


def collect(passages: Iterable[Passage]) -> Collection:
    kept = tuple(passages)
    return Collection(kept, hash_bytes(json_lines(kept))[:16])


def load_collection(folder: Path) -> Collection | None:
    if not (folder / PASSAGES_FILE).exists():
        return None
    return collect(map(passage_of, read_json_lines(folder / PASSAGES_FILE)))


def passage_of(row: dict[str, Any]) -> Passage:
    phrases = tuple(map(tuple, row["phrases"]))
    return Passage(row["id"], row["document"], row["text"], row["body"], phrases)
