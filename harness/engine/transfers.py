"""Moving data between the host and a GPU, without leaving the GPU idle."""

import time
from collections.abc import Callable
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor


def to_device(values: NDArray[Any], device: torch.device) -> Tensor:
    """The copy joins the device's queue. Only one from pinned memory lets the host go on."""
    tensor = torch.from_numpy(values)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor


def to_host(*tensors: Tensor) -> list[Tensor]:
    """With one wait for them all."""
    copies = [each.to("cpu", non_blocking=each.is_cuda) for each in tensors]
    wait_for(tensors[0].device)
    return copies


def wait_for(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


def timed_on(device: torch.device, work: Callable[[], object]) -> float:
    """In seconds, until the device has finished the work too."""
    wait_for(device)
    began = time.perf_counter()
    work()
    wait_for(device)
    return time.perf_counter() - began
