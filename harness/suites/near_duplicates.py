"""Conversations that are nearly the same: by the Jaccard similarity of their word pairs."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray

from harness.languages import needs_search_terms, search_terms
from harness.records import Conversation

SIMILARITY = 0.6

_WORD = re.compile(r"\w+")
# Enough to find a true match, and it keeps the time linear for data from one template.
_MOST_COMPARED = 50

Pairs = NDArray[np.int64]


def word_pairs(conversations: Sequence[Conversation]) -> list[Pairs]:
    """Each one's distinct pairs, sorted. The rarer a pair, the lower its number."""
    numbering, coded = defaultdict[str, int](count().__next__), []
    for talk in conversations:
        text = " ".join([turn.text for turn in talk.turns])
        words = search_terms(text) if needs_search_terms(text) else _WORD.findall(text.lower())
        ids = np.array(list(map(numbering.__getitem__, ["", *words, ""])), np.int64)
        codes = np.sort(ids[:-1] << 32 | ids[1:])
        coded.append(codes[np.append(True, codes[1:] != codes[:-1])])
    if not coded:
        return []
    _, places, counts = np.unique(np.concatenate(coded), return_inverse=True, return_counts=True)
    numbers = counts.argsort(kind="stable").argsort()[places]
    return list(map(np.sort, np.split(numbers, np.cumsum(list(map(len, coded)))[:-1])))


class NearDuplicates:
    """`find` gives the place of a near-duplicate among those added, counting from 0."""

    def __init__(self) -> None:
        self._added: list[Pairs] = []
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._exact: dict[bytes, int] = {}

    def add(self, pairs: Pairs) -> None:
        place = len(self._added)
        self._added.append(pairs)
        if self._exact.setdefault(pairs.tobytes(), place) == place:
            for pair in _rarest(pairs):
                self._holders[pair].append(place)

    def find(self, pairs: Pairs) -> int | None:
        if pairs.tobytes() in self._exact:
            return self._exact[pairs.tobytes()]
        holders = [self._holders.get(pair, ())[:_MOST_COMPARED] for pair in _rarest(pairs)]
        own = set(pairs.tolist())
        for place, _ in Counter(chain.from_iterable(holders)).most_common(_MOST_COMPARED):
            other = self._added[place]
            if SIMILARITY * max(len(own), len(other)) <= min(len(own), len(other)):
                shared = len(own.intersection(other.tolist()))
                if shared >= SIMILARITY * (len(own) + len(other) - shared):
                    return place
        return None


def _rarest(pairs: Pairs) -> list[int]:
    """Two sets that are similar enough must share one of these."""
    return pairs[: len(pairs) - math.ceil(SIMILARITY * len(pairs) - 1e-9) + 1].tolist()
