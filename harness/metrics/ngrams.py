"""The metrics that count n-grams: BLEU, document overlap, length and diversity."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from importlib.metadata import version
from typing import Literal

import numpy as np

from harness.metrics.metric import FIXED, Measurement, Numbers, Statistic, divide
from harness.metrics.outputs import Outputs
from harness.text import sacrebleu_tokenizer, tokens_13a

ORDERS = (1, 2, 3, 4)

Words = tuple[str, ...]


@lru_cache(maxsize=1 << 17)
def _tokenize(text: str, tokenizer: str) -> Words:
    if tokenizer == "13a":
        return tuple(tokens_13a(text))
    if tokenizer == "whitespace":
        return tuple(text.split())
    return tuple(sacrebleu_tokenizer(tokenizer)(text).split())


def ngrams(tokens: Words, order: int) -> Sequence[object]:
    return tokens if order == 1 else list(zip(*[tokens[i:] for i in range(order)], strict=False))


def clipped_matches(predicted: Sequence[object], references: Sequence[Sequence[object]]) -> int:
    """Each item counts at most as often as one reference has it."""
    distinct = set(predicted)
    shared = set().union(*[distinct.intersection(each) for each in references])
    if not shared or len(distinct) == len(predicted):
        return len(shared)
    counts, allowed = Counter(predicted), [Counter(each) for each in references]
    return sum([min(counts[item], max([each[item] for each in allowed])) for item in shared])


@dataclass(frozen=True)
class Tokenized(Statistic):
    tokenizer: Literal["13a", "whitespace", "intl", "char", "zh"] = "13a"
    lower: bool = field(default=True, metadata=FIXED)

    @property
    def definition(self) -> str:
        case = "lower" if self.lower else "mixed"
        return f"tok:{self.tokenizer}|case:{case}|sacrebleu:{version('sacrebleu')}|v1"

    def tokens(self, text: str) -> Words:
        return _tokenize(text.lower() if self.lower else text, self.tokenizer)


class NgramMatches(Tokenized):
    """One pass serves every order of BLEU."""

    name = "ngrams"
    by_pair = True
    columns = (
        *(f"matches_{order}" for order in ORDERS),
        *(f"ngrams_{order}" for order in ORDERS),
        "reference_length",
        "examples",
    )

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        for prediction, references in outputs.pairs:
            tokens, wanted = self.tokens(prediction), [self.tokens(each) for each in references]
            length, matches = len(tokens), [0] * len(ORDERS)
            for order in ORDERS:
                found = clipped_matches(ngrams(tokens, order), [ngrams(w, order) for w in wanted])
                matches[order - 1] = found
                if found < 2:  # a longer match holds two of these
                    break
            closest = min([(abs(len(each) - length), len(each)) for each in wanted])[1]
            yield *matches, *[max(length - order + 1, 0) for order in ORDERS], closest, 1


def bleu(sums: Numbers, order: int, smooth: bool = False) -> Numbers:
    return 100 * brevity_penalty(sums) * _mean_precision(sums, order, smooth)


def bleu_without_brevity(sums: Numbers, order: int, smooth: bool = False) -> Numbers:
    return 100 * _mean_precision(sums, order, smooth)


def _mean_precision(sums: Numbers, order: int, smooth: bool) -> Numbers:
    """With `smooth`, the k-th order without a match counts 1 / 2^k of one, as in sacrebleu."""
    matches, totals = sums[..., :order], sums[..., len(ORDERS) : len(ORDERS) + order]
    if smooth:
        stand_ins = 0.5 ** np.cumsum(matches == 0, axis=-1)
        matches = np.where((matches == 0) & (matches[..., :1] > 0), stand_ins, matches)
    mean: Numbers = divide(matches, totals).prod(axis=-1) ** (1 / order)
    return mean


def output_length(sums: Numbers) -> Numbers:
    return sums[..., len(ORDERS)]


def length_ratio(sums: Numbers) -> Numbers:
    return divide(output_length(sums), sums[..., -2])


def brevity_penalty(sums: Numbers) -> Numbers:
    """As in sacrebleu, it is 0 where every output is empty."""
    penalty = np.exp(np.minimum(0, 1 - divide(sums[..., -2], output_length(sums))))
    return np.where(output_length(sums) > 0, penalty, 0.0)


def word_precision(sums: Numbers) -> Numbers:
    return divide(sums[..., 0], output_length(sums))


def word_recall(sums: Numbers) -> Numbers:
    return divide(sums[..., 0], sums[..., -2])


class Length(Tokenized):
    name = "length"
    columns = ("tokens", "examples")
    needs_references = False

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        return [(len(self.tokens(prediction)), 1) for prediction, _ in outputs.pairs]


def mean_length(sums: Numbers) -> Numbers:
    """Results stored by 0.2.0 have the length among the columns of `NgramMatches`."""
    column = len(ORDERS) if sums.shape[-1] == len(NgramMatches.columns) else 0
    return divide(sums[..., column], sums[..., -1])


class DocumentMatches(Tokenized):
    name = "document-matches"
    columns = ("matches", "tokens")
    needs_documents = True
    needs_references = False

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        count = cache(lambda text: Counter(self.tokens(outputs.prepare(text))))
        for (prediction, _), example in zip(outputs.pairs, outputs.examples, strict=True):
            tokens, allowed = self.tokens(prediction), count(example.knowledge)
            used = Counter([token for token in tokens if token in allowed])
            yield sum([min(times, allowed[token]) for token, times in used.items()]), len(tokens)


@dataclass(frozen=True)
class NewNgrams(Tokenized):
    """The n-grams that no earlier output had. Over a whole split they sum to the distinct ones."""

    name = "new-ngrams"
    columns = ("new", "ngrams")
    needs_references = False
    order: int = field(default=1, metadata=FIXED)

    @property
    def definition(self) -> str:
        return f"n:{self.order}|{super().definition}"

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        seen: set[object] = set()
        for prediction, _ in outputs.pairs:
            before, found = len(seen), ngrams(self.tokens(prediction), self.order)
            seen.update(found)
            yield len(seen) - before, len(found)
