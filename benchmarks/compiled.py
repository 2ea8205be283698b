"""An epoch of `triple_channel` with its step compiled, and its start beside the eager step."""

import time
from collections.abc import Iterator
from typing import Any

from torch._dynamo.utils import counters

from benchmarks.model_side import SEED, Task
from benchmarks.timing import Inputs, check
from harness.engine.devices import chosen_kernels
from harness.engine.loop import Loop
from harness.model import Training
from harness.split import Split

_STEPS_SIDE_BY_SIDE = 100


def one_epoch(inputs: Inputs) -> Iterator[bool]:
    compiled, eager = (_loop(inputs, wanted) for wanted in (True, False))
    steps = min(_STEPS_SIDE_BY_SIDE, eager.epoch_steps)
    with chosen_kernels():
        taken = [(_step(compiled), _step(eager)) for _ in range(steps)]
        for _ in range(steps, compiled.epoch_steps):
            compiled.take_step()
    own, plain = (sum(seconds for _, seconds in side[1:]) for side in zip(*taken, strict=True))
    print(
        f"  compiling took {taken[0][0][1]:.0f} s, and then it was {plain / own:.2f} times as fast"
    )
    gap = max(abs(a / b - 1) for (a, _), (b, _) in taken)
    yield check("compiled: largest gap from the eager loss, %", 100 * gap, under=1)
    yield check("compiled: graph breaks", sum(counters["graph_break"].values()), under=1)
    yield check("compiled: compilations", counters["stats"]["unique_graphs"], over=0, under=9)


def _loop(inputs: Inputs, compiled: bool) -> Loop[Any, Any]:
    suite, folder = inputs.suite("cmu_dog"), inputs.new_folder()
    settings = {"dropout": 0, "steps": None, "epochs": 1, "compile": compiled}
    preset = inputs.preset or "quick"
    task = Task("triple_channel", None, *suite, preset, inputs.device, 1, 1, str(folder), settings)
    variant = task.variant()
    model: Any = variant.build()
    return model.start_training(Training(task.splits(variant)[0], Split("", ()), SEED, folder))


def _step(loop: Loop[Any, Any]) -> tuple[float, float]:
    """Its loss and its seconds."""
    began = time.perf_counter()
    return float(loop.take_step()), time.perf_counter() - began
