"""How far some texts support a claim: by its words, and by a classifier on its best evidence."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

import Stemmer

from harness.languages import needs_search_terms, search_terms
from harness.metrics.claims import Sentence, split

# For each (premise, hypothesis), the logits of entailment, neutrality and contradiction.
Classifier = Callable[[Sequence[tuple[str, str]]], Sequence[Sequence[float]]]
Verdict = Literal["supported", "unsupported", "contradicted"]

# The classifier reads this much for a claim, however long the contexts are.
_EVIDENCE_WORDS, _LONGEST_SENTENCE, _CANDIDATES = 90, 60, 40
# The rest was chosen on the sets of benchmarks/faithfulness.py. The classifier is overconfident,
# and its doubt tells less against a claim than its contradiction does.
_TEMPERATURE, _NEUTRAL_WEIGHT = 3, 0.15
# In a response of more words than this, overlap is the better guide.
_EVEN_LENGTH = 25
# It is often neutral on a claim that sums up several sentences, which its words then vouch for.
_ENOUGH_WORDS = 0.8

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_CARDINALS = """one two three four five six seven eight nine ten eleven twelve thirteen fourteen
fifteen sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
hundred"""
_ORDINALS = """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth
thirteenth fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"""
_DIGITS = {
    word: str(value)
    for names in (_CARDINALS, _ORDINALS)
    for word, value in zip(names.split(), [*range(1, 20), *range(20, 101, 10)], strict=False)
}
_stem = lru_cache(maxsize=1 << 16)(Stemmer.Stemmer("english").stemWord)


class Claim(NamedTuple):
    """`asked` is what the user said, whose numbers a response may repeat."""

    sentence: Sentence
    contexts: tuple[str, ...]
    asked: str = ""


class Support(NamedTuple):
    """`overlap` and `entailment` run from 0 to 1, and `length` is the claim's, in words."""

    verdict: Verdict
    evidence: str
    overlap: float
    entailment: float
    length: int


def judge(claims: Sequence[Claim], classify: Classifier) -> list[Support]:
    found: dict[int, Support] = {}
    doubts = {}
    for place, (sentence, contexts, asked) in enumerate(claims):
        index, claim = _index(contexts), sentence.claim
        length = max(len(words(claim)), 1)
        if not index.sentences:
            found[place] = Support("unsupported", "", 0, 0, length)
        elif sentence.text in index.whole:
            found[place] = Support("supported", sentence.text, 1, 1, length)
        else:
            stems = list(map(_stem, words(sentence.text)))
            overlap = (index.share(stems) + index.share(_terms(claim) or stems)) / 2
            found[place] = Support("unsupported", index.evidence(claim), overlap, 0, length)
            # A number from nowhere is unsupported, whatever a classifier would say.
            stated = {_number(word) for word in words(claim) if word[0].isdigit()}
            if stated - index.numbers <= _numbers(asked):
                doubts[place] = found[place].evidence, claim
            else:
                found[place] = found[place]._replace(overlap=overlap / 2)
    for place, logits in zip(doubts, classify([*doubts.values()]) if doubts else (), strict=True):
        entails, neutral, contradicts = logits
        verdict: Verdict = "unsupported"
        if contradicts > max(entails, neutral):
            verdict = "contradicted"
        elif entails > neutral or found[place].overlap >= _ENOUGH_WORDS:
            verdict = "supported"
        against = _NEUTRAL_WEIGHT * neutral + (1 - _NEUTRAL_WEIGHT) * contradicts
        entailment = 1 / (1 + math.exp((against - entails) / _TEMPERATURE))
        found[place] = found[place]._replace(verdict=verdict, entailment=entailment)
    return list(found.values())


def mean_support(claims: Sequence[Support]) -> float:
    """Of one response's claims, each weighted by its length."""
    length = sum(each.length for each in claims)
    overlap = sum(each.overlap * each.length for each in claims) / length
    entailment = sum(each.entailment * each.length for each in claims) / length
    return (length * overlap + _EVEN_LENGTH * entailment) / (length + _EVEN_LENGTH)


def words(text: str) -> list[str]:
    return search_terms(text) if needs_search_terms(text) else _WORD.findall(text.lower())


def _terms(text: str) -> list[str]:
    return [_stem(word) for word in words(text) if word not in _stop_words()]


@lru_cache
def _stop_words() -> frozenset[str]:
    from bm25s.stopwords import STOPWORDS_EN_PLUS

    return frozenset(STOPWORDS_EN_PLUS)


def _number(word: str) -> str:
    """One spelling for 1,500, 1500.00 and 01500."""
    return re.sub(r"^0+(?=\d)|,|\.0+$", "", word)


def _numbers(text: str) -> set[str]:
    """With their leading groups, since 38,000,000 may be told as 38 million."""
    said = set(words(text))
    figures = [word for word in said if word[0].isdigit()]
    figures += [each.removesuffix(",000").removesuffix(",000") for each in figures]
    return {*map(_number, figures), *(_DIGITS[word] for word in said & _DIGITS.keys())}


class _Index:
    """The sentences of some contexts, by their terms."""

    def __init__(self, contexts: Sequence[str]) -> None:
        whole = [each for text in contexts for each in split(text)]
        self.whole, self.sentences = set(whole), [part for each in whole for part in _parts(each)]
        self.stems = {_stem(word) for text in contexts for word in words(text)}
        self.numbers = _numbers(" ".join(contexts))
        self._terms = [set(_terms(each)) for each in self.sentences]
        self._places = defaultdict(list)
        for place, terms in enumerate(self._terms):
            for term in terms:
                self._places[term].append(place)

    def share(self, stems: Sequence[str]) -> float:
        return sum(each in self.stems for each in stems) / max(len(stems), 1)

    def evidence(self, claim: str) -> str:
        """The sentences that together have most of its rarer terms, in their own order."""
        size, terms = len(self.sentences), sorted(self._places.keys() & set(_terms(claim)))
        weights = {term: math.log(1 + size / len(self._places[term])) for term in terms}
        scores: dict[int, float] = defaultdict(float)
        for term in terms:
            for place in self._places[term]:
                scores[place] += weights[term]
        best = sorted(scores, key=lambda place: -scores[place])[:_CANDIDATES] or [0]
        left = sorted({n for place in best for n in range(place - 2, place + 3) if 0 <= n < size})
        chosen: list[int] = []

        def gain(place: int) -> tuple[float, bool]:
            shared = sum(weights[term] for term in terms if term in self._terms[place])
            return shared, place - 1 in chosen or place + 1 in chosen

        length = 0
        while left:
            left.remove(place := max(left, key=gain))
            length += len(self.sentences[place].split())
            if chosen and length > _EVIDENCE_WORDS:
                break
            chosen.append(place)
            for term in self._terms[place] & weights.keys():
                weights[term] /= 4
        return " ".join(self.sentences[place] for place in sorted(chosen))


def _parts(sentence: str) -> list[str]:
    said = sentence.split()
    count = math.ceil(len(said) / _LONGEST_SENTENCE)
    cuts = [n * len(said) // count for n in range(count + 1)]
    return [" ".join(said[start:end]) for start, end in pairwise(cuts)]


_index = lru_cache(maxsize=32)(_Index)
