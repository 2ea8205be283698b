"""ROUGE-L as rouge-score defines it, and SQuAD's F1 and exact match."""

import re
import string
from collections.abc import Callable
from functools import lru_cache

from harness.metrics.metric import BestOfReferences, Outputs
from harness.metrics.ngrams import clipped_matches
from harness.metrics.scripts import alphanumeric_runs

_ASCII_RUNS = re.compile(r"[a-z0-9]+")
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")
_WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)


class RougeL(BestOfReferences):
    name = "rouge-l"
    definition = "f-measure|tok:rouge-score|case:lower|stem:no|v1"

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        from rapidfuzz.distance import LCSseq

        tokenize = alphanumeric_runs if outputs.other_scripts else _ASCII_RUNS.findall

        def score(prediction: str, reference: str) -> float:
            predicted, wanted = tokenize(prediction.lower()), tokenize(reference.lower())
            return _f_measure(LCSseq.similarity(predicted, wanted), len(predicted), len(wanted))

        return score


class WordF1(BestOfReferences):
    name = "f1"
    definition = "tok:squad|case:lower|v1"

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        return word_f1


class ExactMatch(BestOfReferences):
    name = "em"
    definition = WordF1.definition

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        return lambda prediction, reference: _squad_words(prediction) == _squad_words(reference)


def word_f1(prediction: str, reference: str) -> float:
    predicted, wanted = _squad_words(prediction), _squad_words(reference)
    return _f_measure(clipped_matches(predicted, [wanted]), len(predicted), len(wanted))


@lru_cache(maxsize=1 << 16)
def _squad_words(text: str) -> list[str]:
    return _ARTICLES.sub(" ", text.lower().translate(_WITHOUT_PUNCTUATION)).split()


def _f_measure(shared: int, predicted: int, wanted: int) -> float:
    return 2 * shared / (predicted + wanted) if shared else 0.0
