"""Giving examples the wrong context, or only the wrong document, to see what a model uses."""

import random
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from harness.records import Context, Document, Turn
from harness.split import Split


def strangers(split: Split) -> list[int]:
    """For each example, the place of a random one of another conversation, if there is another."""
    import numpy as np

    rng, total = np.random.default_rng(0), len(split.examples)
    picks: list[int] = []
    for talk in split.conversations:
        size = len(talk.examples)
        after_it = len(picks) + size + rng.integers(total - size or total, size=size)
        picks += (after_it % total).tolist()
    return picks


def has_other_documents(split: Split) -> bool:
    """If not, shuffling would change nothing, and any model would seem to ignore its document."""
    if split.collection or any(each.context.chunks for each in split.examples):
        return len(split.conversations) > 1
    return len(split.documents) > 1


def with_other_documents(split: Split, contexts: Sequence[Context]) -> list[Context]:
    """The same dialogues, about another topic's documents or with a stranger's passages.

    A section gives way to that topic's section of the same number. Otherwise a model could gain
    by telling how far a conversation has come, without reading anything.
    """
    topics: dict[str, list[Document]] = {}
    for document in sorted(split.documents, key=lambda each: (len(each.id), each.id)):
        topics.setdefault(document.topic, []).append(document)
    sources = list(topics.values())
    if len(sources) == 1:
        sources = [[document] for document in sources[0]]
    places = {
        each: (source, section)
        for source, sections in enumerate(sources)
        for section, each in enumerate(sections)
    }

    def other(shift: int, document: Document | None) -> Document | None:
        if document is None:
            return None
        source, section = places[document]
        sections = sources[(source + shift) % len(sources)]
        return sections[section % len(sections)]

    def moved(shift: int, turn: Turn) -> Turn:
        return replace(turn, document=other(shift, turn.document))

    rng, pairs = random.Random(0), zip(contexts, strangers(split), strict=True)
    shuffled = []
    for talk in split.conversations:
        shift = rng.randrange(1, max(len(sources), 2))
        turn_of = cache(partial(moved, shift))
        for _ in talk.examples:
            own, stranger = next(pairs)
            shuffled.append(
                replace(
                    own,
                    turns=tuple(map(turn_of, own.turns)),
                    document=other(shift, own.document),
                    retrieved=contexts[stranger].retrieved,
                    chunks=contexts[stranger].chunks,
                )
            )
    return shuffled
