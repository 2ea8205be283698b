"""A folder as a suite: of single documents if its dialogues name them, and else of retrieval."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.errors import InputError
from harness.records import Conversation, Example
from harness.suites.cmu_dog import CMU_DOG
from harness.suites.multidoc2dial import DERIVED_NOTE, MULTIDOC2DIAL
from harness.suites.overlaps import Overlap, audit_data
from harness.suites.own.dialogues import Dialogue, read_dialogues
from harness.suites.own.documents import Documents
from harness.suites.own.examples import ExampleBuilder, names_documents
from harness.suites.own.layout import Layout, find_files
from harness.suites.own.splitting import complete_splits
from harness.suites.split import Split
from harness.suites.suite import Dataset, Suite

_NEED_TRAIN = ("generic", "lookup", "output-ppl")
_MOST_GROUPS = 60


def suite_of_folder(folder: Path) -> Suite:
    layout = find_files(folder)
    dialogues = [each for each in read_dialogues(layout) if each.responses]
    if not dialogues:
        raise InputError(f"no dialogue in {folder} has an assistant's message after another")
    retrieves = layout.options.retrieval or not names_documents(dialogues)
    data, like = _dataset(layout, dialogues, retrieves), MULTIDOC2DIAL if retrieves else CMU_DOG
    trains = {"train", "valid"} <= data.builders.keys()

    def load(path: Path | None) -> Dataset:
        if path:
            raise InputError(f"{folder} is the data; leave out --data")
        return data

    def possible(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if trains or name not in _NEED_TRAIN)

    return Suite(
        description="Your own documents and dialogues",
        load=load,
        metrics=possible([*like.metrics, "knowledge-f1"]),
        models=like.models if trains else ("bm25",) * retrieves,
        quick_models=like.quick_models * trains,
        floors=possible(like.floors),
        slices=_slices([data.split(name) for name in data.builders]),
        split=list(data.builders)[-1],
        retriever=like.retriever,
    )


def _dataset(layout: Layout, dialogues: Sequence[Dialogue], retrieves: bool) -> Dataset:
    builder, given = (
        ExampleBuilder(Documents(layout), retrieves),
        dict[str | None, list[Conversation]](),
    )
    pooled = {each.id: each for each in dialogues if each.split}
    for each in dialogues:
        if not each.split and each.id in pooled:
            raise InputError(f"{each.place} repeats the id {each.id!r} of {pooled[each.id].place}")
        given.setdefault(each.split, []).append(builder.conversation(each))
    splits = {n: Split(n, tuple(t)) for n, t in complete_splits(given, layout.options).items()}
    overlaps = [each for each in audit_data(_of(splits)) if each.ids or each.near]
    leaked = {
        name: {i for o in overlaps if (o.a, o.b) == ("train", name) for i in (*o.ids, *o.near)}
        for name in splits
    }
    splits = {
        n: s.with_examples(partial(_marked, leaked[n])) if leaked[n] else s
        for n, s in splits.items()
    }
    notes = [*_made_note(given, splits, layout.options.seed), *map(_overlap_note, overlaps)]
    if left_out := sum(each.left_out for each in dialogues):
        notes.append(
            f"System and tool messages are no part of a context: {left_out:,} were left out."
        )
    if retrieves and any(not d.messages[n].grounding for d in dialogues for n in d.responses):
        notes.append(DERIVED_NOTE)
    return replace(_of(splits), notes=tuple(notes))


def _of(splits: Mapping[str, Split]) -> Dataset:
    return Dataset(
        {name: partial(splits.__getitem__, name) for name in splits}, ids_span_splits=False
    )


def _marked(leaked: set[str], example: Example) -> Example:
    label = "leak", "leaked" if example.conversation in leaked else "clean"
    return replace(example, labels=(*example.labels, label))


def _made_note(
    given: Mapping[str | None, object], splits: Mapping[str, Split], seed: int
) -> Iterator[str]:
    if splits.keys() - given.keys() and len(splits) > 1:
        sizes = ", ".join(f"{len(split.conversations):,} {name}" for name, split in splits.items())
        yield f"Missing splits were made by conversation, with seed {seed}: {sizes}."


def _overlap_note(overlap: Overlap) -> str:
    effect = "Memorising them raises scores; " * (overlap.a == "train") or "To see them, "
    return (
        f"Leak: {overlap.b} has {len(overlap.ids):,} duplicates and {len(overlap.near):,} "
        f"near-duplicates of conversations in {overlap.a}. {effect}run `harness data audit`."
    )


def _slices(splits: Sequence[Split]) -> tuple[str, ...]:
    """The labels that have a few values."""
    values: dict[str, set[str]] = {}
    for name, value in {label for split in splits for e in split.examples for label in e.labels}:
        values.setdefault(name, set()).add(value)
    return tuple(name for name in sorted(values) if len(values[name]) <= _MOST_GROUPS)
