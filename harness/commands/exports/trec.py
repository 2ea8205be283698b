"""Rankings and gold passages in the formats of trec_eval."""

import re
from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from harness.errors import InputError
from harness.files import write_bytes
from harness.records import Example
from harness.store.outputs import read_predictions
from harness.store.selection import StoredResults


def export_trec(
    model: str,
    output: str | PathLike[str],
    *,
    qrels: str | PathLike[str] | None = None,
    store: str | PathLike[str] = "runs",
    suite: str | None = None,
    split: str | None = None,
    seed: int | None = None,
) -> int:
    """Write a stored system's rankings as a run, and return the number of queries."""
    stored = StoredResults.open(store, suite, split)
    stage = stored.one(model, seed).stages.get("evidence")
    rows = read_predictions(stored.store.stage(stage).folder) if stage else []
    if not any("passages" in row for row in rows):
        raise InputError(f"{model} ranks no passages; name a retriever or a system that has one")
    lines = (
        f"{_word(row['id'])} Q0 {passage} {rank} {score:.9g} {_word(model)}\n"
        for row in rows
        for rank, (passage, score) in enumerate(
            zip(row.get("passages", ()), _falling(row.get("scores", ())), strict=True), 1
        )
    )
    write_bytes(Path(output), "".join(lines).encode())
    if qrels:
        judged = (line for example in stored.examples.examples for line in _judgements(example))
        write_bytes(Path(qrels), "".join(judged).encode())
    return len(rows)


def _falling(scores: Sequence[float | None]) -> Iterator[float]:
    """trec_eval ignores ranks and sorts by float32 scores, so a tie would reorder the list."""
    ceiling = np.float32(np.inf)
    for score in scores:
        step = max(abs(np.spacing(ceiling)), np.float32(1e-6)) if ceiling < np.inf else 0
        below = ceiling - step
        ceiling = min(np.float32(score or 0), below)
        yield float(ceiling)


def _judgements(example: Example) -> list[str]:
    """A grounding in no passage gets one that cannot be retrieved, and so counts as a miss."""
    if not (gold := example.grounding):
        return []
    return [f"{_word(example.id)} 0 {passage} 1\n" for passage in gold.passages or ["none"]]


def _word(text: str) -> str:
    return re.sub(r"\s", "_", text)
