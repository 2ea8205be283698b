"""ROUGE-L as rouge-score defines it, and SQuAD's F1 and exact match."""

import re
from collections.abc import Callable
from functools import partial

from harness.languages import Spelling, alphanumeric_runs
from harness.metrics.metric import BestOfReferences, OfWords
from harness.metrics.ngrams import clipped_matches
from harness.metrics.outputs import Outputs

_ASCII_RUNS = re.compile(r"[a-z0-9]+")


class RougeL(BestOfReferences, OfWords):
    name = "rouge-l"
    by_pair = True
    drops_articles = False
    definition = "f-measure|tok:rouge-score|case:lower|stem:no|v1"

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        from rapidfuzz.distance import LCSseq

        tokenize = alphanumeric_runs if outputs.spelling.unicode_words else _ascii_runs

        def score(prediction: str, reference: str) -> float:
            predicted, wanted = tokenize(prediction), tokenize(reference)
            return _f_measure(LCSseq.similarity(predicted, wanted), len(predicted), len(wanted))

        return score


def _ascii_runs(text: str) -> list[str]:
    return _ASCII_RUNS.findall(text.lower())


class WordF1(BestOfReferences, OfWords):
    name = "f1"
    by_pair = True
    definition = "tok:squad|case:lower|v1"

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        return partial(word_f1, outputs.spelling)


class ExactMatch(BestOfReferences, OfWords):
    name = "em"
    definition = WordF1.definition

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        return partial(exact_match, outputs.spelling)


def exact_match(spelling: Spelling, prediction: str, reference: str) -> float:
    return spelling.squad_words(prediction) == spelling.squad_words(reference)


def word_f1(spelling: Spelling, prediction: str, reference: str) -> float:
    predicted, wanted = spelling.squad_words(prediction), spelling.squad_words(reference)
    return _f_measure(clipped_matches(predicted, [wanted]), len(predicted), len(wanted))


def _f_measure(shared: int, predicted: int, wanted: int) -> float:
    return 2 * shared / (predicted + wanted) if shared else 0.0
