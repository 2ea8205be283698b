"""Writing a submission to the DialDoc shared task."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from harness.commands.exports.submission import submitted
from harness.errors import InputError, name_some
from harness.files import write_json
from harness.progress import progress
from harness.records import Collection
from harness.runs.rows import chunks_by_round
from harness.runs.trained_models import load_trained
from harness.specs import check_device
from harness.store.outputs import read_predictions
from harness.store.results import Result
from harness.store.selection import StoredResults
from harness.suites.library import Library
from harness.suites.multidoc2dial_files import parse_documents
from harness.suites.passages import cut_by_structure, cut_by_tokens
from harness.userfiles.dialdoc import context_of
from harness.userfiles.predictions import read_by_id
from harness.userfiles.row import Row
from harness.userfiles.text import read_text

_CONTEXTS_A_CALL = 64

Answers = dict[str, dict[str, Any]]


def export_dialdoc(
    model: str,
    output: str | PathLike[str],
    *,
    inputs: str | PathLike[str] | None = None,
    documents: str | PathLike[str] | None = None,
    store: str | PathLike[str] = "runs",
    suite: str | None = None,
    split: str | None = None,
    seed: int | None = None,
    device: str = "auto",
) -> int:
    """Write a stored system's answers, and return their number.

    With `inputs` that hold dialogues, the system answers them, from `documents` if those are given.
    With `inputs` that hold only ids, its stored answers to those are written.
    """
    stored = StoredResults.open(store, suite, split)
    result = submitted(stored, model, seed)
    if inputs and Path(output).resolve() == Path(inputs).resolve():
        raise InputError(f"{output} is the file of inputs; write the submission to another")
    rows = read_by_id(Path(inputs)) if inputs else {}
    if any("dial" in row.cells for row in rows.values()):
        collection = _collection(stored, result, documents)
        answers = _answer(stored, result, list(rows.values()), collection, check_device(device))
    elif documents:
        raise InputError("--documents needs --inputs that hold dialogues")
    else:
        answers = _stored_answers(stored, result)
    if missing := [name for name in rows if name not in answers]:
        raise InputError(
            f"{inputs} has ids that {model} was not run on: {name_some(missing)}; "
            "pass the file that holds their dialogues"
        )
    write_json(Path(output), [{"id": name} | answers[name] for name in rows or answers])
    return len(rows or answers)


def _stored_answers(stored: StoredResults, result: Result) -> Answers:
    said, found = (
        read_predictions(stored.store.stage(result.stages.get(role, result.output)).folder)
        for role in ("predictions", "evidence")
    )
    return {
        row["id"]: {"utterance": row["prediction"], "grounding": evidence.get("grounding", "")}
        for row, evidence in zip(said, found, strict=True)
    }


def _collection(
    stored: StoredResults, result: Result, file: str | PathLike[str] | None
) -> Collection:
    if not (own := stored.examples.collection):
        raise InputError(f"{result.info.label} was not run on a suite with passages")
    if not file:
        return own
    sources = parse_documents(str(file), read_text(Path(file)).encode())
    has_headers = any(passage.body for passage in own)
    return Library(sources, cut_by_structure if has_headers else cut_by_tokens).collection


def _answer(
    stored: StoredResults, result: Result, rows: Sequence[Row], collection: Collection, device: str
) -> Answers:
    contexts = [context_of(row, collection) for row in rows]
    chain, answers = load_trained(stored.store, result, device), {}
    with progress(result.info.label, len(contexts), "dialogues") as bar:
        for places in chunks_by_round([len(each.turns) for each in contexts], _CONTEXTS_A_CALL):
            part = [contexts[place] for place in places]
            for context, each in zip(part, chain.generate(part), strict=True):
                answers[context.id] = {"utterance": each.text, "grounding": each.grounding or ""}
            bar.update(len(part))
    return answers
