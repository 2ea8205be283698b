"""Attention over packed sequences: the one place where their lengths matter."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from harness.engine.packing import Integers, Packing

# Below this length, another call costs more than the padding that it would save.
_SHORTEST_GROUP = 24


def attend(
    query: Tensor, key: Tensor, value: Tensor, queries: Packing, keys: Packing, causal: bool = False
) -> Tensor:
    """Each query sequence attends to the key sequence of the same number.

    Tensors are [tokens, heads, head width], and no sequence is empty. `causal` is for
    self-attention, where `queries` and `keys` are the same.
    """
    kernel = _flash if flash_applies(query) else _padded
    return kernel(query, key, value, queries, keys, causal)


def flash_applies(query: Tensor) -> bool:
    head_width = query.shape[-1]
    return (
        query.is_cuda
        and query.dtype in (torch.bfloat16, torch.float16)
        and head_width % 8 == 0
        and head_width <= 128
        and _has_flash(query.device)
    )


@cache
def _has_flash(device: torch.device) -> bool:
    built = torch.backends.cuda.is_flash_attention_available()
    return built and torch.cuda.get_device_capability(device) >= (8, 0)


def _flash(
    query: Tensor, key: Tensor, value: Tensor, queries: Packing, keys: Packing, causal: bool
) -> Tensor:
    from torch.nn.attention import varlen

    output = varlen.varlen_attn(
        query,
        key,
        value,
        queries.offsets,
        keys.offsets,
        queries.longest,
        keys.longest,
        window_size=(-1, 0) if causal else (-1, -1),
    )
    assert isinstance(output, Tensor)
    return output


@dataclass(frozen=True)
class _Groups:
    """Sequences of like length, each group padded on its own and the groups laid end to end."""

    query_rows: Tensor
    key_rows: Tensor
    output_rows: Tensor
    query_sizes: list[int]
    masks: list[Tensor]  # a group: [sequences, 1, 1, longest key]


@lru_cache(maxsize=8)
def _group(queries: Packing, keys: Packing) -> _Groups:
    classes = _length_class(queries.lengths) * 1000 + _length_class(keys.lengths)
    members = [np.flatnonzero(classes == each) for each in np.unique(classes)]
    query_grids = [queries.grid(group) for group in members]
    key_grids = [keys.grid(group) for group in members]
    query_rows = np.concatenate([rows.ravel() for rows, _ in query_grids])
    real = np.flatnonzero(np.concatenate([mask.ravel() for _, mask in query_grids]))
    output_rows = np.empty(queries.total, np.int64)
    output_rows[query_rows[real]] = real
    return _Groups(
        query_rows=queries.tensor(query_rows),
        key_rows=keys.tensor(np.concatenate([rows.ravel() for rows, _ in key_grids])),
        output_rows=queries.per_token(output_rows),
        query_sizes=[rows.size for rows, _ in query_grids],
        masks=[keys.tensor(mask)[:, None, None] for _, mask in key_grids],
    )


def _length_class(lengths: Integers) -> Integers:
    return np.ceil(np.log2(np.maximum(lengths / _SHORTEST_GROUP, 1))).astype(np.int64)


def _padded(
    query: Tensor, key: Tensor, value: Tensor, queries: Packing, keys: Packing, causal: bool
) -> Tensor:
    groups = _group(queries, keys)
    key_sizes = [mask.numel() for mask in groups.masks]
    # On a CPU the fused kernel's backward pass is twice as fast in float32 as in bfloat16.
    dtype = query.dtype if query.is_cuda else torch.promote_types(query.dtype, torch.float32)

    def gather(tensor: Tensor, rows: Tensor, sizes: list[int]) -> list[Tensor]:
        parts = tensor.to(dtype).flatten(1).index_select(0, rows).split(sizes)
        return [
            part.view(len(mask), -1, *tensor.shape[1:]).transpose(1, 2)
            for part, mask in zip(parts, groups.masks, strict=True)
        ]

    padded = zip(
        gather(query, groups.query_rows, groups.query_sizes),
        gather(key, groups.key_rows, key_sizes),
        gather(value, groups.key_rows, key_sizes),
        groups.masks,
        strict=True,
    )
    with torch.autocast(query.device.type, enabled=False):
        # Padding follows the real tokens, so a causal mask already hides it.
        outputs = [
            scaled_dot_product_attention(q, k, v, None if causal else mask, is_causal=causal)
            for q, k, v, mask in padded
        ]
    flat = torch.cat([output.transpose(1, 2).flatten(2).flatten(0, 1) for output in outputs])
    return flat.index_select(0, groups.output_rows).view(query.shape).to(query.dtype)
