"""The rows that stages write: predictions with their evidence, and statistics."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
import orjson

from harness.errors import HarnessError
from harness.evidence import as_hits
from harness.files import read_json, read_json_lines, write_bytes
from harness.metrics.metric import Measurements
from harness.records import Chunk, Collection, Hit, Prediction, Span
from harness.split import Split

_STATISTICS, _REMARKS = "statistics.json", "remarks.json"
_REMARK_KINDS = ("left_out", "failed", "explanations")

_TOKEN_KINDS = ("prompt", "completion")

PREDICTIONS_FILE = "predictions.jsonl"


def evidence_fields(prediction: Prediction) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    if prediction.passages is not None:
        hits = as_hits(prediction.passages)
        fields["passages"] = [hit.passage.id for hit in hits]
        fields["scores"] = [float(hit.score) for hit in hits]
        if read := max((rank for rank, hit in enumerate(hits, 1) if hit.spans), default=0):
            fields["spans"] = [hit.spans for hit in hits[:read]]
    if prediction.grounding is not None:
        if not isinstance(prediction.grounding, str):
            raise HarnessError(f"a grounding is text, not {type(prediction.grounding).__name__}")
        fields["grounding"] = prediction.grounding
    return fields


def with_evidence(split: Split, folder: Path | None) -> Split:
    """The split, its contexts holding the rankings that the stage in `folder` made for them."""
    if not (folder and (collection := split.collection)):
        return split
    # A training split has millions of spans, but few distinct ones.
    known: dict[Span, Span] = {}
    with (folder / PREDICTIONS_FILE).open("rb") as file:
        hits = {row["id"]: _hits(row, collection, known) for row in map(orjson.loads, file)}
    return split.with_examples(
        lambda each: replace(each, context=replace(each.context, retrieved=hits[each.id]))
    )


def _hits(
    row: Mapping[str, Any], collection: Collection, known: dict[Span, Span]
) -> tuple[Hit, ...]:
    if "passages" not in row:
        raise HarnessError("the component before this one ranked no passages")
    spans = [
        tuple([known.setdefault(span, span) for span in map(tuple, each)])
        for each in row.get("spans", ())
    ]
    spans += [()] * (len(row["passages"]) - len(spans))
    return tuple(map(Hit, map(collection.__getitem__, row["passages"]), row["scores"], spans))


def prediction_row(prediction: Prediction) -> dict[str, Any]:
    if not isinstance(prediction.text, str):
        raise HarnessError(f"a response must be text, not {type(prediction.text).__name__}")
    row: dict[str, Any] = {"prediction": str(prediction.text), "flags": prediction.flags}
    if prediction.tokens:
        row["tokens"] = dict(zip(_TOKEN_KINDS, map(int, prediction.tokens), strict=True))
    if prediction.contexts is not None:
        row["contexts"] = _as_chunks(prediction.contexts)
    if prediction.seconds is not None:
        row["seconds"] = float(prediction.seconds)
    return row | evidence_fields(prediction)


def _as_chunks(contexts: Sequence[Chunk | str]) -> list[Chunk]:
    if isinstance(contexts, str) or not all(isinstance(each, Chunk | str) for each in contexts):
        raise HarnessError("a prediction's contexts are a list of texts, or of harness.Chunk")
    return [Chunk(each) if isinstance(each, str) else each for each in contexts]


def write_measurements(folder: Path, columns: Sequence[str], found: Measurements) -> None:
    named = dict(zip(columns, np.ascontiguousarray(found.table.T), strict=True))
    write_bytes(folder / _STATISTICS, orjson.dumps(named, option=orjson.OPT_SERIALIZE_NUMPY))
    if found.left_out or found.explanations:
        remarks = found.left_out, [*found.failed.items()], [*found.explanations.items()]
        write_bytes(folder / _REMARKS, orjson.dumps(dict(zip(_REMARK_KINDS, remarks, strict=True))))


def read_measurements(folder: Path) -> Measurements:
    table = np.array(list(read_json(folder / _STATISTICS).values()), np.float64).T
    if not (folder / _REMARKS).exists():
        return Measurements(table)
    left_out, failed, explanations = map(read_json(folder / _REMARKS).get, _REMARK_KINDS)
    return Measurements(table, left_out, dict(failed), dict(explanations))


class _Rows(list[dict[str, Any]]):
    """A plain list can have no weak reference."""


_in_use = WeakValueDictionary[Path, _Rows]()


def read_predictions(folder: Path) -> list[dict[str, Any]]:
    """A stage never changes, so its readers share one parse while any holds it. Do not edit it."""
    if (rows := _in_use.get(folder.absolute())) is None:
        rows = _in_use[folder.absolute()] = _Rows(read_json_lines(folder / PREDICTIONS_FILE))
    return rows


def read_responses(folder: Path) -> dict[str, str]:
    """Each prediction's text, by its example's id."""
    return {row["id"]: row["prediction"] for row in read_predictions(folder)}
