"""Conversations that are nearly the same: by the Jaccard similarity of their word pairs."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise

from harness.records import Conversation

SIMILARITY = 0.6

_WORD = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]|\w+")  # in Thai and CJK, a character
# Enough to find a true match, and it keeps the time linear for data from one template.
_MOST_HOLDERS = 50


class NearDuplicates:
    """Conversations are named by their place in the list. `find` looks among those `add`ed."""

    def __init__(self, conversations: Sequence[Conversation]) -> None:
        numbers: dict[tuple[str, str], int] = {}
        self._pairs = [
            frozenset([numbers.setdefault(pair, len(numbers)) for pair in pairwise(_words(talk))])
            for talk in conversations
        ]
        self._rarity = Counter(chain.from_iterable(self._pairs))
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._exact: dict[frozenset[int], int] = {}

    def add(self, place: int) -> None:
        if self._exact.setdefault(self._pairs[place], place) == place:
            for pair in self._rarest(place):
                self._holders[pair].append(place)

    def find(self, place: int) -> int | None:
        own = self._pairs[place]
        if own in self._exact:
            return self._exact[own]
        holders = (self._holders.get(pair, ())[:_MOST_HOLDERS] for pair in self._rarest(place))
        for other, _ in Counter(chain.from_iterable(holders)).most_common(_MOST_HOLDERS):
            shared = len(own & self._pairs[other])
            if shared >= SIMILARITY * (len(own) + len(self._pairs[other]) - shared):
                return other
        return None

    def _rarest(self, place: int) -> list[int]:
        """Two sets that are similar enough must share one of these."""
        own = sorted(self._pairs[place], key=lambda pair: (self._rarity[pair], pair))
        return own[: len(own) - math.ceil(SIMILARITY * len(own) - 1e-9) + 1]


def _words(talk: Conversation) -> list[str]:
    return ["", *_WORD.findall(" ".join(turn.text for turn in talk.turns).lower()), ""]
