"""How much the host asks of a GPU at paper size: operations in a step, and waits for the device.

A GPU is idle while Python prepares its next kernel, and after every wait. The counts do not depend
on timing, so without a GPU they come from a pretended one of 80 GB.
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from benchmarks.model_side import Task
from benchmarks.pretended_gpu.install import pretend_gpu
from benchmarks.timing import Inputs, check, timed
from harness.commands.check import samples
from harness.commands.check.operations import watching
from harness.engine.devices import chosen_kernels
from harness.model import Training
from harness.split import Split

MOST_OPERATIONS = {"triple_channel": 750, "fid": 10_000}
MOST_WAITS_A_TOKEN = 0.25
_SUITES = {"triple_channel": "cmu_dog", "fid": "multidoc2dial"}
_STEPS, _TOKENS = 3, 50


def count(inputs: Inputs) -> Iterator[bool]:
    for model, most in MOST_OPERATIONS.items():
        suite, folder = inputs.suite(_SUITES[model]), str(inputs.new_folder())
        task = Task(model, None, *suite, "paper", "cuda", _STEPS, 1, folder, inputs.settings(model))
        step = json.loads(timed(__name__, "step", json.dumps(asdict(task))).output)
        waits = json.loads(timed(__name__, "decoding", model).output)
        yield check(f"{model}: operations in a step", step["operations"], under=most + 1)
        yield check(f"{model}: waits in a step", step["waits"], under=1)
        yield check(f"{model}: waits a decoded token", waits, under=MOST_WAITS_A_TOKEN)


def in_a_step(model: Any, train: Split, scratch: Path) -> dict[str, int]:
    """The most in any of a few steps."""
    loop = model.start_training(Training(train, Split("", ()), 1, scratch))
    steps = []
    for _ in range(_STEPS):
        with chosen_kernels(), watching(loop.network.device) as seen:
            loop.take_step()
        steps.append(seen)
    return {
        "operations": max(each.names.total() for each in steps),
        "waits": max(each.waits for each in steps),
    }


def waits_a_token(family: str, scratch: Path) -> float:
    """Of an untrained model, which goes on to the limit. Its size makes no difference."""
    variant = samples.variant(family, "smoke", "cuda", scratch, output_tokens=_TOKENS)
    model, train = variant.build(), samples.examples_for(variant)
    network = model.start_training(Training(train, Split("", ()), 1, scratch)).network  # type: ignore[attr-defined]
    with watching(network.device) as seen:
        found: Any = model.generate([each.context for each in train.examples[:8]])
    assert any("hit-limit" in each.flags for each in found)
    return seen.waits / _TOKENS


def main(work: str, about: str) -> object:
    if not torch.cuda.is_available():
        pretend_gpu(computes=work == "decoding")
    with tempfile.TemporaryDirectory() as scratch:
        if work == "decoding":
            return waits_a_token(about, Path(scratch))
        task = Task(**json.loads(about))
        variant = task.variant()
        return in_a_step(variant.build(), task.splits(variant)[0], Path(scratch))


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
