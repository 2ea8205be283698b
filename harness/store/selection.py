"""Choosing among a store's results: one split, and some of the systems that were scored on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Self

from harness.errors import InputError, unknown_name
from harness.progress import say
from harness.split import Split
from harness.store.results import Evaluation, Result, Rows, current, load_results, named_rows
from harness.store.store import Store
from harness.suites.catalog import suite_name
from harness.suites.suite import split_name


@dataclass(frozen=True)
class StoredResults:
    """The current results on one set of examples, the floors first."""

    store: Store
    results: list[Result]

    @classmethod
    def open(
        cls,
        root: str | PathLike[str],
        suite: str | None = None,
        split: str | None = None,
        limit: int | None = None,
    ) -> Self:
        """Of the splits that match: the last one scored, and a whole one before a partial one."""
        store = Store.existing(Path(root))
        return cls.of(store, _choose_evaluation(store, suite, split, limit))

    @classmethod
    def of(cls, store: Store, evaluation: Evaluation) -> Self:
        results = current(each for each in load_results(store) if each.evaluation == evaluation)
        return cls(store, sorted(results, key=lambda r: (not r.info.floor, r.info.label)))

    @cached_property
    def rows(self) -> Rows:
        return named_rows(self.results)

    @cached_property
    def examples(self) -> Split:
        first = self.results[0]
        folder = self.store.stage(first.stages["examples"]).folder
        return Split.load(first.evaluation.split or "", folder)

    def named(self, models: Sequence[str]) -> Rows:
        """The rows with these names or labels."""
        known = {*self.rows, *(result.info.label for result in self.results)}
        for model in set(models) - known:
            raise unknown_name("stored model", model, known)
        return {n: s for n, s in self.rows.items() if n in models or s[0].info.label in models}

    def one(self, model: str, seed: int | None = None) -> Result:
        """Of several seeds, the lowest unless one is given."""
        rows = {model: self.rows[model]} if model in self.rows else self.named([model])
        if len(rows) > 1:
            raise InputError(f"{model} is several rows; name one of: {'; '.join(rows)}")
        (seeds,) = rows.values()
        for result in seeds:
            if seed in (None, result.info.seed):
                return result
        raise InputError(f"{model} has no stored result with seed {seed}")


def _choose_evaluation(
    store: Store, suite: str | None, split: str | None, limit: int | None
) -> Evaluation:
    if not (stored := load_results(store)):
        raise InputError(f"{store.root} has no results yet; `harness run` or `score` adds them")
    every = list(dict.fromkeys(result.evaluation for result in reversed(stored)))
    matching = [
        each
        for each in every
        if (not suite or each.suite in (suite, suite_name(suite)))
        and (not split or split_name(split) == split_name(each.split or ""))
        and limit in (None, each.limit)
    ]
    if not matching:
        raise InputError(f"{store.root} has no such results; it has {_list(every)}")
    chosen = min(matching, key=lambda each: each.limit is not None)
    if others := [each for each in matching if each != chosen]:
        say(f"Using {_list([chosen])}. The store also has {_list(others)}.")
    return chosen


def _list(evaluations: Sequence[Evaluation]) -> str:
    return "; ".join(
        f"--suite {each.suite} --split {each.split}"
        + (f" --limit {each.limit}" if each.limit else "")
        + f" (fingerprint {each.fingerprint[:8]})"
        if each.suite
        else f"predictions with their own references ({each.fingerprint})"
        for each in evaluations
    )
