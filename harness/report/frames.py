"""The records of a table as a pandas frame, whose types do not depend on what is missing."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any, get_args, get_type_hints

import numpy as np
import pandas as pd

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.thresholds import ThresholdCheck
from harness.analysis.verdicts import Difference

# With NaN for a missing text, as in pandas 3.
_TEXT = pd.StringDtype(na_value=np.nan)
# A float would round a large seed.
_NOT_IN_RECORDS: dict[str, Any] = {"seed": "Int64", "met": "boolean"} | dict.fromkeys(
    ("id", "conversation", "failed", "slice", "group", "other_data", "mark", "hardware"), _TEXT
)


def frame_of_records(records: Iterable[Mapping[str, Any]], empty: Sequence[str]) -> pd.DataFrame:
    """`empty` are its columns if there are no records."""
    rows = list(records)
    names = dict.fromkeys(name for row in rows for name in row) or empty
    return frame_of_columns({name: [row.get(name) for row in rows] for name in names})


def frame_of_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    return pd.DataFrame({name: _series(name, values) for name, values in columns.items()})


def _series(name: str, values: Any) -> pd.Series:
    if isinstance(values, np.ndarray) and values.dtype.kind == "f":
        return pd.Series(values)
    declared = _declared_types().get(name)
    first = next((each for each in values if each is not None), None)
    if isinstance(first, str):
        return pd.Series(values, dtype=_TEXT)
    if first is None:
        return pd.Series(values, dtype=declared or float)
    return pd.Series(values, dtype=None if declared is _TEXT else declared)


@cache
def _declared_types() -> dict[str, Any]:
    """For the columns whose values may all be missing, or all be whole by chance."""
    found = {}
    for record in (Comparison, SystemScores, Score, ThresholdCheck, Difference):
        for name, hint in get_type_hints(record).items():
            kinds = {hint, *get_args(hint)}
            if float in kinds:
                found[name] = float
            elif hint is bool:
                found[name] = bool
            elif not kinds & {int, bool}:
                found[name] = _TEXT
    return found | _NOT_IN_RECORDS
