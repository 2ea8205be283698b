"""From a system and the stages before it to the graph of its stored work."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.errors import InputError
from harness.runs.evidence import Oracle
from harness.runs.model_stages import (
    Generate,
    Lesson,
    Read,
    Rerank,
    Retrieve,
    ScoreReferences,
    Train,
    TrainFromRetriever,
    TrainOnEvidence,
)
from harness.runs.stage import Pipeline, Stage
from harness.suites.split import Split
from harness.suites.suite import Dataset

if TYPE_CHECKING:
    from harness.systems.system import Variant

_STAGES = {"retriever": Retrieve, "reranker": Rerank, "reader": Read, "generator": Generate}


@dataclass(frozen=True)
class _Step:
    """One model of a pipeline, with what it has learned and the step that feeds it."""

    role: str
    variant: "Variant"
    learning: Train | Lesson | None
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


def build_pipeline(variant: "Variant", data: Dataset, split: Split) -> Pipeline:
    _check_suite(variant, split)
    step, trainings = None, {}
    for role, each in (*variant.parts.items(), (variant.system.role, variant)):
        step = _Step(role, each, _learning(each, data, step), step)
        if isinstance(step.learning, Train):
            trainings[role] = step.learning
    assert step
    system, evidence = variant.system, step.input(split, variant.oracle)
    last = _STAGES[system.role](variant, step.learning, split, evidence=evidence)
    outputs: dict[str, Stage] = {"predictions": last} if system.responds else {}
    if split.collection:
        passes_on = system.role == "generator" and not (system.tunes_retriever or system.may_rank)
        outputs["evidence"] = evidence if evidence and passes_on else last
    if system.can("likelihood"):
        for role, shuffled in (("likelihood", False), ("shuffled-likelihood", True)):
            outputs[role] = ScoreReferences(
                variant, step.learning, split, shuffled, evidence=evidence
            )
    return Pipeline(outputs, trainings.pop(system.role, None), trainings)


def _check_suite(variant: "Variant", split: Split) -> None:
    system, name = variant.system, variant.name
    if (variant.parts or variant.oracle) and "retriever" not in variant.parts:
        raise InputError(f"{name}: a reranker, a reader and an oracle each need a retriever")
    if variant.oracle == "span" and "reader" not in variant.parts:
        raise InputError(f"{name}: oracle=span needs a system with a reader")
    retrieves = bool(variant.parts) or system.role != "generator"
    if retrieves and not split.collection:
        raise InputError(
            f"{name} needs passages to retrieve, and this suite names each example's document; "
            "use a suite such as multidoc2dial, or put `retrieval = true` in your suite.toml"
        )
    if split.collection and system.needs_document and not retrieves:
        raise InputError(
            f"{name} reads one given document, and this suite has a collection to search; "
            "set its retriever"
        )


def _learning(variant: "Variant", data: Dataset, before: _Step | None) -> Train | Lesson | None:
    system = variant.system
    if not system.learns(variant.settings):
        return None
    lesson = system.lesson(variant.settings, *data.learning_splits())
    if not lesson.train.examples:
        raise InputError(f"the train split has no examples for {variant.name} to learn from")
    if not (system.can("save") and system.can("load")):
        return lesson
    if before and system.tunes_retriever:
        start = before.learning if isinstance(before.learning, Train) else None
        return TrainFromRetriever(variant, lesson, before.variant, start)
    if before and system.learns_from_evidence(variant.settings):
        return TrainOnEvidence(variant, lesson, *map(before.output, (lesson.train, lesson.valid)))
    return Train(variant, lesson)
