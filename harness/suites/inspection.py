"""Looking at a data set: its counts and its examples."""

from collections import Counter
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from harness.records import Example, Grounding
from harness.split import Split
from harness.suites.catalog import find_suite
from harness.suites.suite import Dataset


@dataclass(frozen=True)
class SplitCounts:
    """`utterances` counts the blank ones too, as published tables do. Words end at whitespace.

    `retrieval` has the counts that only a suite with passages has.
    """

    conversations: int
    examples: int
    utterances: int
    words_per_utterance: float
    documents: int
    labels: dict[str, int]
    fingerprint: str
    retrieval: dict[str, int]


def load_suite(suite: str | PathLike[str], data: str | PathLike[str] | None = None) -> Dataset:
    return find_suite(fspath(suite)).load(Path(data) if data else None)


def data_stats(data: Dataset) -> dict[str, SplitCounts]:
    blank = data.blank_messages
    return {name: count_split(data.split(name), blank.get(name, 0)) for name in data.builders}


def count_split(split: Split, blank_messages: int) -> SplitCounts:
    texts = [turn.text for talk in split.conversations for turn in talk.turns]
    utterances = len(texts) + blank_messages
    labels = Counter(label for example in split.examples for label in example.labels)
    return SplitCounts(
        conversations=len(split.conversations),
        examples=len(split.examples),
        utterances=utterances,
        words_per_utterance=sum(len(text.split()) for text in texts) / max(utterances, 1),
        documents=len(split.documents or {each.document for each in split.collection or ()}),
        labels={": ".join(label): labels[label] for label in sorted(labels)},
        fingerprint=split.fingerprint,
        retrieval=_retrieval_counts(split),
    )


def _retrieval_counts(split: Split) -> dict[str, int]:
    if not (collection := split.collection):
        return {}
    golds = [example.grounding for example in split.examples if example.grounding]
    return {
        "passages": len(collection),
        "derived groundings": sum(each.derived for each in golds),
        "without a gold passage": len(split.examples) - sum(bool(each.passages) for each in golds),
        "citing another document": sum(
            any(collection[passage].document != each.document for passage, _ in each.places)
            for each in golds
        ),
    }


def example_row(example: Example) -> dict[str, Any]:
    """A form that `harness score` reads back, once a `prediction` is added."""
    context, gold = example.context, example.grounding
    references = example.references
    row: dict[str, Any] = {
        "id": example.id,
        "conversation": example.conversation,
        "document_id": context.document and context.document.id,
        "document": context.document and context.document.text,
        "history": [{"speaker": turn.speaker, "text": turn.text} for turn in context.turns],
        "responder": context.responder,
        "reference": references[0] if len(references) == 1 else references,
        "labels": dict(example.labels),
    }
    if example.answerable is not None:
        row["answerable"] = example.answerable
    if context.chunks is not None:
        row["contexts"] = [{"id": each.id, "text": each.text} for each in context.chunks]
    return row | (_gold_fields(gold) if gold else {})


def _gold_fields(gold: Grounding) -> dict[str, Any]:
    # Not `grounding` and `passages`, which `score` would take for a system's own.
    return {
        "gold_document": gold.document,
        "gold_passages": gold.passages,
        "gold_grounding": gold.text,
    } | ({"gold_ids": dict(gold.relevant)} if gold.relevant else {})
