"""The metrics of a model's likelihood of the references."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from harness.errors import HarnessError
from harness.metrics.metric import FIXED, Measurement, Numbers, OutputKind, Statistic, divide, ratio
from harness.metrics.outputs import Outputs


@dataclass(frozen=True)
class ReferenceLikelihood(Statistic):
    name = "reference-likelihood"
    columns = ("nll", "tokens", "unknown", "bytes", "closed_vocabulary")
    definition = "end-token:yes|truncation:none|v1"
    source: OutputKind = field(default="likelihood", metadata=FIXED)

    def adaptations(self, outputs: Outputs) -> list[str]:
        return self.coverage(outputs)

    def signature(self, outputs: Outputs) -> str:
        tokenizers = {each.tokenizer for each in outputs.likelihoods}
        if len(tokenizers) > 1:
            raise HarnessError(f"one model's likelihoods name {len(tokenizers)} tokenisers")
        return f"tok:{tokenizers.pop()}|{self.definition}"

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        for each, example in zip(outputs.likelihoods, outputs.examples, strict=True):
            size = len(example.references[0].encode())
            yield each.nll, each.tokens, each.unknown or 0, size, each.unknown is not None


def unknown_rate(sums: Numbers) -> Numbers:
    return np.where(sums[..., 4] > 0, 100 * divide(sums[..., 2], sums[..., 1]), np.nan)


def bits_per_byte(sums: Numbers) -> Numbers:
    """Undefined for a closed vocabulary, whose unknown token costs nothing to spell."""
    return np.where(sums[..., 4] > 0, np.nan, divide(sums[..., 0], sums[..., 3]) / math.log(2))


def context_gain(own: Numbers, shuffled: Numbers) -> Numbers:
    return ratio(shuffled) - ratio(own)
