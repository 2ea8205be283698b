"""How a generator runs its backbone. A memory is what the decoder attends to, [tokens, hidden]."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from harness.engine.backbone import Backbone
from harness.engine.decoding import DecoderState
from harness.engine.packing import Packing
from harness.engine.projections import LinearGroup
from harness.engine.subwords import Input
from harness.engine.transfers import to_device

# oneDNN compiles a kernel for each shape, so lengths are rounded up.
_MEMORY_STEP, TARGET_STEP = 32, 8


@dataclass(frozen=True)
class SubwordTargets:
    """Teacher forcing. Whatever is [tokens, ...] has the targets end to end, without padding."""

    ids: Sequence[list[int]]
    start: int
    device: torch.device

    @cached_property
    def packing(self) -> Packing:
        return Packing(np.array([len(each) for each in self.ids]), self.device)

    @cached_property
    def gold(self) -> Tensor:
        return self.packing.tensor(np.fromiter(chain(*self.ids), np.int64))

    @property
    def inputs(self) -> list[list[int]]:
        return [[self.start, *each[:-1]] for each in self.ids]

    def repeated(self, times: int) -> "SubwordTargets":
        return replace(self, ids=[*self.ids] * times)

    def pick(self, log_probs: Tensor) -> Tensor:
        """From [tokens, words], the gold tokens' values."""
        return log_probs.gather(1, self.gold[:, None])[:, 0]

    def summed_nll(self, log_probs: Tensor, smoothing: float) -> Tensor:
        loss = -self.pick(log_probs).sum()
        return (1 - smoothing) * loss - smoothing * log_probs.mean(1).sum() if smoothing else loss


class Runner(ABC):
    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone

    def linear_groups(self) -> list[LinearGroup]:
        """Those that it runs through `project`."""
        return []

    @abstractmethod
    def encode(self, inputs: Sequence[Input]) -> list[Tensor]:
        """Each input's states, [its tokens, hidden]."""

    @abstractmethod
    def logits(self, memories: Sequence[Tensor], targets: SubwordTargets) -> Tensor:
        """[tokens, words]."""

    @abstractmethod
    def start_decoding(self, memories: Sequence[Tensor], beams: int) -> DecoderState: ...

    def log_probs(self, memories: Sequence[Tensor], targets: SubwordTargets) -> Tensor:
        return self.logits(memories, targets).log_softmax(1, dtype=self.backbone.model.dtype)

    def gold_log_probs(self, memories: Sequence[Tensor], targets: SubwordTargets) -> Tensor:
        """[tokens]."""
        return targets.pick(self.log_probs(memories, targets))

    def summed_nll(
        self, memories: Sequence[Tensor], targets: SubwordTargets, smoothing: float
    ) -> Tensor:
        return targets.summed_nll(self.log_probs(memories, targets), smoothing)


def padded_memory(memories: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """[memories, width, hidden], and the mask of real tokens [memories, width]."""
    padded = pad_sequence(list(memories), batch_first=True)
    padded = pad(padded, (0, 0, 0, -padded.shape[1] % _MEMORY_STEP))
    real = np.arange(padded.shape[1]) < np.array([[len(each)] for each in memories])
    return padded, to_device(real, padded.device)
