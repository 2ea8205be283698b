"""The best few of many scores."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def best(scores: NDArray[np.floating[Any]], number: int) -> NDArray[np.intp]:
    """The places of the highest scores. Ties go to the lower id, as many passages are copies."""
    if len(scores) <= number:
        return np.argsort(-scores, kind="stable")
    contenders = np.flatnonzero(scores >= np.partition(scores, -number)[-number])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:number]]
