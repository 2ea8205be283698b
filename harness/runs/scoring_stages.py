"""The stages that need no model: keeping examples and predictions, and measuring them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from harness.credentials import scrubbed
from harness.errors import HarnessError, describe
from harness.files import hash_value, json_lines, read_json_lines, write_bytes
from harness.journal import Journal
from harness.metrics.measuring import measure
from harness.metrics.metric import Statistic
from harness.metrics.outputs import Outputs, Work
from harness.metrics.own import OwnCode
from harness.records import Chunk, Example, Likelihood, Prediction
from harness.runs.stage import Job, Stage
from harness.split import Split, chunks_of
from harness.store.outputs import (
    PREDICTIONS_FILE,
    evidence_fields,
    prediction_row,
    read_predictions,
    write_measurements,
)
from harness.store.results import Result
from harness.store.store import Facts, Store
from harness.usercode import UserCode


@dataclass(frozen=True, eq=False)
class KeepExamples(Stage):
    """The scored examples, so that a store can be reported on without the data set."""

    kind = "examples"
    split: Split

    def run(self, job: Job) -> None:
        self.split.save(job.output)


@dataclass(frozen=True, eq=False)
class KeepPredictions(Stage):
    """Predictions made elsewhere, in the order of the split's examples."""

    kind = "import"
    split: Split
    predictions: Sequence[Prediction]

    @property
    def has_evidence(self) -> bool:
        return bool(evidence_fields(self.predictions[0]))

    @cached_property
    def content(self) -> str:
        if self.has_evidence or any(map(_says_more, self.predictions)):
            return hash_value(list(map(prediction_row, self.predictions)))
        return hash_value([each.text for each in self.predictions])

    def identity(self) -> dict[str, Any]:
        return {"split": self.split.fingerprint, "texts": self.content}

    def run(self, job: Job) -> None:
        pairs = zip(self.split.examples, self.predictions, strict=True)
        rows = ({"id": example.id} | prediction_row(each) for example, each in pairs)
        write_bytes(job.output / PREDICTIONS_FILE, json_lines(rows))


def _says_more(prediction: Prediction) -> bool:
    """Than its text, which alone names the predictions that have nothing else."""
    return prediction != Prediction(prediction.text)


@dataclass(frozen=True, eq=False)
class Measure(Stage):
    kind = "score"
    statistic: Statistic
    outputs: Stage
    split: Split
    train: Split | None
    own: OwnCode | None = None
    cuts_markers: bool = False
    # For a statistic that reads contexts: a pipeline's ranking, and how much of it was read.
    evidence: Stage | None = None
    depth: int | None = None
    # For a judge of pairs: the same three of the other system.
    rival: Stage | None = None
    rival_evidence: Stage | None = None
    rival_depth: int | None = None

    @property
    def code(self) -> UserCode | None:
        return self.own.code if self.own else None

    def identity(self) -> dict[str, Any]:
        identity = super().identity()
        of_rival = "rival", "rival_evidence", "rival_depth"
        for name in ("own", "cuts_markers", "evidence", "depth", *of_rival):
            if not getattr(self, name):
                del identity[name]
        return identity | {"statistic": self._definition}

    @cached_property
    def _definition(self) -> list[str]:
        """With whatever the data changes in it, such as the tokeniser."""
        adapted = self.statistic.adaptations(Outputs(self.split.examples))
        return [self.statistic.name, self.statistic.definition, *adapted]

    def _read(self, folder: Path, evidence: Path | None, depth: int | None) -> Outputs:
        outputs = stored_outputs(folder, self.split, self.train, self.cuts_markers)
        return with_passages(outputs, read_predictions(evidence), depth) if evidence else outputs

    def run(self, job: Job) -> Facts:
        statistic = self.statistic
        outputs = self._read(job.inputs["outputs"], job.inputs.get("evidence"), self.depth)
        if self.rival:
            theirs = job.inputs["rival"], job.inputs.get("rival_evidence"), self.rival_depth
            outputs = with_rival(outputs, self._read(*theirs))
        work = Work(job.device, Journal(job.scratch / "journal.jsonl"))
        try:
            found = measure(statistic, outputs, work)
        except Exception as error:
            raise MeasureFailed(self, scrubbed(describe(error))) from error
        write_measurements(job.output, statistic.columns, found)
        signature = statistic.signature(outputs)
        facts: dict[str, Any] = {"signature": self.own.signed(signature) if self.own else signature}
        return facts | {"spent": dict(work.spent)} if work.spent else facts


class MeasureFailed(HarnessError):
    def __init__(self, stage: Measure, why: str) -> None:
        super().__init__(why)
        self.stage = stage


@lru_cache(maxsize=2)
def stored_outputs(folder: Path, split: Split, train: Split | None, cuts_markers: bool) -> Outputs:
    if (folder / "likelihood.jsonl").exists():
        rows = read_json_lines(folder / "likelihood.jsonl")
        found = [Likelihood(r["nll"], r["tokens"], r["tokenizer"], r["unknown"]) for r in rows]
        return Outputs(split.examples, likelihoods=found, train=train)
    outputs = outputs_of(split.examples, read_predictions(folder))
    return replace(outputs, train=train, cuts_markers=cuts_markers)


def outputs_of(examples: Sequence[Example], rows: Sequence[Mapping[str, Any]]) -> Outputs:
    return Outputs(
        examples,
        [row.get("prediction", "") for row in rows],
        rankings=[row.get("passages") for row in rows],
        groundings=[row.get("grounding") for row in rows],
        contexts=[chunks_of(row.get("contexts")) for row in rows],
    )


def with_passages(
    outputs: Outputs, ranked: Sequence[Mapping[str, Any]], depth: int | None
) -> Outputs:
    """A system that does not say what it read has read the top of its ranking."""
    contexts = list(outputs.contexts)
    for place, row in enumerate(ranked):
        collection = outputs.examples[place].context.collection
        if contexts[place] is None and collection and "passages" in row:
            contexts[place] = [Chunk(collection[each].text) for each in row["passages"][:depth]]
    return replace(outputs, contexts=contexts)


def outputs_as_read(store: Store, result: Result, examples: Sequence[Example]) -> Outputs:
    """A stored result's responses, with what its metrics take it to have read."""
    outputs = outputs_of(examples, read_predictions(store.stage(result.output).folder))
    if "evidence" not in result.stages:
        return outputs
    ranked = read_predictions(store.stage(result.stages["evidence"]).folder)
    return with_passages(outputs, ranked, result.info.passages_read)


def with_rival(outputs: Outputs, rival: Outputs) -> Outputs:
    return replace(outputs, rivals=list(zip(rival.predictions, rival.read, strict=True)))
