"""Conversations that one split shares with another."""

from dataclasses import dataclass
from itertools import combinations

from harness.records import Conversation
from harness.suites.near_duplicates import NearDuplicates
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
    return [_overlap(a, b, talks, data.ids_span_splits) for a, b in combinations(talks, 2)]


def _overlap(a: str, b: str, talks: dict[str, tuple[Conversation, ...]], by_id: bool) -> Overlap:
    def identities(talk: Conversation) -> list[object]:
        return [tuple([turn.text for turn in talk.turns]), *[talk.id] * by_id]

    known = {each for talk in talks[a] for each in identities(talk)}
    index, shared, near = NearDuplicates([*talks[a], *talks[b]]), [], {}
    for place in range(len(talks[a])):
        index.add(place)
    for place, talk in enumerate(talks[b], len(talks[a])):
        if known.intersection(identities(talk)):
            shared.append(talk)
        elif (twin := index.find(place)) is not None:
            near[talk.id] = talks[a][twin].id
    examples = sum(len(talk.examples) for talk in shared)
    return Overlap(a, b, len(shared), examples, [talk.id for talk in shared], near)
