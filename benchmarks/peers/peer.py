"""A padded model with our model's weights, and the plain loop that trains it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from harness.engine.batch_order import batch_places
from harness.engine.devices import autocast
from harness.engine.optimizer import Optimizer
from harness.engine.trainable import Trainable
from harness.records import Context
from harness.settings import TrainingSettings
from harness.split import Split

IGNORED = -100


class Peer(nn.Module):
    """A subclass is built as `Subclass(our_model, attention)`, with "sdpa" or "eager"."""

    device: torch.device

    @abstractmethod
    def items(self, split: Split) -> Sequence[Any]: ...

    @abstractmethod
    def loss(self, items: Sequence[Any]) -> Tensor:
        """The mean over the targets' tokens."""

    def generate(self, contexts: Sequence[Context]) -> list[str] | None:
        return None

    def padded(self, rows: Sequence[Any], filler: int) -> Tensor:
        """To the longest row and then to a multiple of 8, which suits 16-bit kernels."""
        ids = nn.utils.rnn.pad_sequence(list(map(torch.as_tensor, rows)), True, filler)
        return nn.functional.pad(ids, (0, -ids.shape[1] % 8), value=filler).to(self.device)

    def steps(
        self, items: Sequence[Any], settings: TrainingSettings, seed: int
    ) -> Iterator[Tensor]:
        """Each step's loss, on the batches that our loop takes."""
        assert settings.steps
        optimizer = Optimizer(self.train(), settings, settings.steps, {})
        size = settings.micro_batch or settings.batch_size
        ours = [each for each in self.modules() if isinstance(each, Trainable)]
        for step in range(settings.steps):
            for each in ours:  # so that it draws the same noise for its inputs
                each.seed, each.step = seed, step
            batch = [items[n] for n in batch_places(seed, step, len(items), settings.batch_size)]
            optimizer.clear()
            parts, weights = [], []
            for start in range(0, len(batch), size):
                with autocast(self.device, settings.precision):
                    parts.append(self.loss(part := batch[start : start + size]))
                weights.append(self.tokens(part) / self.tokens(batch))
                optimizer.accumulate(parts[-1] * weights[-1])
            optimizer.update(step + 1)
            yield torch.stack([p.detach() * w for p, w in zip(parts, weights, strict=True)]).sum()

    @abstractmethod
    def tokens(self, items: Sequence[Any]) -> int:
        """How many the targets have."""
