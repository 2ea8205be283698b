"""A generator's peak memory at paper size, in two training steps and then in decoding.

Every passage fills its input, which is the worst case. On a GPU this is PyTorch's peak; on a CPU it
is the process's, with the inputs grouped as on a GPU and one example in place of a batch.

Usage: python -m benchmarks.paper_size MODEL[,KEY=VALUE]...
"""

import sys
import tempfile
import time
from pathlib import Path
from typing import cast

import torch

from benchmarks.timing import check, peak_bytes
from harness.commands.check.samples import examples_for
from harness.engine import length_groups
from harness.engine.devices import choose_device, device_name
from harness.model import Learns, Training
from harness.split import Split
from harness.systems.selection import choose


def main(spec: str) -> bool:
    device = choose_device("auto")
    if device == "cpu":
        length_groups.TOKENS_A_GROUP["cpu"] = length_groups.TOKENS_A_GROUP["cuda"]
    (variant,) = choose([spec], {"steps": 2})[0].variants("paper", [1], device)
    split = examples_for(variant, long=True)
    train = split.only([each.id for each in split.examples[: 1 if device == "cpu" else 8]])
    model, began = variant.build(), time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        cast(Learns, model).fit(Training(train, Split("", ()), 1, Path(scratch)))
    trained = time.monotonic()
    model.generate([each.context for each in train.examples])
    peak = peak_bytes() if device == "cpu" else torch.cuda.max_memory_reserved()
    print(
        f"{device_name(device)}: two steps {trained - began:.0f} s, "
        f"decoding {time.monotonic() - trained:.0f} s"
    )
    return check(f"{spec}: peak GiB", peak / 2**30, under=24)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
