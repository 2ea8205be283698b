"""What a suite is: a way to load a data set, and the protocol that it is scored by."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError, unknown_name
from harness.files import hash_value
from harness.split import Split

_SPLIT_SPELLINGS = {"validation": "valid", "dev": "valid", "val": "valid"}
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 150


class PublishedRating(NamedTuple):
    system: str
    example: str
    annotator: str
    criterion: str
    value: int


@dataclass(frozen=True, eq=False)
class RatedResponses:
    """Responses that come with a data set, by system and example, and what people made of them.

    A criterion is a question and the meaning of each value. `credit` says who did the rating.
    `scores` are automatic ones that come with them, by name, system and example.
    """

    responses: Mapping[str, Mapping[str, str]]
    criteria: Mapping[str, tuple[str, Mapping[int, str]]]
    ratings: Sequence[PublishedRating]
    credit: str
    scores: Mapping[str, dict[str, dict[str, float]]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Loaded data. A split's records are built when it is first asked for.

    `notes` are caveats that go wherever the scores go. `variant` is a hash of data that is not the
    official release. `source` is the data as distributed, where the suite has cleaned it.
    `blank_messages` counts, by split, the messages that were dropped. `rated` responses join every
    run.

    With `holds_out`, validation is a reported split. Models then learn from the `fit` part of
    train, and their checkpoints are chosen on its `heldout` part. With `ids_span_splits`, two
    conversations with one id are the same even in different splits.
    """

    builders: Mapping[str, Callable[[], Split]]
    notes: tuple[str, ...] = ()
    variant: str | None = None
    source: "Dataset | None" = None
    blank_messages: Mapping[str, int] = field(default_factory=dict)
    holds_out: bool = False
    ids_span_splits: bool = True
    rated: RatedResponses | None = None
    _built: dict[str, Split] = field(default_factory=dict, init=False, repr=False)

    def split(self, name: str) -> Split:
        builders = dict(self.builders)
        if self.holds_out and "train" in builders:
            builders |= {part: partial(self._part_of_train, part) for part in ("fit", "heldout")}
        name = split_name(name)
        if name not in self._built:
            by_spelling = {split_name(each): build for each, build in builders.items()}
            if name not in by_spelling:
                raise unknown_name("split", name, builders)
            built = by_spelling[name]()
            built.check()
            self._built[name] = built
        return self._built[name]

    def learning_splits(self) -> tuple[Split, Split]:
        """The split to learn from, and the one to choose a checkpoint on."""
        for name in ("train",) if self.holds_out else ("train", "valid"):
            if name not in map(split_name, self.builders):
                raise InputError(f"the data has no {name} split, so only untrained systems can run")
        first, second = ("fit", "heldout") if self.holds_out else ("train", "valid")
        return self.split(first).with_references(), self.split(second).with_references()

    def _part_of_train(self, name: str) -> Split:
        talks = self.split("train").conversations
        count = min(math.ceil(len(talks) * _HELD_OUT_SHARE), _MOST_HELD_OUT, len(talks) - 1)
        held = set(sorted((talk.id for talk in talks), key=hash_value)[:count])
        return Split(name, tuple(t for t in talks if (t.id in held) == (name == "heldout")))


@dataclass(frozen=True)
class Suite:
    """`load` takes the user's `--data`. `slices` names the example labels that are scored apart.

    Reports lead with the `headline` metric, or else with the one that the field's papers do. The
    terminal also prints the scores of each group of the `headline_slice`, if that is a slice.
    `models` run when none is named, or at the preset `quick` the `quick_models`, if there are any.
    `published` names the tables that its reports quote. In a suite with a collection,
    `retriever` finds the passages for a system that takes a retriever and names none.
    """

    description: str
    load: Callable[[Path | None], Dataset]
    metrics: tuple[str, ...]
    models: tuple[str, ...] = ()
    floors: tuple[str, ...] = ()
    slices: tuple[str, ...] = ()
    split: str = "test"
    quick_models: tuple[str, ...] = ()
    published: tuple[str, ...] = ()
    retriever: str | None = None
    headline: str | None = None
    headline_slice: str = "leak"


def split_name(typed: str) -> str:
    return _SPLIT_SPELLINGS.get(typed.lower(), typed.lower())
