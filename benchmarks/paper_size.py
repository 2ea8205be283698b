"""A generator's peak memory at paper size, in two training steps and then in decoding.

Every passage fills its input, which is the worst case. On a GPU this is PyTorch's peak; on a CPU it
is the process's, with the inputs grouped as on a GPU and one example in place of a batch.

Usage: python -m benchmarks.paper_size MODEL[,KEY=VALUE]...
"""

import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import cast

import torch

import harness
from benchmarks.timing import check, peak_bytes
from harness.engine import length_groups
from harness.engine.devices import choose_device, device_name
from harness.records import Example, Hit, Passage
from harness.suites.passages import collect
from harness.suites.split import Split
from harness.systems.model import Learns, Training
from harness.systems.selection import choose

PASSAGES = 50


def worst_case(examples: int, retrieved: bool) -> Split:
    demo = harness.load_suite("demo_multidoc").split("train")
    text = " ".join(each.text for each in demo.collection or ())
    collection = collect(Passage(n, "", f"{n} {text}", 0, ((0, 80),)) for n in range(PASSAGES))
    hits = tuple(Hit(each, 0, each.phrases) for each in collection) * retrieved

    def longest(example: Example) -> Example:
        context = replace(example.context, collection=collection, retrieved=hits)
        return replace(example, context=context, references=(text,), grounding=None)

    return demo.only([each.id for each in demo.examples[:examples]]).with_examples(longest)


def main(spec: str) -> bool:
    device = choose_device("auto")
    if device == "cpu":
        length_groups.TOKENS_A_GROUP["cpu"] = length_groups.TOKENS_A_GROUP["cuda"]
    # Adam's moments exist only from the second step on.
    (variant,) = choose([spec], {"steps": 2})[0].variants("paper", [1], device)
    train = worst_case(1 if device == "cpu" else 8, retrieved=not variant.system.tunes_retriever)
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
