"""What a report leaves out when it is to be published: folders, and names from a user's data."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from harness.notes import without_names
from harness.records import Example
from harness.report.tables import Table
from harness.specs import shortest_name
from harness.split import Split
from harness.store.results import Result
from harness.suites.catalog import SUITES

LEFT_OUT = "Slices by the data's own labels and documents are left out; --text keeps them."

_OUTSIDE_PROJECT = re.compile(r"[/~]|\.\./|[A-Za-z]:\\")
# For paths that no setting names. It passes over addresses, `n/a` and `owner/model`.
_FOLDERS = re.compile(
    r"""(?<![^\s:=,'"(\[])(?:(?:~|\.\.)?/(?:[^\s/,'"()]+/)+|[A-Za-z]:\\(?:[^\s\\,'"()]+\\)*)"""
)
# What loading a folder adds to the user's labels.
_OUR_VALUES = {"leak": {"leaked", "clean"}, "grounding": {"derived", "given", "none"}}


class PathShortener:
    """Cuts each path down to its name, with only the folders that tell it from the others."""

    def __init__(self, results: Iterable[Result], labels: Iterable[str] = ()) -> None:
        """`labels` are those of systems without a result."""
        typed = {text for result in results for text in _paths_in(result)}
        named = (re.split(r"[:,]", label, maxsplit=2)[1:2] for label in labels)
        typed |= {text for texts in named for text in texts if _OUTSIDE_PROJECT.match(text)}
        paths = [PurePath(each) for each in typed]
        self._short = {text: shortest_name(PurePath(text), paths) for text in typed}
        longest_first = sorted(self._short, key=len, reverse=True)
        self._known = re.compile(
            rf"(?<![\w./])(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?![\w/])"
        )

    def __call__(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {self(key): self(each) for key, each in value.items()}
        if isinstance(value, list | tuple):
            return [self(each) for each in value]
        if type(value) is not str:  # markup is made of values that have been through here
            return value
        return _FOLDERS.sub("", self._known.sub(lambda found: self._short[found[0]], value))


_shortener = ContextVar[PathShortener | None]("shortener", default=None)


@contextmanager
def publishing(shortener: PathShortener | None) -> Iterator[None]:
    token = _shortener.set(shortener)
    try:
        yield
    finally:
        _shortener.reset(token)


def published(value: Any) -> Any:
    """Every value of a page or table passes through here, so none has to be remembered."""
    return shortener(value) if (shortener := _shortener.get()) else value


def public_table(table: Table) -> Table:
    fields = ("caption", "header", "rows", "records", "label", "fine_print", "notes")
    return replace(table, **{name: published(getattr(table, name)) for name in fields})


def without_data_names(results: Sequence[Result], split: Split) -> tuple[list[Result], Split]:
    """A public data set's labels, such as its films, stay. A user's may be people or customers."""
    evaluation = results[-1].evaluation
    is_public = SUITES.is_built_in(evaluation.suite or "")
    if is_public and not evaluation.variant:
        return list(results), split

    values: dict[str, set[str]] = {}
    for name, value in {label for each in split.examples for label in each.labels}:
        values.setdefault(name, set()).add(value)
    kept = [
        name
        for name in evaluation.slices
        if is_public or values.get(name, set()) <= _OUR_VALUES.get(name.partition(" (")[0], set())
    ]

    def bare(example: Example) -> Example:
        context = example.context
        if context.document:
            context = replace(context, document=replace(context.document, topic=""))
        labels = tuple(each for each in example.labels if each[0] in kept)
        return replace(example, context=context, labels=labels)

    topics = {each.context.document.topic for each in split.examples if each.context.document}
    left_out = [LEFT_OUT] if kept != evaluation.slices or len(topics) > 1 else []

    def public(result: Result) -> Result:
        notes = [*map(without_names, result.evaluation.notes), *left_out]
        sweep = result.info.sweep and result.info.sweep.without_reasons()
        evaluation = replace(result.evaluation, slices=kept, notes=notes)
        return replace(result, evaluation=evaluation, info=replace(result.info, sweep=sweep))

    return list(map(public, results)), split.with_examples(bare)


def _paths_in(result: Result) -> Iterator[str]:
    info = result.info
    specs = [info.system, *result.shown, *_texts(info.settings)]
    for spec in specs:
        value = spec.partition(",model=")[2].partition(",")[0] or spec
        code, _, _ = value.rpartition(":")
        if _OUTSIDE_PROJECT.match(path := code if code.endswith(".py") else value):
            yield path


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for each in value.values() if isinstance(value, Mapping) else value:
            yield from _texts(each)
