"""Which passages count as right for a training query, and where its wrong ones are drawn from."""

import random
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from baselines.retrieval.bm25 import Scores, best, index_of
from baselines.retrieval.queries import last_turn, query_text
from harness.records import Collection, Example


class Pool(NamedTuple):
    passages: Sequence[int]
    drawn: int

    def draw(self, rng: random.Random) -> list[int]:
        return rng.sample(self.passages, min(self.drawn, len(self.passages)))


class Labelled(NamedTuple):
    """`right` holds every passage that the grounding touches, and each copy of their text."""

    example: Example
    positive: int
    right: frozenset[int]

    def wrong(self, ranked: Iterable[int]) -> list[int]:
        return [passage for passage in ranked if passage not in self.right]

    def best_wrong(self, scores: Scores, number: int) -> list[int]:
        return self.wrong(best(scores, number + len(self.right)).tolist())[:number]


@lru_cache(maxsize=2)
def copies(collection: Collection) -> list[list[int]]:
    """For each passage, all those with its text, in order."""
    by_text: dict[str, list[int]] = {}
    for passage in collection:
        by_text.setdefault(passage.text, []).append(passage.id)
    return [by_text[passage.text] for passage in collection]


def labelled(examples: Iterable[Example]) -> list[Labelled]:
    """The examples that have a grounding, labelled by its offsets."""
    found = []
    for example in examples:
        gold, collection = example.grounding, example.context.collection
        if gold and gold.sources and collection:
            right = frozenset(each for place in gold.sources for each in copies(collection)[place])
            found.append(Labelled(example, gold.sources[0], right))
    return found


def bm25_pools(queries: Sequence[Labelled], collection: Collection, rule: str) -> list[list[Pool]]:
    """`rule` is the official DPR's or G4's. Ranks count the wrong passages only."""

    def wrong(texts: list[str], number: int) -> list[list[int]]:
        scores = index_of(collection, False).scores(texts)
        return [query.best_wrong(each, number) for query, each in zip(queries, scores, strict=True)]

    examples = [query.example for query in queries]
    by_grounding = wrong([each.grounding.text for each in examples if each.grounding], 15)
    if rule == "dpr":
        return [[Pool(ranked[5:] or ranked, 1)] for ranked in by_grounding]
    by_turn = wrong([last_turn(each.context) for each in examples], 2)
    by_query = wrong([query_text(each.context) for each in examples], 15)
    return [
        [Pool(list(dict.fromkeys(grounding[:2] + turn)), 2), Pool(query[4:] or query, 2)]
        for grounding, turn, query in zip(by_grounding, by_turn, by_query, strict=True)
    ]
