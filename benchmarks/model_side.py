"""One side of a model's benchmark, in a process of its own so that it has its own peak memory.

Both sides train from the same weights on the same batches. Both then decode with the weights that
ours reached, since a response's length depends on them.
"""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar
from unittest.mock import patch

import torch

import harness
from baselines.retrieval.bm25 import Bm25
from benchmarks.timing import peak_bytes
from harness.engine import devices, pretrained, word_model
from harness.engine.vocabulary import Vocabulary
from harness.records import Context, Hit
from harness.runs.evidence import as_hits
from harness.suites.split import Split
from harness.systems.model import Training
from harness.systems.selection import choose
from harness.systems.system import Variant

SEED = 1
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Task:
    """`peer` is a class, as module:name. `folder` carries the trained model between the sides.

    With `steps_before_decoding`, that model has had a longer training, which is not timed.
    """

    model: str
    peer: str | None
    suite: str
    data: str | None
    preset: str
    device: str
    steps: int
    responses: int
    folder: str
    steps_before_decoding: int = 0

    def variant(self) -> Variant:
        changes = {"steps": self.steps, "epochs": self.steps}
        return choose([self.model], changes)[0].variants(self.preset, [SEED], self.device)[0]

    def splits(self, variant: Variant) -> tuple[Split, list[Context]]:
        """Train, and contexts from validation. Any passages are BM25's, marked at their start."""
        suite, settings = harness.load_suite(self.suite, self.data), variant.all_settings()
        train, valid = suite.split("train"), suite.split("valid").limited(self.responses)
        if train.collection:
            train = train.limited(2 * self.steps * settings["batch_size"])
            if not variant.system.tunes_retriever:
                train, valid = (_retrieved(each, settings["passages"]) for each in (train, valid))
        return train, [each.context for each in valid.examples]


@dataclass(frozen=True)
class Side:
    losses: dict[str, float]  # by step
    examples_a_second: float
    texts: list[str] | None
    responses_a_second: float
    gibibytes: float
    hardware: str


def _retrieved(split: Split, passages: int) -> Split:
    found = Bm25(stemmed=True, passages=passages).generate([e.context for e in split.examples])
    hits = {
        example.id: tuple(
            Hit(hit.passage, hit.score, hit.passage.phrases[:1])
            for hit in as_hits(each.passages or ())
        )
        for example, each in zip(split.examples, found, strict=True)
    }
    return split.with_examples(
        lambda e: replace(e, context=replace(e.context, retrieved=hits[e.id]))
    )


def _clocked(work: Callable[[], Returned]) -> tuple[Returned, float]:
    """All work here ends by reading its result from the device, so none is left running."""
    began = time.perf_counter()
    return work(), time.perf_counter() - began


def _ours(task: Task, variant: Variant, train: Split, contexts: list[Context]) -> tuple[Any, ...]:
    model: Any = variant.build()
    record = model.fit(Training(train, Split("", ()), SEED, Path(task.folder, "scratch")))
    if task.steps_before_decoding:
        model = replace(task, steps=task.steps_before_decoding).variant().build()
        model.fit(Training(train, Split("", ()), SEED, Path(task.folder, "longer")))
    model.save(Path(task.folder))
    losses = {str(row["step"]): row["loss"] for row in record.log}
    size = variant.system.chunk
    chunks = [contexts[start : start + size] for start in range(0, len(contexts), size)]
    texts, decoding = _clocked(lambda: [e.text for chunk in chunks for e in model.generate(chunk)])
    return losses, record.facts["training_seconds"], texts, decoding


def _peer(
    task: Task, variant: Variant, train: Split, contexts: list[Context], attention: str
) -> tuple[Any, ...]:
    # Tuning the allocator is our own doing, and no part of a peer.
    with (
        patch.object(word_model, "reuse_freed_memory"),
        patch.object(pretrained, "reuse_freed_memory"),
    ):
        model: Any = variant.build()
    if isinstance(model, word_model.WordModel):
        torch.manual_seed(SEED)
        model.initialize(Vocabulary.build(train))
    build = resolve_name(task.peer or "")
    peer = build(model, attention)
    losses, training = _clocked(partial(peer.fit, peer.items(train), model.settings, SEED))
    del peer
    model.load(Path(task.folder))
    peer = build(model, attention).eval()
    with torch.inference_mode():
        texts, decoding = _clocked(lambda: peer.generate(contexts))
    return {str(step): loss for step, loss in enumerate(losses, 1)}, training, texts, decoding


def measure(task: Task, attention: str | None = None) -> Side:
    """Ours, or with `attention` the peer."""
    variant = task.variant()
    train, contexts = task.splits(variant)
    given = task, variant, train, contexts
    losses, training, texts, decoding = _peer(*given, attention) if attention else _ours(*given)
    peak = peak_bytes() if task.device == "cpu" else torch.cuda.max_memory_allocated()
    examples = task.steps * variant.all_settings()["batch_size"]
    hardware = devices.device_name(task.device)
    return Side(
        losses, examples / training, texts, len(contexts) / decoding, peak / 2**30, hardware
    )


if __name__ == "__main__":
    print(json.dumps(asdict(measure(Task(**json.loads(sys.argv[1])), *sys.argv[2:]))))
