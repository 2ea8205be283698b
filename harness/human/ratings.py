"""Stored ratings. They belong to the very predictions that were rated, not to a system's name."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter

from harness.analysis.comparison import Score
from harness.analysis.estimate import Estimate
from harness.analysis.jackknife import Conversations
from harness.errors import InputError
from harness.files import json_lines, read_json_lines, write_bytes
from harness.metrics.metric import ratio
from harness.records import Example
from harness.store.store import Store

# An annotator has one rating of a response on a criterion.
RatingKey = tuple[str, str, str]


@dataclass(frozen=True)
class Rating:
    id: str
    annotator: str
    criterion: str
    value: Annotated[float, Field(ge=-100, le=100)]

    @property
    def key(self) -> RatingKey:
        return self.id, self.annotator, self.criterion


_RATINGS = TypeAdapter(list[Rating])


def ratings_file(store: Store, predictions: str) -> Path:
    """`predictions` is the name of their stage, or of the study whose items were rated."""
    return store.root / "ratings" / f"{predictions}.jsonl"


def load_ratings(store: Store, predictions: str, ids: Container[str] | None = None) -> list[Rating]:
    path = ratings_file(store, predictions)
    try:
        found = _RATINGS.validate_python(read_json_lines(path)) if path.exists() else []
        if ids is not None and not all(each.id in ids for each in found):
            raise ValueError("it rates an unknown item")
        return found
    except ValueError as error:
        raise InputError(f"{path} is damaged; move it away and import its ratings again") from error


def add_ratings(
    store: Store,
    predictions: str,
    new: Iterable[Rating],
    update: bool = True,
    forget: Container[str] = (),
    drop: Container[RatingKey] = (),
) -> None:
    """With `update`, a new rating wins over a stored one.

    The earlier ratings of the annotators in `forget` are dropped, as are those in `drop`.
    """
    with store.locked(f"ratings-{predictions}"):
        stored = load_ratings(store, predictions)
        old = [each for each in stored if each.annotator not in forget and each.key not in drop]
        ordered = [*old, *new] if update else [*new, *old]
        kept = {each.key: each for each in ordered}
        write_bytes(ratings_file(store, predictions), json_lines(kept[key] for key in sorted(kept)))


def mean_ratings(ratings: Iterable[Rating], examples: Sequence[Example]) -> dict[str, Score]:
    """By criterion: the mean, over these examples' rated responses, of the mean over annotators."""
    conversations = {example.id: example.conversation for example in examples}
    given: dict[str, dict[str, list[float]]] = {}
    for each in ratings:
        if each.id in conversations:
            given.setdefault(each.criterion, {}).setdefault(each.id, []).append(each.value)
    return {criterion: _mean(criterion, given[criterion], conversations) for criterion in given}


def mean_estimate(values: Mapping[str, float], conversations: Mapping[str, str]) -> Estimate:
    """Both are by example."""
    table = np.array([(value, 1) for value in values.values()], np.float64)
    rated = Conversations.named([conversations[name] for name in values])
    return Estimate.of(ratio, [[rated.sums(table)]], rated)


def _mean(
    criterion: str, given: Mapping[str, list[float]], conversations: Mapping[str, str]
) -> Score:
    estimate = mean_estimate({name: fmean(each) for name, each in given.items()}, conversations)
    count = len({conversations[name] for name in given})
    note = f"{len(given):,} rated for {criterion}, in {count:,} of the conversations"
    return Score(
        estimate.value, *estimate.interval(0.0, 2.0), f"{criterion}|human|scale:0-2|v1", note=note
    )
