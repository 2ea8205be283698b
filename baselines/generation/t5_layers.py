"""T5's sub-layers over flat states [tokens, hidden], on the modules of `transformers`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import dropout, rms_norm, scaled_dot_product_attention

from baselines.generation.runner import padded_memory
from harness.engine.devices import working_dtype
from harness.engine.projections import LinearGroup, joined, project


class T5Memory(NamedTuple):
    """`states` is [examples, width, hidden]. `bias`, [examples, 1, width], hides the padding."""

    states: Tensor
    bias: Tensor

    @classmethod
    def of(cls, memories: Sequence[Tensor]) -> "T5Memory":
        states, real = padded_memory(memories)
        dtype = working_dtype(states)
        return cls(states.to(dtype), hiding(real, dtype)[:, None])


def linear_groups(block: Any) -> list[LinearGroup]:
    own, dense = block.layer[0].SelfAttention, block.layer[-1].DenseReluDense
    groups = [(own.q, own.k, own.v), (own.o,), _expanding(dense), (dense.wo,)]
    if block.is_decoder:
        cross = block.layer[1].EncDecAttention
        groups += [(cross.q,), (cross.k,), (cross.v,), (cross.o,)]
    return groups


def hiding(visible: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)


def normed(norm: Any, states: Tensor) -> Tensor:
    weight, epsilon, dtype = norm.weight, norm.variance_epsilon, working_dtype(states)
    if states.is_cuda:  # where PyTorch has one kernel for it
        return rms_norm(states, weight.shape, weight, epsilon).to(dtype)
    return _RootMeanSquare.apply(states, weight, epsilon, dtype)  # type: ignore[no-untyped-call]


class _RootMeanSquare(torch.autograd.Function):
    """Left to autograd, this norm makes a dozen passes over its input, and keeps three copies."""

    @staticmethod
    def forward(
        context: Any, states: Tensor, weight: Tensor, epsilon: float, dtype: torch.dtype
    ) -> Tensor:
        lengths = torch.linalg.vector_norm(states, dim=1, keepdim=True)
        scales = (lengths.square() / len(weight) + epsilon).rsqrt()
        units = states * scales
        context.save_for_backward(units, scales, weight)
        return (units * weight).to(dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        units, scales, weight = context.saved_tensors
        gradient = gradient.to(units.dtype, copy=True)
        products = gradient * units
        with torch.autocast(units.device.type, enabled=False):
            along = (products @ weight)[:, None] / len(weight)
        gradient.mul_(weight).addcmul_(units, along, value=-1).mul_(scales)
        return gradient, products.sum(0), None, None


def queries_keys_values(layer: Any, states: Tensor) -> Tensor:
    """[tokens, 3, heads, head width]."""
    own = layer.SelfAttention
    projected = project(normed(layer.layer_norm, states), own.q, own.k, own.v)
    return projected.unflatten(1, (3, own.n_heads, -1))


def attend(attention: Any, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """From [rows, heads, length, head width] to [rows * length, heads * head width]."""
    rate = attention.dropout if attention.training else 0
    if queries.is_cuda or queries.shape[2] == 1:
        mixed = scaled_dot_product_attention(queries, keys, values, bias, rate, scale=1)
    else:  # where a CPU's fused kernel is the slower one
        mixed = dropout((queries @ keys.mT).add_(bias).softmax(-1, values.dtype), rate) @ values
    return mixed.transpose(1, 2).flatten(2).flatten(0, 1)


def cross_attention(
    layer: Any, states: Tensor, sizes: Sequence[int], memories: Sequence[T5Memory]
) -> Tensor:
    """`sizes` cuts the states into one part a memory. A part divides evenly among its examples.

    The key weights are applied to the queries, and the value weights after mixing. That is the
    same function, but a long memory is never projected, and all layers and beams share one copy.
    """
    attention = layer.EncDecAttention
    heads, rate = attention.n_heads, attention.dropout if attention.training else 0
    queries = project(normed(layer.layer_norm, states), attention.q).view(len(states), heads, -1)
    key_weights, value_weights = (
        joined(each).weight.unflatten(0, (heads, -1)) for each in (attention.k, attention.v)
    )
    probes = (queries.transpose(0, 1) @ key_weights).transpose(0, 1)  # [tokens, heads, hidden]
    parts = []
    for part, (memory, bias) in zip(probes.split(list(sizes)), memories, strict=True):
        scores = torch.baddbmm(bias, part.reshape(len(memory), -1, part.shape[2]), memory.mT)
        parts.append((dropout(scores.softmax(-1, memory.dtype), rate) @ memory).view(part.shape))
    mixed = torch.cat(parts).transpose(0, 1) @ value_weights.mT
    return states + layer.dropout(project(mixed.transpose(0, 1).flatten(1), attention.o))


def feed_forward(layer: Any, states: Tensor) -> Tensor:
    dense = layer.DenseReluDense
    inner = project(normed(layer.layer_norm, states), *_expanding(dense))
    if hasattr(dense, "wi_1"):
        gates, values = inner.chunk(2, 1)
        inner = dense.act(gates) * values
    else:
        inner = inner.relu_() if isinstance(dense.act, torch.nn.ReLU) else dense.act(inner)
    return states + layer.dropout(project(dense.dropout(inner), dense.wo))


def _expanding(dense: Any) -> LinearGroup:
    return (dense.wi_0, dense.wi_1) if hasattr(dense, "wi_1") else (dense.wi,)
