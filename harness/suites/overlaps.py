"""Conversations that one split shares with another."""

from dataclasses import dataclass
from itertools import islice

from harness.records import Conversation
from harness.suites.near_duplicates import NearDuplicates, word_pairs
from harness.suites.suite import Dataset


@dataclass(frozen=True)
class Overlap:
    """`ids` are the conversations of split `b` that split `a` also has.

    `near` names, for others of `b`, a conversation of `a` that is nearly the same.
    """

    a: str
    b: str
    conversations: int
    examples: int
    ids: list[str]
    near: dict[str, str]


def audit_data(data: Dataset) -> list[Overlap]:
    """For each pair of splits, the conversations that share their id or most of their text."""
    talks = {name: data.split(name).conversations for name in data.builders}
    coded = iter(word_pairs([talk for split in talks.values() for talk in split]))
    pairs = {name: list(islice(coded, len(split))) for name, split in talks.items()}
    names, overlaps = list(talks), []
    for number, a in enumerate(names[:-1], 1):
        known = {each for talk in talks[a] for each in _identities(data, talk)}
        index = NearDuplicates()
        for each in pairs[a]:
            index.add(each)
        for b in names[number:]:
            shared, near = [], {}
            for talk, own in zip(talks[b], pairs[b], strict=True):
                if known.intersection(_identities(data, talk)):
                    shared.append(talk)
                elif (twin := index.find(own)) is not None:
                    near[talk.id] = talks[a][twin].id
            examples = sum(len(talk.examples) for talk in shared)
            overlaps.append(Overlap(a, b, len(shared), examples, [t.id for t in shared], near))
    return overlaps


def _identities(data: Dataset, talk: Conversation) -> list[object]:
    return [tuple([turn.text for turn in talk.turns]), *([talk.id] if data.ids_span_splits else [])]
