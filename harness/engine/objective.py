"""A batch's mean loss and its gradient, added up over micro-batches and over processes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from harness.engine.devices import autocast
from harness.engine.optimizer import Optimizer
from harness.engine.projections import WeightCache
from harness.engine.trainable import Part, Trainable
from harness.process_group import current_processes


class Objective:
    def __init__(self, network: Trainable[Any, Any], optimizer: Optimizer, precision: str) -> None:
        self._network, self._optimizer, self._processes = network, optimizer, current_processes()
        self._weights = WeightCache(network)
        self._part: nn.Module = _Part(network, precision)
        if self._processes.size > 1:
            # A backbone may hold weights that no loss reaches, such as its pooler.
            self._part = DistributedDataParallel(self._part, find_unused_parameters=True)

    def __call__(self, items: Sequence[Any], micro_batch: int) -> Tensor:
        """Where gradients are on, this leaves that of the loss in the network."""
        self._optimizer.clear()
        counts = Counter(self._network.loss_counts(items))
        parts, losses = self._network.loss_parts(items, micro_batch), []
        exchange_later = getattr(self._part, "no_sync", nullcontext)
        for part in parts:
            with self._weights.frozen(), nullcontext() if part is parts[-1] else exchange_later():
                loss = self._part(part, counts)
                if torch.is_grad_enabled():
                    # Distributed data parallel averages over processes, and we want the sum.
                    self._optimizer.accumulate(loss * self._processes.size)
            losses.append(loss.detach())
        return self._processes.add_up(torch.stack(losses).sum())


class _Part(nn.Module):
    def __init__(self, network: Trainable[Any, Any], precision: str) -> None:
        super().__init__()
        self.network, self._precision = network, precision

    def forward(self, part: Part, counts: Counter[str]) -> Tensor:
        with autocast(self.network.device, self._precision):
            sums = part()
        return torch.stack([sums[name] / max(counts[name], 1) for name in sums]).sum()
