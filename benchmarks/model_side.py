"""One side of a model's benchmark, in a process of its own so that it has its own peak memory.

Both sides train from the same weights on the same batches. Both then decode with the weights that
ours reached, since a response's length depends on them.
"""

import json
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor

import harness
from benchmarks.timing import peak_bytes
from harness.commands.check.samples import with_passages
from harness.engine import devices, word_model
from harness.engine.transfers import timed_on
from harness.engine.vocabulary import Vocabulary
from harness.model import Training
from harness.records import Context
from harness.split import Split
from harness.systems.selection import choose
from harness.systems.system import Variant

SEED = 1
# On a GPU, loading kernels and compiling would outweigh a short run, so this share is not timed.
_WARM_UP = {"cpu": 0, "cuda": 0.25}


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
    settings: dict[str, Any] = field(default_factory=dict)
    steps_before_decoding: int = 0

    def variant(self) -> Variant:
        changes = {"steps": self.steps, "epochs": self.steps, **self.settings}
        return choose([self.model], changes)[0].variants(self.preset, [SEED], self.device)[0]

    def splits(self, variant: Variant) -> tuple[Split, list[Context]]:
        """Train, and contexts from validation. Any passages are BM25's, marked at their start."""
        suite, settings = harness.load_suite(self.suite, self.data), variant.all_settings()
        train, valid = suite.split("train"), suite.split("valid").limited(self.responses)
        if train.collection:
            train = train.limited(2 * self.steps * settings["batch_size"])
            if not variant.system.tunes_retriever:
                train, valid = (
                    with_passages(each, settings["passages"]) for each in (train, valid)
                )
        return train, [each.context for each in valid.examples]


@dataclass(frozen=True)
class Side:
    """On a GPU, `gibibytes` is PyTorch's peak in training. On a CPU it is the process's."""

    losses: list[float]
    examples_a_second: float
    gibibytes: float
    texts: list[str] | None
    responses_a_second: float
    hardware: str


def measure(task: Task, attention: str | None = None) -> Side:
    """Ours, or with `attention` the peer. Both get our choice of kernels and of allocator."""
    variant = task.variant()
    train, contexts = task.splits(variant)
    model, device = variant.build(), torch.device(task.device)
    side = _Peer(task, model, train, attention) if attention else _Ours(task, model, train)
    with devices.chosen_kernels():
        steps, untimed = side.steps(), int(task.steps * _WARM_UP[device.type])
        losses = list(islice(steps, untimed))
        seconds = timed_on(device, lambda: losses.extend(steps))
        rate = (task.steps - untimed) * variant.all_settings()["batch_size"] / seconds
        training_peak = 0 if device.type == "cpu" else torch.cuda.max_memory_allocated()
        generate, texts = side.decoder(), []
        if untimed:
            generate(contexts[: variant.all_settings()["inference_batch"]])
        seconds = timed_on(device, lambda: texts.append(generate(contexts)))
    peak, hardware = (training_peak or peak_bytes()) / 2**30, devices.device_name(task.device)
    return Side(list(map(float, losses)), rate, peak, texts[0], len(contexts) / seconds, hardware)


Decoder = Callable[[list[Context]], list[str] | None]


class _Ours:
    def __init__(self, task: Task, model: Any, train: Split) -> None:
        self.task, self.model = task, model
        self.training = Training(train, Split("", ()), SEED, Path(task.folder, "scratch"))

    def steps(self) -> Iterator[Tensor]:
        loop = self.model.start_training(self.training)
        return (loop.take_step() for _ in range(self.task.steps))

    def decoder(self) -> Decoder:
        task, size = self.task, self.task.variant().system.chunk
        if task.steps_before_decoding:
            self.task = replace(task, steps=task.steps_before_decoding)
            self.model = self.task.variant().build()
            list(self.steps())
        self.model.save(Path(task.folder))
        return lambda contexts: [
            each.text
            for start in range(0, len(contexts), size)
            for each in self.model.generate(contexts[start : start + size])
        ]


class _Peer:
    def __init__(self, task: Task, model: Any, train: Split, attention: str) -> None:
        self.task, self.model, self.train, self.attention = task, model, train, attention
        if isinstance(model, word_model.WordModel):
            torch.manual_seed(SEED)
            model.initialize(Vocabulary.build(train))

    def steps(self) -> Iterator[Tensor]:
        peer = self._build()
        return peer.steps(peer.items(self.train), self.model.settings, SEED)

    def decoder(self) -> Decoder:
        self.model.load(Path(self.task.folder))
        return torch.no_grad()(self._build().eval().generate)

    def _build(self) -> Any:
        return resolve_name(self.task.peer or "")(self.model, self.attention)


if __name__ == "__main__":
    print(json.dumps(asdict(measure(Task(**json.loads(sys.argv[1])), *sys.argv[2:]))))
