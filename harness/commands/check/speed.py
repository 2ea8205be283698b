"""A few training steps and some decoding of one family: its kernels, its speed and its memory."""

import sys
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch

from harness.commands.check.operations import watching
from harness.commands.check.results import FamilyCheck
from harness.commands.check.samples import CHAT, SEED, examples_for, variant
from harness.engine.devices import chosen_kernels
from harness.engine.transfers import timed_on
from harness.errors import HarnessError
from harness.model import Training
from harness.split import Split

_TIMED_STEPS = 3
# A chunk of these is the most that a run gives such a model at once.
_MOST_RESPONSES = {"small": 16, "paper": 256}


def measure(found: FamilyCheck, device_name: str, folder: Path) -> None:
    """Fills in `found`. Each kind of work runs once before it is timed."""
    device, paper = torch.device(device_name), found.size == "paper"
    chosen = variant(found.family, "paper" if paper else "smoke", device_name, folder)
    split, kernels = examples_for(chosen, long=paper), set()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
    model: Any = chosen.build()
    if found.family != CHAT:
        training = Training(split, Split("valid", ()), SEED, Path(mkdtemp(dir=folder)))
        loop = model.start_training(training)
        loop.train = [loop.train[n % len(loop.train)] for n in range(model.settings.batch_size)]
        with chosen_kernels():
            with watching(device) as seen:
                loop.take_step()
            seconds = timed_on(device, lambda: [loop.take_step() for _ in range(_TIMED_STEPS)])
        if not all(each.isfinite().all() for each in loop.network.parameters()):
            raise HarnessError("training made weights that are not finite")
        found.examples_per_second = _TIMED_STEPS * len(loop.train) / seconds
        found.micro_batch, kernels = loop.limit.size, set(seen.kernels)
        loop.network.zero_grad()
        del loop
    count = min(model.settings.inference_batch, _MOST_RESPONSES[found.size])
    contexts = [each.context for each in split.examples[:count]]
    with watching(device) as seen:
        model.generate(contexts[:2])
    found.responses_per_second = len(contexts) / timed_on(device, lambda: model.generate(contexts))
    found.kernels, found.peak_gibibytes = sorted(kernels.union(seen.kernels)), _peak(device)


def _peak(device: torch.device) -> float | None:
    """On a CPU, that of the whole process so far."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 2**30
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 2**30
