"""Fitting a model's responses to the references' length, which moves BLEU more than its design."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Self, cast

from harness.files import read_json, write_json
from harness.model import HasEndPenalty, Model
from harness.records import Context, Prediction
from harness.text import words

_FILE = "length.json"
_MOST_EXAMPLES = 1000
_MOST_TRIES = 10
_TOLERANCE = 0.01
# Greedy decoding ends early, and mostly needs a penalty of between 1 and 2.
_FIRST_TRY, _FIRST_STEP = 1.0, 0.5


@dataclass(frozen=True)
class FittedLength:
    """`length_ratio` is the mean length of the responses to `examples`, over the references'."""

    end_penalty: float
    length_ratio: float
    examples: int

    def apply(self, model: Model) -> None:
        cast(HasEndPenalty, model).end_penalty = self.end_penalty

    def save(self, folder: Path) -> None:
        write_json(folder / _FILE, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**read_json(folder / _FILE))


def fit_length(
    model: HasEndPenalty, contexts: Sequence[Context], references: Sequence[str]
) -> FittedLength:
    """The model answers an even sample. People's lengths vary far more, so all of theirs count."""
    wanted = _mean_length(references)
    sample = contexts[:: -(-len(contexts) // _MOST_EXAMPLES)]
    ratios: dict[float, float] = {}
    for _ in range(_MOST_TRIES):
        model.end_penalty = _next_try(ratios)
        ratios[model.end_penalty] = _mean_length(model.generate(sample)) / wanted
        if abs(ratios[model.end_penalty] - 1) <= _TOLERANCE:
            break
    # Where no penalty helps, as when responses are cut at their limit, the mildest is kept.
    best = min(ratios, key=lambda penalty: (abs(ratios[penalty] - 1), abs(penalty)))
    return FittedLength(best, ratios[best], len(sample))


def _mean_length(responses: Iterable[Prediction | str]) -> float:
    return fmean(len(words(each if isinstance(each, str) else each.text)) for each in responses)


def _next_try(ratios: dict[float, float]) -> float:
    """Doubling steps until the right length lies between two tries, and then interpolation."""
    if not ratios:
        return _FIRST_TRY
    short = max((penalty for penalty, ratio in ratios.items() if ratio < 1), default=None)
    long = min((penalty for penalty, ratio in ratios.items() if ratio > 1), default=None)
    if short is None or long is None:
        step = _FIRST_STEP * 2 ** (len(ratios) - 1)
        return min(ratios) - step if short is None else short + step
    share = (1 - ratios[short]) / (ratios[long] - ratios[short])
    # Stock replies lengthen in jumps, at which plain interpolation would creep.
    return round(short + (long - short) * min(max(share, 0.15), 0.85), 4)
