"""The report that `run` and `score` leave: every system in the store on the same examples."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from harness.analysis.comparison import Comparison
from harness.files import write_bytes
from harness.report.contents import Contents
from harness.split import Split
from harness.store.results import Evaluation
from harness.store.selection import StoredResults
from harness.store.store import Store

Given = TypeVar("Given", bound=Comparison)


def write_store_report(store: Store, evaluation: Evaluation, split: Split) -> Path:
    return _write(_contents(store, evaluation, split))


def with_report(comparison: Given, store: Store, evaluation: Evaluation, split: Split) -> Given:
    """Writes it, unless the store is read-only.

    A command's own systems may leave out the floors, so its answer is the report's.
    """
    from harness.report.page import answer_of

    contents = _contents(store, evaluation, split)
    report = None if store.read_only else str(_write(contents))
    return replace(comparison, report=report, answer=answer_of(contents).sentences)


def _contents(store: Store, evaluation: Evaluation, split: Split) -> Contents:
    return Contents(store, StoredResults.of(store, evaluation).results, split)


def _write(contents: Contents) -> Path:
    from harness.report.page import render_page

    path = contents.store.root / "report.html"
    write_bytes(path, render_page(contents).encode())
    return path
