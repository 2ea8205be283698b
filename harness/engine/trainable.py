"""What the loop asks of a network, and of work that goes on between its steps."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Generic, Protocol, TypeVar

import torch
from torch import Tensor, nn

from harness.process_group import current_processes

Item = TypeVar("Item")
Batch = TypeVar("Batch")
Part = Callable[[], Mapping[str, Tensor]]


class Trainable(nn.Module, ABC, Generic[Item, Batch]):
    """What the loop trains. The objective is the sum of each named loss over its count."""

    # Set by the training loop before each step.
    seed = 0
    step = 0

    @abstractmethod
    def collate(self, items: Sequence[Item]) -> Batch: ...

    @abstractmethod
    def loss_counts(self, items: Sequence[Item]) -> Mapping[str, int]:
        """What each loss is a mean over. Known up front, it makes micro-batches add up exactly."""

    @abstractmethod
    def losses(self, batch: Batch) -> Mapping[str, Tensor]:
        """Each loss, summed over the batch."""

    def loss_parts(self, items: Sequence[Item], size: int) -> list[Part]:
        """Micro-batches of `size` examples. Those of all the processes add up to the batch."""

        def losses(some: Sequence[Item]) -> Mapping[str, Tensor]:
            return self.losses(self.collate(some))

        if not (own := current_processes().share(items)):
            # A process with no example still has to take part in the exchange of gradients.
            return [lambda: {name: 0 * each for name, each in losses(items[:1]).items()}]
        return [partial(losses, own[start : start + size]) for start in range(0, len(own), size)]

    def example_bytes(self) -> int | None:
        """At most what one example's training pass holds on a GPU. It sizes the micro-batches."""
        return None

    def before_training(self, train: Sequence[Item]) -> None:
        """Called once, with all the examples."""

    def rate_factors(self) -> Mapping[nn.Module, float]:
        """The parts that learn at another multiple of the learning rate."""
        return {}

    def trained_state(self) -> Mapping[str, Tensor]:
        """What a checkpoint holds. A network with frozen weights may leave them out."""
        return self.state_dict()

    def load_trained_state(self, tensors: Mapping[str, Tensor]) -> None:
        self.load_state_dict(tensors)

    def rng(self, name: str) -> random.Random:
        """Draws for one item at this step, whatever batch it is in. Validation's never change."""
        return random.Random(f"{self.seed} {self.step} {name}" if self.training else name)

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device


class Hook(Protocol):
    """Work between steps, such as refreshing an index. Its state is checkpointed with the rest."""

    def before_step(self, step: int) -> None: ...

    def state_dict(self) -> dict[str, Tensor]: ...

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None: ...
