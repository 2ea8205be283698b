"""Encoded examples as packed tensors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from harness.engine.inputs import Encoded, Segment
from harness.engine.packing import Budget, Packing
from harness.engine.vocabulary import START


@dataclass(frozen=True)
class Sequences:
    """`tokens` and `speakers` are [packing.rows]."""

    tokens: Tensor
    speakers: Tensor
    packing: Packing

    @classmethod
    def of(
        cls,
        sequences: Sequence[Sequence[Segment]],
        device: torch.device,
        budget: Budget | None = None,
    ) -> Self:
        """Each sequence is some segments, end to end."""
        segments = [segment for sequence in sequences for segment in sequence]
        lengths = [sum(len(segment.tokens) for segment in sequence) for sequence in sequences]
        packing = Packing(np.array(lengths), device, budget)
        tokens = np.concatenate([segment.tokens for segment in segments])
        speakers = np.repeat([s.speaker for s in segments], [len(s.tokens) for s in segments])
        return cls(packing.per_token(tokens), packing.per_token(speakers), packing)


@dataclass(frozen=True)
class Targets:
    """Teacher forcing: `inputs` is each target behind a start token, spoken by the responder."""

    inputs: Sequences
    gold: Tensor  # [packing.total], or with a budget [packing.rows], where the filler is PAD

    @classmethod
    def of(
        cls, items: Sequence[Encoded], device: torch.device, budget: Budget | None = None
    ) -> Self | None:
        """None for examples that are to be decoded."""
        if not (pairs := [(item.target.tokens, item.responder) for item in items if item.target]):
            return None
        shifted = [[Segment(np.append(START, tokens[:-1]), speaker)] for tokens, speaker in pairs]
        inputs = Sequences.of(shifted, device, budget)
        gold, packing = np.concatenate([tokens for tokens, _ in pairs]), inputs.packing
        return cls(inputs, packing.per_token(gold) if budget else packing.tensor(gold))
