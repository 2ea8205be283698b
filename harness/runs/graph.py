"""From a system and its earlier components to the graph of its stages."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

from harness.errors import InputError
from harness.evidence import as_hits, top_span
from harness.files import json_lines, write_bytes
from harness.model import TrainingSplits
from harness.records import Example, Hit, Prediction
from harness.runs.model_stages import (
    FitLength,
    Generate,
    Read,
    Rerank,
    Retrieve,
    ScoreReferences,
    Train,
    TrainFromRetriever,
    TrainOnEvidence,
)
from harness.runs.shuffling import has_other_documents
from harness.runs.stage import Job, Pipeline, Stage
from harness.split import Split
from harness.store.outputs import PREDICTIONS_FILE, evidence_fields, with_evidence
from harness.suites.suite import Dataset
from harness.systems.system import Variant

_STAGES = {"retriever": Retrieve, "reranker": Rerank, "reader": Read, "generator": Generate}


@dataclass(frozen=True)
class _Step:
    """One model of a pipeline, with what it has learned and the step that feeds it."""

    role: str
    variant: Variant
    learning: Train | TrainingSplits | None
    before: "_Step | None"

    def output(self, split: Split, oracle: str | None = None) -> Stage:
        evidence = self.input(split, oracle)
        return _STAGES[self.role](self.variant, self.learning, split, evidence=evidence)

    def input(self, split: Split, oracle: str | None) -> Stage | None:
        if not self.before or (self.variant.system.tunes_retriever and not oracle):
            return None
        evidence = self.before.output(split, oracle)
        if oracle and self.before.role != "reader":
            return Oracle("passage", split, evidence)
        return Oracle("span", split, evidence) if oracle == "span" else evidence


def build_pipeline(variant: Variant, data: Dataset, split: Split) -> Pipeline:
    _check_suite(variant, split)
    step, trainings = None, {}
    for role, each in variant.pipeline.items():
        step = _Step(role, each, _learning(each, data, step), step)
        if isinstance(step.learning, Train):
            trainings[role] = step.learning
    assert step
    system, evidence = variant.system, step.input(split, variant.oracle)
    length = None
    if system.fits_length(variant.settings):
        _, valid = data.learning_splits()
        length = FitLength(variant, step.learning, valid, evidence=step.input(valid, None))
    last = _STAGES[system.role](variant, step.learning, split, evidence=evidence, length=length)
    outputs: dict[str, Stage] = {"predictions": last} if system.responds else {}
    if split.collection:
        passes_on = system.role == "generator" and not (system.tunes_retriever or system.may_rank)
        outputs["evidence"] = evidence if evidence and passes_on else last
    elif system.finds_contexts(variant.settings) and any(e.grounding for e in split.examples):
        outputs["evidence"] = last
    if system.can("likelihood"):
        scoring = partial(ScoreReferences, variant, step.learning, split, evidence=evidence)
        outputs |= {"likelihood": scoring(False), "shuffled-likelihood": scoring(True)}
        searches_itself = system.tunes_retriever and not evidence
        if has_other_documents(split) and not searches_itself:
            outputs["shuffled-document-likelihood"] = scoring("documents")
    return Pipeline(outputs, trainings.pop(system.role, None), trainings, length)


def _check_suite(variant: Variant, split: Split) -> None:
    system, name = variant.system, variant.name
    if (variant.components or variant.oracle) and "retriever" not in variant.components:
        raise InputError(f"{name}: a reranker, a reader and an oracle each need a retriever")
    if variant.oracle == "span" and "reader" not in variant.components:
        raise InputError(f"{name}: oracle=span needs a system with a reader")
    retrieves = bool(variant.components) or system.role != "generator"
    if retrieves and not split.collection:
        raise InputError(
            f"{name} needs passages to retrieve, and this suite names each example's document; "
            "use a suite such as multidoc2dial, or put `retrieval = true` in your suite.toml"
        )
    needs_document = system.needs_document and system.reads_documents(variant.settings)
    if split.collection and needs_document and not retrieves:
        prompted = "prompt" in system.settings.model_fields
        raise InputError(
            f"{name} reads one given document, and this suite has a collection to search; "
            f"set its retriever{', or prompt=none if it searches by itself' if prompted else ''}"
        )


def _learning(
    variant: Variant, data: Dataset, before: _Step | None
) -> Train | TrainingSplits | None:
    system = variant.system
    if not system.learns(variant.settings):
        return None
    splits = system.splits(variant.settings, *data.learning_splits())
    if not splits.train.examples:
        raise InputError(f"the train split has no examples for {variant.name} to learn from")
    if not (system.can("save") and system.can("load")):
        return splits
    if before and system.tunes_retriever:
        start = before.learning if isinstance(before.learning, Train) else None
        return TrainFromRetriever(variant, splits, before.variant, start)
    if before and system.learns_from_evidence(variant.settings):
        return TrainOnEvidence(variant, splits, *map(before.output, (splits.train, splits.valid)))
    return Train(variant, splits)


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
        sources = example.grounding.sources if example.grounding else ()
        places = example.grounding.places if example.grounding and self.supplies == "span" else ()
        spans = {passage: (span,) for passage, span in places}
        assert collection
        best = max((hit.score for hit in found), default=0.0)
        gold = [Hit(collection[each], best, spans.get(each, ())) for each in sources]
        hits = as_hits([*gold, *found])[: max(len(found), len(gold))]
        return Prediction("", passages=hits, grounding=top_span(hits))
