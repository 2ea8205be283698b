"""A folder as a suite: of single documents if its dialogues name them, and else of retrieval."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.errors import InputError
from harness.notes import collected_notes, note
from harness.records import Conversation, Example, Turn
from harness.split import Split, conversation_of
from harness.suites.cmu_dog import CMU_DOG
from harness.suites.multidoc2dial import MULTIDOC2DIAL
from harness.suites.overlaps import Overlap, audit_data
from harness.suites.own.dialogues import Dialogue, read_dialogues
from harness.suites.own.documents import Documents
from harness.suites.own.examples import ExampleBuilder, names_documents
from harness.suites.own.judgments import with_qrels
from harness.suites.own.layout import Layout, find_files
from harness.suites.own.loose_files import without_outputs
from harness.suites.own.splitting import complete_splits
from harness.suites.suite import Dataset, Suite
from harness.userfiles.examples import labels_to_slice_by
from harness.userfiles.messages import ASSISTANT

_NEED_TRAIN = ("generic", "lookup", "output-ppl")
_NEED_GROUNDING = ("recall", "grounding", "knowledge-f1")
_WITH_A_READER = "g4"  # which learns from spans, and ids give none
_WITHOUT_DOCUMENTS = ("f1", "rouge-l", "meteor", "sacrebleu", "avg-len")


def suite_of_folder(folder: Path) -> Suite:
    with collected_notes() as notes, collection_paused():
        layout = find_files(folder)
        dialogues = read_dialogues(layout)
        transcripts = _are_transcripts(dialogues)
        cited = {name for talk in dialogues for each in talk.messages for name in each.documents}
        layout = without_outputs(layout, cited, _sizes(layout, dialogues), transcripts)
        if layout.options.ask_last or not (transcripts and layout.documents):
            dialogues = [each.with_last_asked() for each in dialogues]
        if not (dialogues := _with_responses(dialogues)):
            raise InputError(f"no dialogue in {folder} has a user's message to answer")
        if layout.qrels:
            dialogues = with_qrels(dialogues, layout)
        retrieves = bool(layout.documents) and (
            layout.options.retrieval
            or any(each.gold for talk in dialogues for each in talk.messages)
            or not names_documents(dialogues)
        )
        splits = _splits(layout, dialogues, retrieves)
        slices = labels_to_slice_by(splits.values())
    data, like = replace(_of(splits), notes=tuple(notes)), MULTIDOC2DIAL if retrieves else CMU_DOG
    trains = all(
        name in splits and any(each.references for each in splits[name].examples)
        for name in ("train", "valid")
    )

    def load(path: Path | None) -> Dataset:
        if path:
            raise InputError(f"{folder} is the data; leave out --data")
        return data

    scored = list(splits)[-1]
    examples = splits[scored].examples
    golds = [each.grounding for each in examples if each.grounding]
    impossible = [] if trains else list(_NEED_TRAIN)
    if retrieves and not any(each.text for each in golds):
        impossible += ["grounding"] if golds else _NEED_GROUNDING
    if trains and not any(e.grounding and e.grounding.places for e in splits["train"].examples):
        impossible += [name for name in like.models if name.startswith(_WITH_A_READER)]
    if not layout.documents:
        gives = any(each.context.chunks is not None for each in examples)
        floors = ("echo", "decline", *(["paste"] if gives else []))
        metrics = (*_WITHOUT_DOCUMENTS, *(["recall"] if golds else []))
        about = "Your own questions"
        return Suite(about, load, metrics, floors=floors, slices=tuple(slices), split=scored)

    def possible(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for name in names if name not in impossible)

    untrained = ("bm25",) if retrieves else ()
    return Suite(
        description="Your own documents and dialogues",
        load=load,
        metrics=possible([*like.metrics, "knowledge-f1"]),
        models=possible(like.models) if trains else untrained,
        quick_models=possible(like.quick_models) if trains else (),
        floors=possible(like.floors),
        slices=tuple(slices),
        split=scored,
        retriever=like.retriever,
    )


def _are_transcripts(dialogues: Sequence[Dialogue]) -> bool:
    """Whole conversations, with no field of a test question. Their last word is often "thanks"."""
    return any(each.responses for each in dialogues) and not any(
        each.history_only or each.gold or each.answerable is not None or not each.text
        for dialogue in dialogues
        for each in dialogue.messages
    )


def _with_responses(dialogues: Sequence[Dialogue]) -> list[Dialogue]:
    """The dialogues that have an example. What makes none is counted."""
    kept = [each for each in dialogues if each.responses]
    if count := sum(each.left_out for each in dialogues):
        note(f"System and tool messages are no part of a context: {count:,} were left out")
    if count := sum(each.blank for each in dialogues):
        note(f"{count:,} messages have no text, and were left out")
    if unanswered := [each.id for each in dialogues if not each.responses]:
        note(
            f"{len(unanswered):,} dialogues were left out, as they have no assistant's message "
            "after another message",
            unanswered,
        )
    if count := sum(each.messages[0].role == ASSISTANT for each in kept):
        note(f"{count:,} dialogues open with the assistant's message, which is history only")
    if count := sum(bool(each.unanswered) for each in kept):
        note(
            f"{count:,} dialogues end with the user's message, which makes no example. To have it "
            "answered, put `ask_last = true` in suite.toml"
        )
    return kept


def _splits(layout: Layout, dialogues: Sequence[Dialogue], retrieves: bool) -> dict[str, Split]:
    documents = Documents(layout)
    builder = ExampleBuilder(documents, dialogues, retrieves)
    given: dict[str | None, list[Conversation]] = {}
    # Nothing is set aside for training where there is nothing to learn from.
    learns = layout.documents and any(d.messages[n].text for d in dialogues for n in d.responses)
    pooled = {each.id: each for each in dialogues if each.split}
    for each in dialogues:
        if not each.split and each.id in pooled:
            raise InputError(f"{each.place} repeats the id {each.id!r} of {pooled[each.id].place}")
        split = each.split or (None if learns and not each.is_question else "test")
        given.setdefault(split, []).append(builder.conversation(each))
    builder.note_groundings()
    splits = {n: Split(n, tuple(t)) for n, t in complete_splits(given, layout.options).items()}
    if splits.keys() - given.keys() and len(splits) > 1:
        sizes = ", ".join(f"{len(split.conversations):,} {name}" for name, split in splits.items())
        note(f"Missing splits were made by conversation, with seed {layout.options.seed}: {sizes}")
    overlaps = [each for each in audit_data(_of(splits)) if each.ids or each.near]
    for overlap in overlaps:
        note(_overlap_note(overlap))
    return {name: _labelled(split, overlaps) for name, split in splits.items()}


def _sizes(layout: Layout, dialogues: Sequence[Dialogue]) -> set[int]:
    """The splits' numbers of examples, as far as the dialogues alone decide them."""
    if not (layout.loose and layout.documents):
        return set()
    given: dict[str | None, list[Conversation]] = {}
    for each in (dialogue for dialogue in dialogues if dialogue.responses):
        turns = [Turn(message.role, message.text) for message in each.messages]
        targets = [("", place, dict[str, str]()) for place in each.responses]
        given.setdefault(each.split, []).append(conversation_of(each.id, turns, targets))
    splits = complete_splits(given, layout.options).values()
    return {sum(len(talk.examples) for talk in talks) for talks in splits}


def _of(splits: Mapping[str, Split]) -> Dataset:
    return Dataset(
        {name: partial(splits.__getitem__, name) for name in splits}, ids_span_splits=False
    )


def _labelled(split: Split, overlaps: Sequence[Overlap]) -> Split:
    """With labels by which doubtful examples are scored apart."""
    of_train = [each for each in overlaps if (each.a, each.b) == ("train", split.name)]
    if leaked := {name for each in of_train for name in (*each.ids, *each.near)}:
        split = _with_label(
            split, "leak", lambda each: "leaked" if each.conversation in leaked else "clean"
        )
    if len({each.grounding.derived for each in split.examples if each.grounding}) > 1:
        split = _with_label(split, "grounding", _origin)
    return split


def _origin(example: Example) -> str:
    if not example.grounding:
        return "none"
    return "derived" if example.grounding.derived else "given"


def _with_label(split: Split, name: str, value_of: Callable[[Example], str]) -> Split:
    """A user's label of the same name keeps its values."""
    if any(name in dict(each.labels) for each in split.examples):
        name = f"{name} (built in)"
    return split.with_examples(lambda e: replace(e, labels=(*e.labels, (name, value_of(e)))))


def _overlap_note(overlap: Overlap) -> str:
    effect = "Memorising them raises scores; " if overlap.a == "train" else "To see them, "
    return (
        f"Leak: {overlap.b} has {len(overlap.ids):,} duplicates and {len(overlap.near):,} "
        f"near-duplicates of conversations in {overlap.a}. {effect}run `harness data audit`"
    )


@contextmanager
def collection_paused() -> Iterator[None]:
    """For work that makes millions of objects which all stay: each collection would rescan them."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
