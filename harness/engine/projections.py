"""Linear layers that share an input, run as one product, on weights that are cast only once.

A module lists its layers in `linear_groups`, and runs each group through `project`. The layers
keep their own parameters, so checkpoints do not depend on how they are grouped.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from harness.engine.devices import working_dtype

LinearGroup = tuple[nn.Linear, ...]


class Joined(NamedTuple):
    weight: Tensor
    bias: Tensor | None = None


def project(states: Tensor, *layers: nn.Linear) -> Tensor:
    """The layers' outputs, side by side."""
    return linear(states, *joined(*layers))


def joined(*layers: nn.Linear) -> Joined:
    # A compiled step fuses its own casts.
    if not torch.compiler.is_compiling():
        for cache in _caches:
            if layers in cache.groups:
                return cache.weights(working_dtype(layers[0].weight))[layers]
    return Joined(*(each[0] if len(each) == 1 else torch.cat(each) for each in _stacks(layers)))


def _stacks(layers: LinearGroup) -> list[list[Tensor]]:
    weights: list[Tensor] = [each.weight for each in layers]
    return [weights] if layers[0].bias is None else [weights, [each.bias for each in layers]]


class WeightCache:
    """Autocast takes one kernel for each weight, and another for its gradient. This takes two."""

    def __init__(self, network: nn.Module) -> None:
        found = (getattr(module, "linear_groups", ()) for module in network.modules())
        self.groups = {group: _stacks(group) for group in chain(*found)}
        self._by_dtype: dict[torch.dtype, dict[LinearGroup, Joined]] = {}
        self._with_gradient = False

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """While the weights stay as they are: one forward and backward pass, or all inference."""
        self._with_gradient = torch.is_grad_enabled()
        _caches.append(self)
        try:
            yield
        finally:
            _caches.remove(self)
            self._by_dtype = {}

    def weights(self, dtype: torch.dtype) -> dict[LinearGroup, Joined]:
        if dtype not in self._by_dtype:
            ready = {
                group: Joined(group[0].weight, group[0].bias)
                for group in self.groups
                if len(group) == 1 and group[0].weight.dtype == dtype
            }
            rest = {group: own for group, own in self.groups.items() if group not in ready}
            stacks = list(chain(*rest.values()))
            with torch.set_grad_enabled(self._with_gradient):
                wholes = iter(_JoinAndCast.apply(dtype, stacks, *chain(*stacks)))  # type: ignore[no-untyped-call]
            ready |= {group: Joined(*islice(wholes, len(own))) for group, own in rest.items()}
            self._by_dtype[dtype] = ready
        return self._by_dtype[dtype]


# Not a context variable: a GPU's backward pass, which may run layers again, has its own thread.
_caches: list[WeightCache] = []


class _JoinAndCast(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, dtype: torch.dtype, stacks: Sequence[Sequence[Tensor]], *parameters: Tensor
    ) -> tuple[Tensor, ...]:
        context.rows = [[each.shape[0] for each in stack] for stack in stacks]
        context.dtype = parameters[0].dtype
        wholes = [
            stack[0].new_empty((sum(rows), *stack[0].shape[1:]), dtype=dtype)
            for stack, rows in zip(stacks, context.rows, strict=True)
        ]
        torch._foreach_copy_(_parts(wholes, context.rows), parameters)
        return tuple(wholes)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        wholes = [each.new_empty(each.shape, dtype=context.dtype) for each in gradients]
        torch._foreach_copy_(wholes, [each.contiguous() for each in gradients])
        return None, None, *_parts(wholes, context.rows)


def _parts(wholes: Sequence[Tensor], rows: Sequence[list[int]]) -> list[Tensor]:
    pairs = zip(wholes, rows, strict=True)
    return [*chain(*(whole.split(own) if own[1:] else [whole] for whole, own in pairs))]
