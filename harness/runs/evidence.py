"""Ranked passages and spans in a stage's rows, and the oracle that puts the gold ones there."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import orjson

from harness.errors import HarnessError
from harness.files import json_lines, write_bytes
from harness.records import Collection, Example, Hit, Passage, Prediction, Span
from harness.runs.stage import Job, Stage
from harness.suites.split import Split

PREDICTIONS_FILE = "predictions.jsonl"


def as_hits(ranking: Iterable[Hit | Passage]) -> tuple[Hit, ...]:
    """A passage that is ranked twice keeps its first place."""
    hits: dict[int, Hit] = {}
    for each in ranking:
        if not isinstance(each, Hit | Passage):
            raise HarnessError(f"a ranking holds passages or hits, not {type(each).__name__}")
        hit = each if isinstance(each, Hit) else Hit(each)
        hits.setdefault(hit.passage.id, hit)
    return tuple(hits.values())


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
        raise HarnessError("the stage before this one ranked no passages")
    spans = [
        tuple([known.setdefault(span, span) for span in map(tuple, each)])
        for each in row.get("spans", ())
    ]
    spans += [()] * (len(row["passages"]) - len(spans))
    return tuple(map(Hit, map(collection.__getitem__, row["passages"]), row["scores"], spans))


@dataclass(frozen=True, eq=False)
class Oracle(Stage):
    """The only way that gold passages or spans reach a system at evaluation."""

    kind = "oracle"
    supplies: Literal["passage", "span"]
    split: Split
    evidence: Stage

    def run(self, job: Job) -> None:
        examples = with_evidence(self.split, job.inputs["evidence"]).examples
        rows = ({"id": each.id} | evidence_fields(self._corrected(each)) for each in examples)
        write_bytes(job.output / PREDICTIONS_FILE, json_lines(rows))

    def _corrected(self, example: Example) -> Prediction:
        """The gold passages go first, and the ranking stays as long as it was."""
        found, collection = example.context.retrieved, example.context.collection
        places = example.grounding.places if example.grounding else ()
        assert collection
        best = max((hit.score for hit in found), default=0.0)
        gold = [
            Hit(collection[passage], best, (span,) if self.supplies == "span" else ())
            for passage, span in places
        ]
        hits = as_hits([*gold, *found])[: max(len(found), len(gold))]
        return Prediction("", passages=hits, grounding=top_span(hits))


def carried_on(prediction: Prediction | str, given: Sequence[Hit]) -> Prediction:
    """The prediction, with the ranking and span that it was `given` where it has none."""
    own = prediction if isinstance(prediction, Prediction) else Prediction(prediction)
    if own.passages is not None or not given:
        return own
    return replace(
        own, passages=given, grounding=top_span(given) if own.grounding is None else own.grounding
    )


def top_span(hits: Sequence[Hit]) -> str | None:
    """The text of the best span of the first passage that has one."""
    return next((hit.passage.text[slice(*hit.spans[0])] for hit in hits if hit.spans), None)
