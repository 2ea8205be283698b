"""Writing a submission to the MTRAG shared task."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from harness.commands.exports.submission import submitted
from harness.errors import InputError
from harness.files import json_lines, write_bytes
from harness.records import Chunk, Example
from harness.split import chunks_of
from harness.store.outputs import read_predictions
from harness.store.selection import StoredResults
from harness.userfiles.mtrag import MOST_CONTEXTS


def export_mtrag(
    model: str,
    output: str | PathLike[str],
    *,
    store: str | PathLike[str] = "runs",
    suite: str | None = None,
    split: str | None = None,
    seed: int | None = None,
) -> int:
    """Write a stored system's answers with their tasks, and return their number."""
    stored = StoredResults.open(store, suite, split)
    result, examples = submitted(stored, model, seed), stored.examples.examples
    if result.evaluation.limit:
        raise InputError(f"{model} answered only {len(examples):,} of the tasks; run it on all")
    if stored.examples.collection or stored.examples.documents:
        raise InputError(f"{model} was not run on MTRAG's tasks; choose them with --suite")
    if not all(each.context.turns for each in examples):
        raise InputError(f"{model} was scored without its questions; score it with --suite")
    rows = read_predictions(stored.store.stage(result.stages["predictions"]).folder)
    write_bytes(Path(output), json_lines(map(_task, examples, rows)))
    return len(examples)


def _task(example: Example, said: Mapping[str, Any]) -> dict[str, Any]:
    context, labels = example.context, dict(example.labels)
    if (read := chunks_of(said.get("contexts"))) is None:
        read = context.chunks or ()
    task = {
        "conversation_id": example.conversation,
        "task_id": example.id,
        "Collection": labels.get("collection") or labels.get("domain", ""),
        "input": [
            {"speaker": "agent" if turn.speaker == context.responder else "user", "text": turn.text}
            for turn in context.turns
        ],
        "contexts": [_context(rank, each) for rank, each in enumerate(read[:MOST_CONTEXTS], 1)],
        "predictions": [{"text": said["prediction"]}],
    }
    # The benchmark's own scripts score a file against these.
    if example.references:
        task["targets"] = [{"speaker": "agent", "text": text} for text in example.references]
    if kind := labels.get("answerability"):
        task["answerability"] = [kind.upper()]
    return task


def _context(rank: int, chunk: Chunk) -> dict[str, Any]:
    """The task ranks contexts by their score, so it falls with the rank."""
    return {"document_id": chunk.id or str(rank), "text": chunk.text, "score": 1 / rank}
