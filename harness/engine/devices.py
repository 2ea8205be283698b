"""Choosing a device and a precision, and living within the device's memory."""

import ctypes
import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import nn

from harness.errors import HarnessError, InputError
from harness.progress import say

Returned = TypeVar("Returned")


def choose_device(name: str) -> str:
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if name.startswith("cuda") and (torch.device(name).index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"--device {name}: PyTorch sees {torch.cuda.device_count()} GPUs; use --device cpu"
        )
    return name


def training_precision(device: str, asked: str) -> str:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if asked != "auto":
        return asked
    if device.startswith("cuda"):
        # A cluster's login node has no GPU to ask.
        old = torch.cuda.is_available() and torch.cuda.get_device_capability(device) < (8, 0)
        return "float16" if old else "bfloat16"
    return "bfloat16" if torch.cpu.get_capabilities().get("avx512_bf16") else "float32"


def inference_precision(device: str, trained_in: str) -> str:
    """A CPU predicts in float32, so that rounding does not tie an output to its batch."""
    return trained_in if device.startswith("cuda") else "float32"


def autocast(device: torch.device, precision: str) -> torch.autocast:
    if precision == "float32":
        return torch.autocast(device.type, enabled=False)
    return torch.autocast(device.type, getattr(torch, precision))


@contextmanager
def without_gradient(network: nn.Module) -> Iterator[None]:
    """Use a network as at evaluation, even in the middle of a training step."""
    was_training = network.training
    try:
        with torch.no_grad():
            network.eval()
            yield
    finally:
        network.train(was_training)
        # Autocast would reuse the weights that it cast here, which pass no gradient.
        torch.clear_autocast_cache()


def device_name(device: str) -> str:
    if device.startswith("cuda"):
        return torch.cuda.get_device_name(device)
    return f"{torch.get_num_threads()} CPU threads"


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


def _is_out_of_memory(error: Exception) -> bool:
    # PyTorch's CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or bool(
        re.search(r"DefaultCPUAllocator: (can't allocate|not enough) memory", str(error))
    )
