"""Choosing a device and a precision."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from harness.errors import InputError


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
def chosen_kernels() -> Iterator[None]:
    """Around all work on a network, backward passes included.

    cuDNN's attention, an H100's default, builds a plan for each new shape, and most of our shapes
    are new. Its LSTMs would round float32 to TF32.
    """
    kernels = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
    allowed, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
    try:
        with sdpa_kernel(kernels):
            yield
    finally:
        torch.backends.cudnn.allow_tf32 = allowed


def working_dtype(like: Tensor) -> torch.dtype:
    """That of a matrix product with it."""
    device = like.device.type
    return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else like.dtype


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
    threads = torch.get_num_threads()
    return "1 CPU thread" if threads == 1 else f"{threads} CPU threads"
