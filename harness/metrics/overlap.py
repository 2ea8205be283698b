"""ROUGE-L as rouge-score defines it, and SQuAD's F1 and exact match."""

import re
from collections.abc import Callable

from harness.metrics.metric import BestOfReferences, Outputs
from harness.metrics.ngrams import clipped_matches
from harness.metrics.scripts import alphanumeric_runs
from harness.text import squad_words

_ASCII_RUNS = re.compile(r"[a-z0-9]+")


class RougeL(BestOfReferences):
    name = "rouge-l"
    by_pair = True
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
    by_pair = True
    definition = "tok:squad|case:lower|v1"

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        return word_f1


class ExactMatch(BestOfReferences):
    name = "em"
    definition = WordF1.definition

    def scorer(self, outputs: Outputs) -> Callable[[str, str], float]:
        return exact_match


def exact_match(prediction: str, reference: str) -> float:
    return squad_words(prediction) == squad_words(reference)


def word_f1(prediction: str, reference: str) -> float:
    predicted, wanted = squad_words(prediction), squad_words(reference)
    return _f_measure(clipped_matches(predicted, [wanted]), len(predicted), len(wanted))


def _f_measure(shared: int, predicted: int, wanted: int) -> float:
    return 2 * shared / (predicted + wanted) if shared else 0.0
