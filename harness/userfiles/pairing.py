"""Which example each row of a log answers, going by what was asked."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from harness.errors import InputError, name_some
from harness.records import Example
from harness.userfiles.logs import Exchange


class _Side(NamedTuple):
    """What can tell apart the rows, or the examples, that ask the same."""

    id: str
    conversation: str | None
    references: tuple[str, ...]
    answerable: bool | None
    labels: Hashable
    history: tuple[str, ...]


_TELLERS: tuple[Callable[[_Side], Hashable], ...] = (
    lambda each: each.conversation,
    lambda each: each.references,
    lambda each: each.answerable,
    lambda each: each.labels,
    lambda each: each.history,
)


def asked_in(example: Example) -> tuple[str, ...]:
    context = example.context
    return tuple(turn.text for turn in context.turns if turn.speaker != context.responder)


def asks_the_same(exchange: Exchange, example: Example) -> bool:
    """A lone question may be the last of a longer conversation."""
    ours, theirs = exchange.asked, asked_in(example)
    return ours[-1:] == theirs[-1:] and (ours == theirs or not exchange.whole or len(theirs) == 1)


def pair_by_question(
    path: Path,
    exchanges: Mapping[str, Exchange],
    references: Mapping[str, tuple[str, ...]],
    examples: Sequence[Example],
    owner: str,
    may_have_more: bool,
) -> dict[str, str]:
    """The name of each example's row, by the example's id."""
    asked = [asked_in(each) for each in examples]
    whole = all(each.whole for each in exchanges.values()) and any(len(a) > 1 for a in asked)
    start = 0 if whole else -1
    rows: dict[tuple[str, ...], list[_Side]] = {}
    wanted: dict[tuple[str, ...], list[_Side]] = {}
    for name, own in exchanges.items():
        history = tuple(turn.text for turn in own.turns)
        side = _Side(name, own.conversation, references[name], own.answerable, own.labels, history)
        rows.setdefault(own.asked[start:], []).append(side)
    for each, key in zip(examples, asked, strict=True):
        history = tuple(turn.text for turn in each.context.turns)
        given = each.conversation, each.references, each.answerable, each.labels
        wanted.setdefault(key[start:], []).append(_Side(each.id, *given, history))
    if lacking := [_shown(key) for key in wanted if len(rows.get(key, ())) < len(wanted[key])]:
        raise InputError(
            f"{path} lacks questions of {owner}: {name_some(lacking)}; both must answer the same "
            "questions, each as often, and after the same messages from the user"
        )
    extra = [_shown(key) for key in rows if len(wanted.get(key, ())) < len(rows[key])]
    if extra and not may_have_more:
        raise InputError(f"{path} has questions that are not in {owner}: {name_some(extra)}")
    pairs: dict[str, str] = {}
    for key, theirs in wanted.items():
        if (found := _among_repeats(rows[key], theirs, whole)) is None:
            raise InputError(
                f"{owner} asks {_shown(key)!r} {len(theirs)} times, and nothing tells which row of "
                f"{path} answers which; give both files the same ids"
            )
        pairs |= found
    return pairs


def _shown(asked: Sequence[str]) -> str:
    return "".join(asked[-1:])[:60]


def _among_repeats(rows: list[_Side], examples: list[_Side], whole: bool) -> dict[str, str] | None:
    """Any order will do among examples that differ in nothing but the assistant's own past."""
    if len(rows) == 1:
        return {examples[0].id: rows[0].id}
    shared = [t for t in _TELLERS if Counter(map(t, rows)) == Counter(map(t, examples))]
    groups: dict[Hashable, tuple[list[_Side], list[_Side]]] = {}
    for place, sides in enumerate((rows, examples)):
        for side in sides:
            groups.setdefault(tuple(tell(side) for tell in shared), ([], []))[place].append(side)
    pairs: dict[str, str] = {}
    for ours, theirs in groups.values():
        kinds = {(each.references, each.answerable, each.labels) for each in theirs}
        # A lone "why?" means something else in each conversation.
        talks = {None if whole else each.conversation for each in theirs}
        if len(ours) != len(theirs) or len(kinds) > 1 or len(talks) > 1:
            return None
        pairs |= {example.id: row.id for row, example in zip(ours, theirs, strict=True)}
    return pairs
