"""The stages that run a model: training, fitting its length, generating, scoring references."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, cast

from harness.errors import HarnessError
from harness.evidence import respond
from harness.files import json_lines, write_bytes
from harness.model import (
    HasEndPenalty,
    Learns,
    Model,
    Saves,
    ScoresReferences,
    Training,
    TrainingRecord,
    TrainingSplits,
)
from harness.process_group import current_processes
from harness.progress import say
from harness.records import Context, Likelihood
from harness.runs.length import FittedLength, fit_length
from harness.runs.rows import write_rows
from harness.runs.shuffling import strangers, with_other_documents
from harness.runs.stage import Job, Stage
from harness.split import Split
from harness.store.outputs import prediction_row, with_evidence
from harness.store.store import MODEL_FOLDER, Facts
from harness.systems.system import Variant
from harness.usercode import UserCode


@dataclass(frozen=True, eq=False)
class ModelStage(Stage):
    model: Variant

    @property
    def shared(self) -> bool:
        return self.model.system.uses_device

    @property
    def code(self) -> UserCode | None:
        return self.model.system.code

    @property
    def files_in_key(self) -> Sequence[Path]:
        return self.model.named_paths


@dataclass(frozen=True, eq=False)
class Train(ModelStage):
    kind = "train"
    splits: TrainingSplits

    def identity(self) -> dict[str, Any]:
        identity = super().identity() | {"model": self.model.identity(decoding=False)}
        identity["lesson"] = identity.pop("splits")  # the name that stored keys have
        return identity

    @property
    def title(self) -> str:
        role = self.model.system.role
        return self.kind if role == "generator" else f"{self.kind} {role}"

    def run(self, job: Job) -> Facts:
        what = self.title.replace(self.kind, "training")
        say(f"{job.label}: {what} on {len(self.splits.train.examples):,} examples")
        release_model()
        model = self.model.build()
        record = cast(Learns, model).fit(self._training(job)) or TrainingRecord()
        if current_processes().is_main:
            (job.output / MODEL_FOLDER).mkdir()
            cast(Saves, model).save(job.output / MODEL_FOLDER)
            write_bytes(job.output / "log.jsonl", json_lines(record.log))
        return record.facts

    def _training(self, job: Job) -> Training:
        return self.splits.training(self.model.seed, job.scratch)


@dataclass(frozen=True, eq=False)
class TrainOnEvidence(Train):
    """Its contexts hold what the components before it found for them."""

    train_evidence: Stage
    valid_evidence: Stage

    def _training(self, job: Job) -> Training:
        return replace(
            super()._training(job),
            train=with_evidence(self.splits.train, job.inputs["train_evidence"]),
            valid=with_evidence(self.splits.valid, job.inputs["valid_evidence"]),
        )


@dataclass(frozen=True, eq=False)
class TrainFromRetriever(Train):
    """`start` is the retriever's training, if it has any."""

    retriever: Variant
    start: Train | None

    def _training(self, job: Job) -> Training:
        start = job.inputs["start"] / MODEL_FOLDER if self.start else None
        return replace(super()._training(job), start=start)


@dataclass(frozen=True, eq=False)
class _Inference(ModelStage):
    """`learning` is a stored training, or a splits for a model that cannot save what it learns."""

    asks_model = True
    learning: Train | TrainingSplits | None
    split: Split
    evidence: Stage | None = field(default=None, kw_only=True)

    @property
    def remote(self) -> bool:
        return self.model.system.remote

    def identity(self) -> dict[str, Any]:
        return {name: value for name, value in super().identity().items() if name != "evidence"}

    def _contexts(self, job: Job) -> list[Context]:
        examples = with_evidence(self.split, job.inputs.get("evidence")).examples
        return [example.context for example in examples]

    def _ready_model(self, job: Job) -> Model:
        """A system's consecutive stages share one model, which may be slow to load."""
        key = self.model, job.inputs.get("learning")
        if key not in _loaded:
            release_model()
            saved = job.inputs.get("learning")
            model = self.model.build(saved / MODEL_FOLDER if saved else None)
            if isinstance(self.learning, TrainingSplits):
                cast(Learns, model).fit(self.learning.training(self.model.seed, job.scratch))
            _loaded[key] = model
        return _loaded[key]

    def _write_rows(
        self,
        job: Job,
        name: str,
        contexts: Sequence[Context],
        compute: Callable[[Sequence[int]], list[Any]],
        rounds: Sequence[int] | None = None,
    ) -> int:
        system, ids = self.model.system, [example.id for example in self.split.examples]
        order = system.working_order(self.model.settings, contexts)
        return write_rows(job, name, ids, system.chunk, compute, self.kind, rounds, order)


_loaded: dict[tuple[Variant, Path | None], Model] = {}


def release_model() -> None:
    _loaded.clear()


class FitLength(_Inference):
    """Its split is the one that the training chose its checkpoint on."""

    kind = "fit-length"

    @property
    def shared(self) -> bool:
        return False

    def run(self, job: Job) -> Facts:
        model = cast(HasEndPenalty, self._ready_model(job))
        references = [example.references[0] for example in self.split.examples]
        fitted = fit_length(model, self._contexts(job), references)
        fitted.save(job.output)
        return asdict(fitted)


@dataclass(frozen=True, eq=False)
class Generate(_Inference):
    """A turn's reference is the next turn's history. So a user's model gets histories of one length
    at a time, the shortest first, and never sees a turn that it has yet to answer.
    """

    kind = "generate"
    length: FitLength | None = field(default=None, kw_only=True)

    def identity(self) -> dict[str, Any]:
        identity = {name: value for name, value in super().identity().items() if name != "length"}
        return identity | ({"order": "shortest history first"} if self.code else {})

    def run(self, job: Job) -> Facts:
        model, began = self._ready_model(job), time.monotonic()
        if self.length:
            FittedLength.load(job.inputs["length"]).apply(model)
        system, contexts = self.model.system, self._contexts(job)
        if keep_work_in := getattr(model, "keep_work_in", None):
            keep_work_in(job.scratch)

        def compute(places: Sequence[int]) -> list[Any]:
            found = respond(model, [contexts[place] for place in places], system.may_rank)
            return list(map(prediction_row, found))

        rounds = [len(each.turns) for each in contexts] if self.code else None
        new = self._write_rows(job, "predictions", contexts, compute, rounds)
        facts: dict[str, Any] = {"responses_per_second": new / max(time.monotonic() - began, 1e-9)}
        return facts | {"parameters": n} if (n := getattr(model, "parameter_count", 0)) else facts


class Retrieve(Generate):
    kind = "retrieve"


class Rerank(Generate):
    kind = "rerank"


class Read(Generate):
    kind = "read"


@dataclass(frozen=True, eq=False)
class ScoreReferences(_Inference):
    kind = "likelihood"
    shuffled: bool | Literal["documents"] = False

    def identity(self) -> dict[str, Any]:
        decoding = self.model.system.likelihood_decodes
        return super().identity() | {"model": self.model.identity(decoding=decoding)}

    def run(self, job: Job) -> None:
        model, examples = cast(ScoresReferences, self._ready_model(job)), self.split.examples
        contexts = self._contexts(job)
        if self.shuffled == "documents":
            contexts = with_other_documents(self.split, contexts)
        elif self.shuffled:
            contexts = [contexts[place] for place in strangers(self.split)]
        references = [next(iter(example.references), "") for example in examples]

        def compute(places: Sequence[int]) -> list[Any]:
            found = model.likelihood([contexts[n] for n in places], [references[n] for n in places])
            return list(map(_likelihood_row, found))

        self._write_rows(job, "likelihood", contexts, compute)


def _likelihood_row(likelihood: Likelihood) -> dict[str, Any]:
    if not math.isfinite(likelihood.nll):
        raise HarnessError(f"the model gave a reference the NLL {likelihood.nll}")
    return asdict(likelihood) | {"nll": float(likelihood.nll), "tokens": int(likelihood.tokens)}
