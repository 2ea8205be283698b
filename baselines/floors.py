"""Floors: answers that need no learned weights. A model that cannot beat them has shown little."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache

from baselines.retrieval.bm25 import Bm25
from harness.evidence import as_hits
from harness.languages import first_words, often_need_search_terms, search_terms
from harness.model import Training
from harness.records import Context, Prediction
from harness.search import bm25_index
from harness.text import normalize, sentences, words

_EXTRACTED_WORDS = 30
_DECLINING = "I do not have that information."


class Echo:
    def generate(self, contexts: Sequence[Context]) -> list[str]:
        return [_recent(context, 1) for context in contexts]


class Generic:
    def fit(self, training: Training) -> None:
        counts = Counter(example.references[0] for example in training.train.examples)
        self._response = min(counts, key=lambda text: (-counts[text], text))

    def generate(self, contexts: Sequence[Context]) -> list[str]:
        return [self._response] * len(contexts)


class Lookup:
    def fit(self, training: Training) -> None:
        everything = training.train.examples
        by_topic = defaultdict(list)
        for example in everything:
            by_topic[_topic(example.context)].append(example)

        @cache
        def matcher(topic: str | None) -> _BestMatch:
            examples = by_topic[topic] if topic and topic in by_topic else everything
            preceding = [_recent(example.context, 2) for example in examples]
            return _BestMatch(preceding, [example.references[0] for example in examples])

        self._matcher = matcher

    def generate(self, contexts: Sequence[Context]) -> list[str]:
        return [self._matcher(_topic(each)).answer(_recent(each, 2)) for each in contexts]


class Extract:
    def __init__(self) -> None:
        self._matcher = cache(_sentence_matcher)

    def generate(self, contexts: Sequence[Context]) -> Sequence[Prediction | str]:
        if contexts and contexts[0].collection:
            return list(map(_opening_words, Bm25(stemmed=False, passages=10).generate(contexts)))
        return [
            self._matcher(text).answer(_recent(each, 1)) if (text := _given_text(each)) else ""
            for each in contexts
        ]


class Paste:
    def generate(self, contexts: Sequence[Context]) -> Sequence[Prediction | str]:
        if contexts and contexts[0].collection:
            return list(map(_top_passage, Bm25(stemmed=False, passages=10).generate(contexts)))
        return [each.chunks[0].text if each.chunks else _given_text(each) for each in contexts]


class Decline(Extract):
    def generate(self, contexts: Sequence[Context]) -> Sequence[Prediction | str]:
        return [each or _DECLINING for each in super().generate(contexts)]


def _given_text(context: Context) -> str:
    if context.chunks:
        return normalize(" ".join(each.text for each in context.chunks))
    return context.document.text if context.document else ""


def _top_passage(found: Prediction) -> Prediction:
    top = as_hits(found.passages or ())[0].passage
    return Prediction(top.text[top.body :], passages=found.passages)


def _opening_words(found: Prediction) -> Prediction:
    top = as_hits(found.passages or ())[0].passage
    text = first_words(top.text[top.body :], _EXTRACTED_WORDS)
    return Prediction(text, passages=found.passages, grounding=text)


class _BestMatch:
    """The answer whose key best matches a query by BM25. Ties go to the first."""

    def __init__(self, keys: Sequence[str], answers: Sequence[str]) -> None:
        self._words = search_terms if often_need_search_terms(keys) else words
        self._answers, self._index = answers, bm25_index(list(map(self._words, keys)))

    def answer(self, query: str) -> str:
        terms = self._index.get_tokens_ids(self._words(query))
        scores = self._index.get_scores_from_ids(terms)
        return self._answers[int(scores.argmax())]


def _sentence_matcher(text: str) -> _BestMatch:
    found = sentences(text)
    return _BestMatch(found, found)


def _recent(context: Context, turns: int) -> str:
    return " ".join(turn.text for turn in context.turns[-turns:])


def _topic(context: Context) -> str | None:
    return context.document.topic if context.document else None
