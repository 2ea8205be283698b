"""Living within a device's memory."""

import ctypes
import math
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import torch

from harness.errors import HarnessError
from harness.progress import say

Item = TypeVar("Item")
Returned = TypeVar("Returned")

# Only PyTorch's own GPU allocator has an exception class for it. The CPU's, the driver, cuBLAS
# and cuDNN each raise a RuntimeError in words of their own.
_OUT_OF_MEMORY = re.compile(
    r"out.of.memory|ALLOC(ATION)?_FAILED|(can't allocate|not enough) memory", re.IGNORECASE
)
# A float32 weight, its gradient, Adam's two moments, and 16-bit copies of the first two.
_BYTES_A_PARAMETER = 20
# The rest is for the driver, libraries' workspaces and fragmentation.
_USABLE_SHARE = 0.8


def reuse_freed_memory() -> None:
    """Have glibc keep a step's freed buffers, rather than fault them in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mmaps = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 512 << 20)
        libc.mallopt(most_mmaps, 0)


def return_freed_memory() -> None:
    """Kept buffers of ever new sizes leave the heap full of holes, so now and then they go back."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def card_bytes(device: torch.device) -> int:
    """All of it, not what is free, so that a run does not depend on what else was running."""
    return torch.cuda.get_device_properties(device).total_memory


def fitting_micro_batch(batch_size: int, example_bytes: int, parameters: int, memory: int) -> int:
    """The size of the fewest equal parts of a batch that are expected to fit."""
    room = _USABLE_SHARE * memory - _BYTES_A_PARAMETER * parameters
    parts = math.ceil(batch_size / max(room // example_bytes, 1))
    return math.ceil(batch_size / parts)


@dataclass
class BatchLimit:
    """The most examples that go through a network at once. It halves when memory runs out."""

    size: int
    may_shrink: bool = True

    def fit(self, work: Callable[[int], Returned]) -> Returned:
        """Call `work(size)`, from the start again with a smaller size until it fits."""
        while True:
            try:
                return work(self.size)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Past the handler, the failed attempt's tensors are no longer held by its traceback.
            if self.size > 1 and not self.may_shrink:
                raise HarnessError(f"out of memory; add --set micro_batch={self.size // 2}")
            if self.size == 1:
                raise HarnessError(
                    "out of memory with one example at a time; "
                    "use a smaller model, or shorter or fewer inputs"
                )
            self.size //= 2
            torch.cuda.empty_cache()
            say(f"  out of memory; going on with {self.size} examples at a time")

    def apply(
        self,
        work: Callable[[list[Item]], list[Returned]],
        items: Sequence[Item],
        order_by: Callable[[Item], Any] = lambda _: 0,
        most_with: Callable[[Item], int] | None = None,
    ) -> list[Returned]:
        """`work` on the items, a batch at a time. The outputs are in the order given.

        `most_with` bounds the size of a batch that starts with an item.
        """
        order = sorted(range(len(items)), key=lambda place: order_by(items[place]))
        found: dict[int, Returned] = {}

        def next_batch(size: int) -> None:
            start = len(found)
            size = min(size, most_with(items[order[start]])) if most_with else size
            places = order[start : start + size]
            found.update(zip(places, work([items[place] for place in places]), strict=True))

        while len(found) < len(items):
            self.fit(next_batch)
        return [found[place] for place in range(len(items))]


def is_out_of_memory(error: Exception) -> bool:
    named = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return named or bool(_OUT_OF_MEMORY.search(str(error)))
