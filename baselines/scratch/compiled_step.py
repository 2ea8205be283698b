"""A training step compiled for a few fixed token budgets, each a CUDA graph on a GPU."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from baselines.scratch.channels import Budgets, ChannelBatch
from baselines.scratch.settings import TransformerSettings
from harness.engine.attention import flash_applies
from harness.engine.packing import Budget, Integers

# In standard deviations above a batch's mean number of tokens. The sources are most of the work,
# so a batch takes the smallest that holds them. Its other parts always get the largest.
_MARGINS = (0, 0.7, 1.5, 3.5)
_ROW_STEP = 64


class CompiledStep:
    """`lengths` is [examples, channels + 1]: each one's channels, and then its target."""

    def __init__(
        self,
        loss: Callable[[ChannelBatch], Tensor],
        lengths: Integers,
        settings: TransformerSettings,
        device: torch.device,
    ) -> None:
        self.batch_size = min(settings.batch_size, len(lengths))
        *channels, targets = (self._budget(each, _MARGINS[-1]) for each in lengths.T)
        sources = sorted({self._budget(lengths[:, :-1].sum(1), margin) for margin in _MARGINS})
        self.budgets = [Budgets(each, targets, channels) for each in sources]
        # Any other attention reads the lengths on the host, which a graph cannot.
        dtype, head_width = getattr(torch, settings.precision), settings.width // settings.heads
        mode = "reduce-overhead" if flash_applies(device, dtype, head_width) else None
        self._loss = torch.compile(loss, fullgraph=True, dynamic=False, mode=mode)

    def budgets_for(self, lengths: Integers) -> Budgets | None:
        """None for the rare batch that fits none, such as an epoch's last."""
        *channels, targets = lengths.sum(0)
        for each in self.budgets if len(lengths) == self.batch_size else ():
            needs = zip(
                (sum(channels), targets, *channels), (*each[:2], *each.channels), strict=True
            )
            if all(tokens <= budget.rows for tokens, budget in needs):
                return each
        return None

    def __call__(self, batch: ChannelBatch) -> Mapping[str, Tensor]:
        assert batch.targets
        layout, targets = batch.layout, batch.targets.inputs.packing
        # What comes from the host's lengths is made here, since the graph can take only tensors.
        packings = layout.by_channel, layout.by_example, targets, *(p for _, p in layout.channels)
        _make(packings, "offsets", "longest")
        _make((layout.by_channel, targets), "positions")
        # One compilation then serves all the budgets.
        for each in (batch.sources.tokens, batch.sources.speakers, layout.by_channel.positions):
            torch._dynamo.maybe_mark_dynamic(each, 0)
        torch.compiler.cudagraph_mark_step_begin()
        return {"nll": self._loss(batch)}

    def _budget(self, lengths: Integers, margin: float) -> Budget:
        size = self.batch_size
        tokens = size * lengths.mean() + margin * np.sqrt(size) * lengths.std()
        return Budget(_ROW_STEP * int(np.ceil(tokens / _ROW_STEP)), int(lengths.max()))


def _make(owners: Sequence[Any], *cached_properties: str) -> None:
    for owner in owners:
        for name in cached_properties:
            getattr(owner, name)
