"""A per-token mixture of what the decoder predicts from each of an example's passages alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from baselines.generation.runner import Runner, SubwordTargets

PassageMemories = Sequence[Sequence[Tensor]]  # for each example, the memory of each of its passages


def alone(
    passages: PassageMemories, targets: SubwordTargets
) -> tuple[list[Tensor], SubwordTargets]:
    """Every example with its first passage, then every example with its second, and so on."""
    by_rank = list(zip(*passages, strict=True))
    return [each for rank in by_rank for each in rank], targets.repeated(len(by_rank))


def mixture(log_probs: Tensor, weights: Tensor, targets: SubwordTargets) -> Tensor:
    """log sum_k w_k p_k, from [k * tokens, ...] in `alone`'s order and log w [examples, k]."""
    packing = targets.packing
    examples = packing.tensor(np.repeat(np.arange(len(weights)), packing.lengths))
    spread = weights[examples].T.reshape(-1, *[1] * (log_probs.ndim - 1))
    return (log_probs + spread).unflatten(0, (weights.shape[1], -1)).logsumexp(0)


class MixtureDecoder:
    """The runner's decoder sees each passage as an example of its own, with the same beams."""

    def __init__(
        self, runner: Runner, passages: PassageMemories, weights: Tensor, beams: int
    ) -> None:
        self._inner = runner.start_decoding([each for own in passages for each in own], beams)
        self._weights, self._beams = weights, beams
        self._ranks = torch.arange(weights.shape[1], device=weights.device)

    def step(self, tokens: Tensor) -> Tensor:
        shape = (*self._weights.shape, self._beams)
        logits = self._inner.step(tokens.view(-1, 1, self._beams).expand(shape).flatten())
        log_probs = logits.log_softmax(-1, dtype=self._weights.dtype).unflatten(0, shape)
        return (log_probs + self._weights[..., None, None]).logsumexp(1).flatten(0, 1)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        rows, beams, ranks = rows.view(-1, 1, self._beams), self._beams, self._ranks
        inner_rows = (rows // beams * len(ranks) + ranks[:, None]) * beams + rows % beams
        if examples is not None:
            self._weights = self._weights[examples]
            examples = (examples[:, None] * len(ranks) + ranks).flatten()
        self._inner.select(inner_rows.flatten(), examples)
