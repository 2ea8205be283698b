"""Which examples a training step takes: a function of the seed and step, so it has no state."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from harness.engine.packing import Integers


@dataclass(frozen=True, eq=False)
class Grouping:
    """Examples with the same number in `groups` come `together` at a time."""

    groups: Integers
    together: int


def batch_places(
    seed: int, step: int, examples: int, size: int, grouping: Grouping | None = None
) -> Integers:
    epoch, place = divmod(step, math.ceil(examples / size))
    return _epoch_order(seed, epoch, examples, grouping)[place * size : (place + 1) * size]


@lru_cache(maxsize=1)
def _epoch_order(seed: int, epoch: int, examples: int, grouping: Grouping | None) -> Integers:
    rng = np.random.default_rng([seed, epoch])
    order = rng.permutation(examples)
    if not grouping:
        return order
    order = order[np.argsort(grouping.groups[order], kind="stable")]
    runs = np.split(order, range(grouping.together, examples, grouping.together))
    return np.concatenate([runs[each] for each in rng.permutation(len(runs))])
