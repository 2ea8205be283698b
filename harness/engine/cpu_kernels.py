"""Faster kernels than PyTorch's defaults, on a CPU."""

import os
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, scaled_dot_product_attention
from torch.overrides import TorchFunctionMode

from harness.engine.packed_linear import has_fast_onednn, onednn_linear

# A smaller product takes less time than oneDNN needs to prepare for a new shape.
_LEAST_MULTIPLICATIONS = 1 << 23


def keep_compiled_kernels() -> None:
    """A word model's steps have some 3,000 shapes, and oneDNN would keep kernels for 1,024.

    It reads the variable when it compiles its first.
    """
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")


def fast_linear_layers(device: torch.device) -> AbstractContextManager[Any]:
    """PyTorch's float32 products go to MKL, which on AMD's processors has half oneDNN's speed."""
    return _ThroughOneDnn() if has_fast_onednn(device) else nullcontext()


class _ThroughOneDnn(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, given: Sequence[Any] = (), named: Any = None
    ) -> Any:
        if function is linear and not named and _suits(*given[:2]):
            return onednn_linear(*given)
        return function(*given, **named or {})


def _suits(states: Tensor, weight: Tensor) -> bool:
    return (
        states.dtype == weight.dtype == torch.float32
        and weight.ndim == 2
        and states.numel() * len(weight) >= _LEAST_MULTIPLICATIONS
        and not (torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
    )


def places_of_largest(values: Tensor) -> Tensor:
    """Along the last dimension, which is kept. NumPy finds them eight times as fast."""
    if values.device.type == "cpu" and values.dtype == torch.float32:
        return torch.from_numpy(values.detach().numpy().argmax(-1, keepdims=True))
    return values.argmax(-1, keepdim=True)


def attend_with_few_queries(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Scaled dot-product attention, whose fused kernel is made for many queries."""
    if queries.device.type != "cpu" or queries.dtype != torch.float32:
        return scaled_dot_product_attention(queries, keys, values)
    return ((queries * queries.shape[-1] ** -0.5) @ keys.mT).softmax(-1) @ values
