"""The groups of examples that are scored apart."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.records import Example

GOLD_PASSAGE = "gold passage"
_BIN_ENDS = (2, 5, 10, 20, 40)
BINS = ("1-2", "3-5", "6-10", "11-20", "21-40", "over 40")
# More groups than this are too small to tell anything.
_MOST_VALUES = 60


def _binned(number: int) -> str | None:
    return BINS[bisect_left(_BIN_ENDS, number)] if number else None


# What any suite can be sliced by, beside its own labels. Length is the reference's, since slicing
# by each system's own would score the systems on different examples.
DERIVED: dict[str, Callable[[Example], str | None]] = {
    "turn depth": lambda each: _binned(len(each.context.turns)),
    "response length": lambda each: _binned(len(" ".join(each.references[:1]).split())),
    "topic": lambda each: each.context.document.topic if each.context.document else None,
}


def positions(examples: Sequence[Example], label: str) -> dict[str, list[int]]:
    """The examples' places, by their value of a label. The user's own wins over a derived one."""
    derived = label in DERIVED and not any(label in dict(each.labels) for each in examples)
    value_of = DERIVED[label] if derived else (lambda each: dict(each.labels).get(label))
    found: dict[str, list[int]] = {}
    for place, example in enumerate(examples):
        if value := value_of(example):
            found.setdefault(value, []).append(place)
    if derived and not 1 < len(found) <= _MOST_VALUES:
        return {}
    order = sorted(found, key=lambda value: (BINS.index(value) if value in BINS else 0, value))
    return {value: found[value] for value in order}


def gold_retrieved(
    rows: Sequence[Mapping[str, Any]], read: int | None, examples: Sequence[Example]
) -> NDArray[np.bool_] | None:
    """For each example, whether a gold passage was among the top `read`. None without rankings."""
    if not any("passages" in row for row in rows):
        return None
    return np.array(
        [
            bool(
                each.grounding
                and set(each.grounding.passages) & set(row.get("passages", ())[:read])
            )
            for each, row in zip(examples, rows, strict=True)
        ]
    )
