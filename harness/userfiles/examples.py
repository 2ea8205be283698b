"""Examples from files alone, without a suite: what all the files say of each row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import accumulate
from typing import Any

from harness.errors import InputError
from harness.files import hash_value
from harness.notes import note
from harness.records import Context, Conversation, Document, Example, Grounding, Turn
from harness.split import Split
from harness.text import normalize
from harness.userfiles.joining import Target, joined
from harness.userfiles.logs import Exchange
from harness.userfiles.messages import ASSISTANT, USER
from harness.userfiles.predictions import PredictionFile
from harness.userfiles.qrels import Relevant, graded

_MOST_GROUPS = 60
_NOT_A_LOG = Exchange()


def examples_of(sheet: PredictionFile, with_documents: bool) -> Split:
    """Sorted, so that the order of the rows changes no score or interval."""
    grounded, references = "gold_grounding" in sheet.columns, sheet.references()
    documented, document = with_documents and "document" in sheet.columns, cache(_document)
    conversations, talks = _conversations(sheet), dict[str, list[Example]]()
    for name, row in sorted(sheet.rows.items()):
        own = sheet.exchanges.get(name, _NOT_A_LOG)
        text = None
        if documented:
            text = row.optional("document") if sheet.exchanges else row.name("document")
        context = Context(
            name, own.turns, ASSISTANT if own.turns else "", document(text) if text else None
        )
        span = normalize(row.text("gold_grounding", null="")) if grounded else ""
        gold = _with_gold(Grounding(span) if span else None, _relevant(own))
        talk = conversations[name]
        example = Example(context, references[name], talk, own.labels, gold, own.answerable)
        talks.setdefault(talk, []).append(example)
    return Split("given", tuple(Conversation(t, (), tuple(talks[t])) for t in sorted(talks)))


def _document(text: str) -> Document:
    name = hash_value(text := normalize(text))[:12]
    return Document(name, name, text)


def _relevant(exchange: Exchange) -> Relevant:
    return graded(dict.fromkeys(exchange.gold_passages, 1))


def _with_gold(gold: Grounding | None, relevant: Relevant) -> Grounding | None:
    return replace(gold or Grounding(""), relevant=relevant) if relevant else gold


def _conversations(sheet: PredictionFile) -> dict[str, str]:
    """Rows are not independent if one goes on from another, or both ask the same.

    Where a file does not say, each joins the longest conversation that starts as it does.
    """
    if not sheet.exchanges:
        grouped = "conversation" in sheet.columns
        return {n: row.name("conversation") if grouped else n for n, row in sheet.rows.items()}
    found, longest = {}, dict[int, str]()
    for name, own in sorted(sheet.exchanges.items(), key=lambda e: (-len(e[1].asked), e[0])):
        starts = list(accumulate(own.asked, lambda so_far, text: hash((so_far, text)), initial=0))
        inferred = longest.get(starts[-1], name) if own.turns else name
        found[name] = own.conversation or inferred
        for start in starts[1:]:
            longest.setdefault(start, found[name])
    return found


def merged_with(target: Target, sheet: PredictionFile, its_references: bool) -> Split:
    """The examples with what another file adds to them. It must not say otherwise."""
    names, references = joined(sheet, target), sheet.references() if its_references else {}
    disputed: set[str] = set()
    rewritten: list[str] = []

    def agreed(ours: Any, theirs: Any, what: str, name: str) -> Any:
        if ours not in (None, ()) and theirs not in (None, (), ours):
            raise InputError(f"{target.owner} and {sheet.path} differ in {what} of {name!r}")
        return theirs if ours in (None, ()) else ours

    def merged(example: Example) -> Example:
        name, context, gold = example.id, example.context, example.grounding
        own = sheet.exchanges.get(names[name], _NOT_A_LOG)
        if context.document and (text := sheet.rows[names[name]].optional("document")):
            _require_same(context.document, text, target, sheet)
        turns = _shared_turns(context.turns, own.turns)
        if len(turns) < max(len(context.turns), len(own.turns)):
            rewritten.append(name)
        labels = dict(example.labels)
        disputed.update(key for key, value in own.labels if labels.setdefault(key, value) != value)
        relevant = agreed(gold.relevant if gold else (), _relevant(own), "the gold passages", name)
        return Example(
            replace(context, turns=turns, responder=ASSISTANT if turns else ""),
            agreed(example.references, references.get(names[name], ()), "the reference", name),
            example.conversation,
            tuple(sorted(labels.items())),
            _with_gold(gold, relevant),
            agreed(example.answerable, own.answerable, "`answerable`", name),
        )

    split = target.examples.with_examples(merged)
    if rewritten:
        note(
            f"{len(rewritten):,} responses follow earlier answers that differ between the files. "
            "They are paired by the user's messages, and raters and judges do not see those answers"
        )
    if not disputed:
        return split
    note(
        "These labels differ between the files, so scores are not sliced by them", sorted(disputed)
    )
    return split.with_examples(
        lambda e: replace(e, labels=tuple(each for each in e.labels if each[0] not in disputed))
    )


def _require_same(document: Document, text: str, target: Target, sheet: PredictionFile) -> None:
    if normalize(text) != document.text:
        raise InputError(
            f"{target.owner} and {sheet.path} differ in their documents, and these metrics take "
            "one for all systems; name the column `contexts`, and use --metric faithfulness"
        )


def _shared_turns(ours: tuple[Turn, ...], theirs: tuple[Turn, ...]) -> tuple[Turn, ...]:
    """One version's earlier answers would be a false history for the other's response."""
    if min(len(ours), len(theirs)) <= 1:
        return max(ours, theirs, key=len)
    both = set(theirs)
    return tuple(turn for turn in ours if turn.speaker == USER or turn in both)


def with_qrels(split: Split, qrels: Mapping[str, Relevant], file: str) -> Split:
    known = {each.id for each in split.examples}
    if not known & qrels.keys():
        raise InputError(f"no query of {file}, such as {next(iter(qrels))!r}, is the id of a row")
    if count := sum(not qrels.get(name) for name in known):
        note(f"{count:,} rows have no gold passage in", [file])
    if count := len(qrels.keys() - known):
        note(f"{count:,} queries have no row, and are not scored, in", [file])
    return split.with_examples(
        lambda each: replace(each, grounding=_with_gold(each.grounding, qrels.get(each.id, ())))
    )


def labels_to_slice_by(splits: Iterable[Split]) -> Sequence[str]:
    """Those that have a few values."""
    values: dict[str, set[str]] = {}
    for name, value in {label for split in splits for e in split.examples for label in e.labels}:
        values.setdefault(name, set()).add(value)
    if many := [name for name in sorted(values) if len(values[name]) > _MOST_GROUPS]:
        note(f"Scores are not sliced by a label with over {_MOST_GROUPS} values", many)
    return tuple(name for name in sorted(values) if len(values[name]) <= _MOST_GROUPS)
