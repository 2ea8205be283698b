"""Which of the things that a system retrieved are gold, be they our passages or its own."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from harness.records import Chunk, Collection, Example, Grounding
from harness.text import normalize, sentences


class JudgedRanking(NamedTuple):
    """`gains` and `in_gold_document` are by rank. `ideal` are the gold grades, the highest first.

    Whatever is gold gains only where it is first retrieved.
    """

    gains: list[int]
    in_gold_document: list[bool]
    ideal: list[int]


class _Item(NamedTuple):
    """Something retrieved: the user's id or its document's, and which of our passages it is."""

    name: str | None
    passage: int | None = None


def judge_ranking(
    example: Example, ranking: Sequence[int] | None, contexts: Sequence[Chunk] | None
) -> JudgedRanking | None:
    """A `ranking` of the collection's passages or, without one, the `contexts` that were read.

    None where there is no gold, or no context is known by its id or its text.
    """
    gold, collection = example.grounding, example.context.collection
    if not gold:
        return None
    if ranking is not None and collection:
        items = [_Item(collection[each].document, each) for each in ranking]
    elif contexts is not None:
        items = []
        for chunk in contexts:
            items.append(_identified(chunk, gold, collection, items))
        if not any(each.name for each in items):
            return None
    else:
        return None
    documents = {gold.document, *(name for name, _ in gold.relevant)} - {None}
    if collection:
        documents.update(collection[each].document for each in gold.passages)
    grades: dict[Any, int] = dict(gold.relevant)
    grades = grades or dict.fromkeys(gold.passages, 1)
    ideal = sorted(grades.values(), reverse=True)
    gains = [grades.pop(each.name if gold.relevant else each.passage, 0) for each in items]
    return JudgedRanking(gains, [each.name in documents for each in items], ideal)


def _identified(
    chunk: Chunk, gold: Grounding, collection: Collection | None, earlier: Sequence[_Item]
) -> _Item:
    if not collection:
        return _Item(chunk.id if gold.relevant else None)
    if chunk.id in dict(gold.relevant):
        return _Item(chunk.id)
    index = _index(collection)
    name = chunk.id and index.name_of(chunk.id)
    if name and gold.relevant:
        return _Item(name)
    text = normalize(chunk.text)
    if name and len(index.by_document[name]) == 1:
        passage = index.by_document[name][0]
        if not text or collection[passage].text[collection[passage].body :] in text:
            return _Item(name, passage)
    if same := [p for p in index.by_text.get(text, ()) if name in (None, collection[p].document)]:
        taken = {each.passage for each in earlier}
        passage = min(same, key=lambda each: (each in taken, each not in gold.passages))
        return _Item(collection[passage].document, passage)
    # The user's system cut or headed the text in its own way, so it is gold by what it holds.
    for each in map(collection.__getitem__, gold.passages if not name else ()):
        if each.text[each.body :] in text:
            return _Item(each.document, each.id)
    if gold.passages and _holds_most_of(text, gold.quote or gold.text):
        return _Item(name or collection[gold.passages[0]].document, gold.passages[0])
    return _Item(name or (index.document_with(text) if text else None))


def _holds_most_of(text: str, gold: str) -> bool:
    parts = sentences(gold)
    return 2 * sum(len(each) for each in parts if each in text) > sum(map(len, parts))


class _Index:
    def __init__(self, collection: Collection) -> None:
        self.by_document: dict[str, list[int]] = {}
        self.by_text: dict[str, list[int]] = {}
        bodies: dict[str, list[str]] = {}
        for each in collection:
            self.by_document.setdefault(each.document, []).append(each.id)
            bodies.setdefault(each.document, []).append(each.text[each.body :])
            for text in {each.text, each.text[each.body :]}:
                self.by_text.setdefault(text, []).append(each.id)
        self._texts = {name: " ".join(parts) for name, parts in bodies.items()}

    def name_of(self, typed: str) -> str | None:
        """A document's id, which a system may give with its file's suffix."""
        names = typed, typed.rpartition(".")[0]
        return next((name for name in names if name in self.by_document), None)

    def document_with(self, text: str) -> str | None:
        return next((name for name, whole in self._texts.items() if text in whole), None)


@lru_cache(maxsize=2)
def _index(collection: Collection) -> _Index:
    return _Index(collection)
