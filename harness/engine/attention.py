"""Attention over packed sequences: the one place where their lengths matter."""

from typing import Any

import torch
from torch import Tensor

from harness.engine.packing import Packing
from harness.engine.padded_attention import attend_by_offsets, attend_in_groups

# Not `functools.cache`, which the compiler would look through.
_flash_by_gpu: dict[int | None, bool] = {}


def attend(
    query: Tensor, key: Tensor, value: Tensor, queries: Packing, keys: Packing, causal: bool = False
) -> Tensor:
    """Each query sequence attends to the key sequence of the same number.

    Tensors are [tokens, heads, head width], and no sequence is empty. `causal` is for
    self-attention, where `queries` and `keys` are the same.
    """
    if not flash_applies(query.device, query.dtype, query.shape[-1]):
        if torch.compiler.is_compiling():
            return attend_by_offsets(query, key, value, queries.offsets, keys.offsets, causal)
        return attend_in_groups(query, key, value, queries, keys, causal)
    lengths = queries.offsets, keys.offsets, queries.longest, keys.longest
    if not queries.budget:
        return flash(query, key, value, *lengths, causal)
    # The kernel writes nothing in filler rows, going either way, so they could hold NaN.
    real_queries, real_keys = _real_rows(query, queries), _real_rows(key, keys)
    query, key, value = (
        _MaskGradient.apply(*pair)  # type: ignore[no-untyped-call]
        for pair in ((query, real_queries), (key, real_keys), (value, real_keys))
    )
    return flash(query, key, value, *lengths, causal).where(real_queries, 0)


def flash_applies(device: torch.device, dtype: torch.dtype, head_width: int) -> bool:
    return (
        device.type == "cuda"
        and dtype in (torch.bfloat16, torch.float16)
        and head_width % 8 == 0
        and head_width <= 128
        and _has_flash(device.index)
    )


def _has_flash(gpu: int | None) -> bool:
    if gpu not in _flash_by_gpu:
        built = torch.backends.cuda.is_flash_attention_available()
        _flash_by_gpu[gpu] = built and torch.cuda.get_device_capability(gpu) >= (8, 0)
    return _flash_by_gpu[gpu]


def flash(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_offsets: Tensor,
    key_offsets: Tensor,
    longest_query: int,
    longest_key: int,
    causal: bool = False,
) -> Tensor:
    """FlashAttention's variable-length kernel, by name.

    From PyTorch 2.14, `varlen_attn` prefers cuDNN on an H100, and no flag turns that off. cuDNN
    builds a plan for each new shape, and packed batches have new shapes at every step.
    """
    output, *_ = torch.ops.aten._flash_attention_forward(
        query,
        key,
        value,
        query_offsets,
        key_offsets,
        longest_query,
        longest_key,
        0.0,
        causal,
        False,
    )
    return output


def _real_rows(states: Tensor, packing: Packing) -> Tensor:
    rows = torch.arange(states.shape[0], device=states.device)
    return (rows < packing.offsets[-1])[:, None, None]


class _MaskGradient(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, states: Tensor, real: Tensor) -> Tensor:
        context.save_for_backward(real)
        return states.view_as(states)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient.where(context.saved_tensors[0], 0), None
