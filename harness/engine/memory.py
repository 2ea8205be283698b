"""Living within a device's memory."""

import ctypes
import platform
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import torch

from harness.errors import HarnessError
from harness.progress import say

Item = TypeVar("Item")
Returned = TypeVar("Returned")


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
                if not _is_out_of_memory(error):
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
        order_by: Callable[[Item], int] = lambda _: 0,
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


def _is_out_of_memory(error: Exception) -> bool:
    # PyTorch's CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(
        re.search(r"DefaultCPUAllocator: (can't allocate|not enough) memory", str(error))
    )
