"""An interpolated Kneser-Ney trigram model, and the likelihood of outputs under it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from harness.languages import space_characters
from harness.metrics.metric import Numbers, Statistic, divide
from harness.metrics.outputs import Outputs
from harness.split import Split
from harness.text import words

DISCOUNT = 0.75
_START, _END, _UNSEEN = range(3)

Codes = NDArray[np.int64]


class _Counts:
    """Counts of (history, word) pairs, each coded as `history * words + word`."""

    def __init__(self, codes: Codes, size: int) -> None:
        self.size = size
        self.codes, self.counts = np.unique(codes, return_counts=True)
        self.histories, firsts, self.followers = np.unique(
            self.codes // size, return_index=True, return_counts=True
        )
        self.totals = np.add.reduceat(self.counts, firsts)

    def interpolate(self, codes: Codes, shorter: Numbers) -> Numbers:
        """The discounted probability of each code, topped up from the shorter history's."""
        (count,) = _look_up(codes, self.codes, self.counts)
        total, followers = _look_up(codes // self.size, self.histories, self.totals, self.followers)
        mass = np.maximum(count - DISCOUNT, 0) + DISCOUNT * followers * shorter
        return np.where(total > 0, divide(mass, total), shorter)


def _look_up(wanted: Codes, keys: Codes, *columns: Codes) -> list[Numbers]:
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return [np.where(keys[places] == wanted, column[places], 0.0) for column in columns]


class TrigramModel:
    """All unseen words are one word with no count, so nonsense is never cheap."""

    def __init__(self, sentences: Iterable[Sequence[str]]) -> None:
        self._ids: dict[str, int] = {}
        stream: list[int] = []
        for sentence in sentences:
            numbered = [self._ids.setdefault(word, len(self._ids) + 3) for word in sentence]
            stream += (_START, _START, *numbered, _END)
        size = self._size = len(self._ids) + 3
        self._trigrams = _Counts(self._codes(stream), size)
        # A shorter n-gram counts the distinct words that come before it.
        self._bigrams = _Counts(self._trigrams.codes % size**2, size)
        self._unigrams = _Counts(self._bigrams.codes % size, size)

    def token_nll(self, sentences: Iterable[Sequence[str]]) -> Numbers:
        """For each word and end of sentence, the sentences end to end."""
        stream: list[int] = []
        for sentence in sentences:
            stream += (_START, _START, *[self._ids.get(word, _UNSEEN) for word in sentence], _END)
        codes = self._codes(stream)
        probability = np.full(len(codes), 1 / (self._size - 1))
        probability = self._unigrams.interpolate(codes % self._size, probability)
        probability = self._bigrams.interpolate(codes % self._size**2, probability)
        return -np.log(self._trigrams.interpolate(codes, probability))

    def _codes(self, stream: list[int]) -> Codes:
        ids = np.array(stream, np.int64)
        codes: Codes = (ids[:-2] * self._size + ids[1:-1]) * self._size + ids[2:]
        return codes[ids[2:] != _START]


@lru_cache(maxsize=1)
def _model_of(train: Split, other_scripts: bool) -> TrigramModel:
    responses = (example.references[0] for example in train.with_references().examples)
    return TrigramModel(
        map(words, map(space_characters, responses) if other_scripts else responses)
    )


class OutputLikelihood(Statistic):
    name = "output-likelihood"
    columns = ("nll", "tokens")
    needs_train = True
    needs_references = False
    definition = f"lm:kneser-ney-3-{DISCOUNT}|tok:13a|case:lower|v1"

    def signature(self, outputs: Outputs) -> str:
        assert outputs.train
        return f"{super().signature(outputs)}|train:{outputs.train.fingerprint[:8]}"

    def rows(self, outputs: Outputs) -> Numbers:
        assert outputs.train
        sentences = [words(prediction) for prediction, _ in outputs.pairs]
        nll = _model_of(outputs.train, outputs.spelling.other_scripts).token_nll(sentences)
        lengths = np.array([len(sentence) + 1 for sentence in sentences])
        return np.column_stack([np.add.reduceat(nll, np.cumsum(lengths) - lengths), lengths])
