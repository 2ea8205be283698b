"""Packed attention where there is no variable-length kernel: like lengths are padded together."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from harness.engine.packing import Budget, Integers, Packing

# Below this length, another call costs more than the padding that it would save.
_SHORTEST_GROUP = 24
# From this many queries or keys on, a CPU's time goes into the scores, and padding costs most.
_LONG = 96
# oneDNN compiles a kernel for each shape, so on a CPU lengths are multiples of these.
_SHORT_GRAIN, _LONG_GRAIN = 8, 32
# For a head with fewer scores than this, the fused kernel's one call is the faster.
_MANY_SCORES = 1 << 13
# The bfloat16 scores of one call then stay in a core's cache.
_SCORES_AT_ONCE = 1 << 18


@dataclass(frozen=True)
class _Groups:
    """Sequences of like length, each group padded on its own and the groups laid end to end."""

    query_rows: Tensor
    key_rows: Tensor
    output_rows: Tensor
    query_sizes: list[int]
    masks: list[Tensor]  # a group: [sequences, 1, 1, longest key]
    shortest: list[int]  # a group's shortest key sequence


@lru_cache(maxsize=8)
def _group(queries: Packing, keys: Packing) -> _Groups:
    query_grids, key_grids = [], []
    for members, grain in _like_lengths(queries, keys):
        query_grids.append(queries.grid(members, grain))
        key_grids.append(keys.grid(members, grain))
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
        shortest=[int(mask.all(0).sum()) for _, mask in key_grids],
    )


def _like_lengths(queries: Packing, keys: Packing) -> Iterator[tuple[Integers, int]]:
    """Each group's sequences, and the number of which its padded lengths are multiples."""
    lengths = np.stack([queries.lengths, keys.lengths], 1)
    on_cpu = queries.device.type == "cpu"
    long = (lengths >= _LONG) & on_cpu
    doublings = np.ceil(np.log2(np.maximum(lengths / _SHORTEST_GROUP, 1))).astype(np.int64)
    classes = np.where(long, -(-lengths // _LONG_GRAIN) * _LONG_GRAIN, doublings)
    for each in np.unique(classes, axis=0):
        members = np.flatnonzero((classes == each).all(1))
        if not long[members[0]].any():
            yield members, _SHORT_GRAIN if on_cpu else 1
            continue
        size = max(1, _SCORES_AT_ONCE // lengths[members].max(0).prod())
        for start in range(0, len(members), size):
            yield members[start : start + size], _LONG_GRAIN


def attend_in_groups(
    query: Tensor, key: Tensor, value: Tensor, queries: Packing, keys: Packing, causal: bool
) -> Tensor:
    groups = _group(queries, keys)
    key_sizes = [mask.numel() for mask in groups.masks]

    def gather(tensor: Tensor, rows: Tensor, sizes: list[int]) -> list[Tensor]:
        parts = tensor.flatten(1).index_select(0, rows).split(sizes)
        return [
            part.view(len(mask), -1, *tensor.shape[1:]).transpose(1, 2)
            for part, mask in zip(parts, groups.masks, strict=True)
        ]

    padded_keys = gather(key, groups.key_rows, key_sizes)
    padded = zip(
        gather(query, groups.query_rows, groups.query_sizes),
        padded_keys,
        padded_keys if value is key else gather(value, groups.key_rows, key_sizes),
        groups.masks,
        groups.shortest,
        strict=True,
    )
    with torch.autocast(query.device.type, enabled=False):
        outputs = [_attend(*each, causal) for each in padded]
    flat = torch.cat([output.transpose(1, 2).flatten(2).flatten(0, 1) for output in outputs])
    return flat.index_select(0, groups.output_rows).view(query.shape)


def _attend(
    query: Tensor, key: Tensor, value: Tensor, real: Tensor, shortest: int, causal: bool
) -> Tensor:
    """Tensors are [sequences, heads, tokens, head width]."""
    dtype = query.dtype
    if not query.is_cuda and dtype.itemsize == 2:
        # A CPU's fused kernel gains nothing from 16 bits. Plain products are three times as fast.
        if dtype == torch.bfloat16 and not causal and real.numel() * query.shape[2] >= _MANY_SCORES:
            scores = (query * query.shape[-1] ** -0.5) @ key.contiguous().mT
            with torch.no_grad():  # the softmax passes no gradient to these anyway
                scores[..., shortest:].masked_fill_(~real[..., shortest:], -torch.inf)
            return scores.softmax(-1) @ value
        query, key, value = query.float(), key.float(), value.float()
    # Padding follows the real tokens, so a causal mask already hides it.
    mask = None if causal else real
    return scaled_dot_product_attention(query, key, value, mask, is_causal=causal).to(dtype)


@torch.library.custom_op("harness::attend", mutates_args=())
def attend_by_offsets(
    query: Tensor, key: Tensor, value: Tensor, starts: Tensor, key_starts: Tensor, causal: bool
) -> Tensor:
    """The groups depend on the lengths, so a compiled step calls this without looking inside."""
    packings = _packing(starts, query), _packing(key_starts, key)
    return attend_in_groups(query, key, value, *packings, causal)


@torch.library.custom_op("harness::attend_backward", mutates_args=())
def _gradients(
    output: Tensor, inputs: list[Tensor], starts: Tensor, key_starts: Tensor, causal: bool
) -> list[Tensor]:
    packings = _packing(starts, inputs[0]), _packing(key_starts, inputs[1])
    _, pull_back, *_ = torch.func.vjp(
        lambda query, key, value: attend_in_groups(query, key, value, *packings, causal), *inputs
    )
    return [each.contiguous() for each in pull_back(output)]


def _packing(offsets: Tensor, states: Tensor) -> Packing:
    lengths = np.diff(offsets.tolist())
    return Packing(lengths, states.device, Budget(len(states), int(lengths.max())))


def _keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    *tensors, ctx.causal = inputs
    ctx.save_for_backward(*tensors)


def _backward(context: Any, output: Tensor) -> tuple[Tensor | None, ...]:
    *inputs, starts, key_starts = context.saved_tensors
    return *_gradients(output, inputs, starts, key_starts, context.causal), None, None, None


attend_by_offsets.register_fake(lambda query, *_: query.new_empty(query.shape))
_gradients.register_fake(lambda _, inputs, *__: [each.new_empty(each.shape) for each in inputs])
attend_by_offsets.register_autograd(_backward, setup_context=_keep_inputs)
