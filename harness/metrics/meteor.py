"""NLTK's METEOR, with each word's stem and synonyms looked up once."""

from collections.abc import Callable, Iterable
from importlib.metadata import version
from itertools import pairwise

from harness.metrics.lexicon import lexicon
from harness.metrics.metric import BestOfReferences
from harness.metrics.outputs import Outputs

_ALPHA, _BETA, _GAMMA = 0.9, 3.0, 0.5

Unmatched = dict[int, str]  # the unmatched words, by position


class Meteor(BestOfReferences):
    name = "meteor"
    by_pair = True

    @property
    def definition(self) -> str:
        return f"tok:word_tokenize|case:lower|wordnet:3.0|nltk:{version('nltk')}|v1"

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        return meteor


def meteor(prediction: str, reference: str) -> float:
    words = lexicon()
    predicted, wanted = words.tokens(prediction), words.tokens(reference)
    links: dict[int, int] = {}
    left, right = dict(enumerate(predicted)), dict(enumerate(wanted))
    _align(left, right, links)
    # NLTK looks up the synonyms of stems, not of words, so the stems replace the words here.
    left = {place: words.stem(word) for place, word in left.items()}
    right = {place: words.stem(word) for place, word in right.items()}
    _align(left, right, links)
    _align(left, right, links, words.synonyms)
    if not links:
        return 0.0
    chunks = 1 + sum([(i + 1, j + 1) != after for (i, j), after in pairwise(sorted(links.items()))])
    precision, recall = len(links) / len(predicted), len(links) / len(wanted)
    mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
    return float(mean * (1 - _GAMMA * (chunks / len(links)) ** _BETA))


def _align(
    left: Unmatched,
    right: Unmatched,
    links: dict[int, int],
    synonyms: Callable[[str], frozenset[str]] | None = None,
) -> None:
    """From the end, link each word of `left` to the last free word of `right` that it equals."""
    if not synonyms and set(right.values()).isdisjoint(left.values()):
        return
    free: dict[str, list[int]] = {}
    for place, word in right.items():
        free.setdefault(word, []).append(place)
    available = set(free)
    for place, word in reversed(list(left.items())):
        equals: Iterable[str] = synonyms(word) if synonyms else (word,)
        if available.isdisjoint(equals):
            continue
        match = max(available.intersection(equals), key=lambda each: free[each][-1])
        links[place] = free[match].pop()
        del left[place], right[links[place]]
        if not free[match]:
            available.remove(match)
