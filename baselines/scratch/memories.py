"""What a stack's cross-attentions read, when all its tokens go through at once."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn

from baselines.scratch.layers import CrossAttention
from harness.engine.attention import attend
from harness.engine.packing import Budget, Packed, Packing
from harness.engine.projections import project


class Memory(Protocol):
    def attend(self, attention: CrossAttention, states: Tensor) -> Tensor:
        """From [rows, width], what the attention finds: [rows, heads, head width]."""


def memory_for(inputs: Packing, memory: Packed, layers: Sequence[nn.Linear], heads: int) -> Memory:
    """`layers` are the key and value layers of every block."""
    queries = memory.queries(inputs)
    if _few_queries(queries, memory, heads):
        return _Unprojected(queries, memory, heads)
    return _Projected(queries, memory.packing, keys_and_values(memory, layers, heads))


def keys_and_values(
    memory: Packed, layers: Sequence[nn.Linear], heads: int
) -> dict[nn.Linear, Tensor]:
    """Each layer's output, [tokens, heads, head width], from one product."""
    projected = project(memory.values, *layers).unflatten(1, (len(layers), heads, -1))
    return dict(zip(layers, projected.unbind(1), strict=True))


def _few_queries(queries: Packing, memory: Packed, heads: int) -> bool:
    """Whether wider scores, padded to about twice their size, cost a CPU less than projecting."""
    if not memory.values.is_cpu or torch.compiler.is_compiling():
        return False
    scores = heads * int(queries.lengths @ memory.packing.lengths)
    return 2 * scores < (memory.packing.total - queries.total) * memory.values.shape[1]


class _Projected:
    def __init__(self, queries: Packing, keys: Packing, projected: dict[nn.Linear, Tensor]):
        self.packings, self.projected = (queries, keys), projected

    def attend(self, attention: CrossAttention, states: Tensor) -> Tensor:
        keys, values = self.projected[attention.key], self.projected[attention.value]
        return attend(attention.queries(states), keys, values, *self.packings)


class _Unprojected:
    """Every head reads the states themselves, so each head of a token is one more query."""

    def __init__(self, queries: Packing, memory: Packed, heads: int):
        budget = Budget(heads * queries.rows, heads * queries.longest)
        self.packings = Packing(heads * queries.lengths, queries.device, budget), memory.packing
        self.states = memory.values[:, None]

    def attend(self, attention: CrossAttention, states: Tensor) -> Tensor:
        return attention.without_projecting(attention.queries(states), self._mix)

    def _mix(self, queries: Tensor) -> Tensor:
        self.states = self.states.to(queries.dtype)
        one_head = queries.flatten(0, 1)[:, None]
        return attend(one_head, self.states, self.states, *self.packings).view(queries.shape)
