"""Plain arithmetic in place of the kernels that only CUDA has, with their conditions of use."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten

_HALVES = (torch.float16, torch.bfloat16)


def choose_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`scaled_dot_product_attention` as on an H100, which takes cuDNN's kernel where it may."""
    if torch.backends.cuda.cudnn_sdp_enabled() and query.dtype in _HALVES:
        raise RuntimeError("cuDNN's attention would build a plan for each new shape")
    if enable_gqa:
        key, value = (e.repeat_interleave(query.shape[1] // e.shape[1], 1) for e in (key, value))
    if attn_mask is not None:
        if attn_mask.dtype == torch.bool:
            attn_mask = torch.where(attn_mask, 0, -torch.inf).to(query.dtype)
        attn_mask = attn_mask.expand(*query.shape[:3], key.shape[2])
    attention = aten._scaled_dot_product_efficient_attention
    return attention(query, key, value, attn_mask, True, dropout_p, is_causal, scale=scale)[0]


def _weights(query: Tensor, key: Tensor, bias: Any, causal: bool, scale: float) -> Tensor:
    scores = query.float() @ key.float().mT * scale + (0 if bias is None else bias)
    if causal:
        scores = scores + torch.full_like(scores, -torch.inf).triu(1)
    return scores.softmax(-1).nan_to_num()


def _gradients(
    output: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    weights: Tensor,
    kept: Any,
    scale: Any,
) -> list[Tensor]:
    """From that of the output, those of the query, key, value and bias."""
    of_weights = output.float() @ value.float().mT * kept
    of_scores = weights * (of_weights - (of_weights * weights).sum(-1, keepdim=True))
    of_query, of_key = of_scores @ key.float() * scale, of_scores.mT @ query.float() * scale
    of_value = (weights * kept).mT @ output.float()
    return [each.to(query.dtype) for each in (of_query, of_key, of_value, of_scores)]


def _kept(weights: Tensor, rate: float, seed: Tensor) -> Any:
    if not rate or weights.is_meta:
        return 1
    draws = torch.rand(weights.shape, generator=torch.Generator().manual_seed(int(seed)))
    return (draws >= rate) / (1 - rate)


def _efficient(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    bias: Tensor | None,
    _: bool,
    rate: float = 0.0,
    causal: bool = False,
    scale: float | None = None,
) -> tuple[Tensor, ...]:
    if len({each.dtype for each in (query, key, value, bias) if each is not None}) > 1:
        raise RuntimeError("efficient attention needs one dtype")
    weights = _weights(query, key, bias, causal, scale or query.shape[-1] ** -0.5)
    seed = torch.randint(2**62, ()) if rate else torch.tensor(0)
    mixed = (weights * _kept(weights, rate, seed) @ value.float()).to(query.dtype)
    return mixed.transpose(1, 2).contiguous().transpose(1, 2), weights.sum(-1), seed, seed.clone()


def _efficient_backward(*given: Any, scale: float | None = None) -> tuple[Tensor | None, ...]:
    output, query, key, value, bias, _, _, seed, _, rate, wanted, *causal = given
    scale = scale or query.shape[-1] ** -0.5
    weights = _weights(query, key, bias, any(causal), scale)
    found = _gradients(output, query, key, value, weights, _kept(weights, rate, seed), scale)
    return tuple(each if needed else None for each, needed in zip(found, wanted, strict=True))


def _sequences(query_offsets: Tensor, key_offsets: Tensor, *longest: int) -> list[list[slice]]:
    if query_offsets.dtype != torch.int32 or key_offsets.dtype != torch.int32:
        raise RuntimeError("flash attention needs offsets of int32")
    if query_offsets.is_meta:
        return []
    sides = query_offsets, key_offsets
    if any(each.diff().max() > most for each, most in zip(sides, longest, strict=True)):
        raise RuntimeError("flash attention would skip what is past the longest length given")
    spans = ([slice(*ends) for ends in pairwise(each.tolist())] for each in sides)
    return list(map(list, zip(*spans, strict=True)))


def _unwritten(like: Tensor) -> Tensor:
    """[heads, rows, head width]. The kernel leaves rows outside every sequence as it finds them."""
    return like.new_full(like.shape, torch.nan).transpose(0, 1)


def _flash(*given: Any, **_: Any) -> tuple[Tensor, ...]:
    query, key, value, *lengths, _rate, causal, _debug = given
    if {query.dtype, key.dtype, value.dtype} not in map(set, zip(_HALVES)):
        raise RuntimeError("flash attention needs one 16-bit dtype")
    output = _unwritten(query)
    query, key, value = (each.transpose(0, 1) for each in (query, key, value))
    for rows, keys in _sequences(*lengths):
        weights = _weights(query[:, rows], key[:, keys], None, causal, query.shape[-1] ** -0.5)
        output[:, rows] = weights @ value[:, keys].float()
    return output.transpose(0, 1), *(query.new_empty(0) for _ in range(4))


def _flash_backward(*given: Any, **_: Any) -> tuple[Tensor, ...]:
    found = list(map(_unwritten, given[1:4]))
    output, query, key, value = (each.transpose(0, 1) for each in given[:4])
    causal, scale = given[11], query.shape[-1] ** -0.5
    for rows, keys in _sequences(*given[6:10]):
        inputs = query[:, rows], key[:, keys], value[:, keys]
        weights = _weights(inputs[0], inputs[1], None, causal, scale)
        parts = _gradients(output[:, rows], *inputs, weights, 1, scale)
        found[0][:, rows], found[1][:, keys], found[2][:, keys] = parts[:3]
    return tuple(each.transpose(0, 1) for each in found)


def _lstm_cell(inputs: Tensor, hidden: Tensor, cell: Tensor, *biases: Tensor) -> tuple[Tensor, ...]:
    if torch.backends.cudnn.allow_tf32:
        raise RuntimeError("cuDNN would run this LSTM in TF32")
    enter, forget, new, leave = (inputs + hidden + sum(biases)).chunk(4, 1)
    gates = enter.sigmoid(), forget.sigmoid(), new.tanh(), leave.sigmoid()
    cell = gates[1] * cell + gates[0] * gates[2]
    return gates[3] * cell.tanh(), cell, torch.cat(gates, 1)


def _lstm_cell_backward(
    of_hidden: Any, of_cell: Any, before: Tensor, cell: Tensor, gates: Tensor, _: bool
) -> tuple[Tensor, ...]:
    enter, forget, new, leave = gates.chunk(4, 1)
    of_hidden, of_cell = (0 if each is None else each for each in (of_hidden, of_cell))
    of_cell = of_cell + of_hidden * leave * (1 - cell.tanh() ** 2)
    parts = (
        of_cell * new * enter * (1 - enter),
        of_cell * before * forget * (1 - forget),
        of_cell * enter * (1 - new**2),
        of_hidden * cell.tanh() * leave * (1 - leave),
    )
    of_gates = torch.cat(parts, 1)
    return of_gates, of_cell * forget, of_gates.sum(0)


def _rms_norm(states: Tensor, _: Any, weight: Tensor, epsilon: float) -> tuple[Tensor, Tensor]:
    scales = (states.square().mean(-1, keepdim=True) + epsilon).rsqrt()
    return states * scales * weight, scales


def _rms_norm_backward(
    output: Tensor, states: Tensor, _: Any, scales: Tensor, weight: Tensor, __: Any
) -> tuple[Tensor, Tensor]:
    units, of_units = states * scales, output * weight
    along = (of_units * units).mean(-1, keepdim=True)
    return (of_units - units * along) * scales, (output * units).flatten(0, -2).sum(0)


def _softmax_of(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """CUDA's take 16-bit inputs to float32 outputs in one kernel."""
    return lambda values, dim, widen: function(values.float() if widen else values, dim, False)


def _softmax_backward_of(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda output, found, dim, dtype: function(output, found, dim, found.dtype).to(dtype)


STAND_INS: dict[Any, Callable[..., Any]] = {
    aten._scaled_dot_product_efficient_attention.default: _efficient,
    aten._scaled_dot_product_efficient_attention_backward.default: _efficient_backward,
    aten._flash_attention_forward.default: _flash,
    aten._flash_attention_backward.default: _flash_backward,
    aten._thnn_fused_lstm_cell.default: _lstm_cell,
    aten._thnn_fused_lstm_cell_backward_impl.default: _lstm_cell_backward,
    aten._fused_rms_norm.default: _rms_norm,
    aten._fused_rms_norm_backward.default: _rms_norm_backward,
    **{op.default: _softmax_of(op) for op in (aten._softmax, aten._log_softmax)},
    **{
        op.default: _softmax_backward_of(op)
        for op in (aten._softmax_backward_data, aten._log_softmax_backward_data)
    },
}
