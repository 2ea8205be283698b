"""LSTMs over packed sequences, and Luong's attention."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from baselines.scratch.settings import RecurrentSettings
from harness.engine.packing import Packed

State = tuple[Tensor, Tensor]  # hidden and cell, each [layers, sequences, width]


class Lstm(nn.Module):
    """A bidirectional one gives half of its width to each direction."""

    def __init__(self, settings: RecurrentSettings, inputs: int, bidirectional: bool = False):
        super().__init__()
        self.lstm = nn.LSTM(
            inputs,
            settings.width // 2 if bidirectional else settings.width,
            settings.layers,
            dropout=settings.dropout if settings.layers > 1 else 0,
            bidirectional=bidirectional,
        )

    def forward(self, inputs: Packed, start: State | None = None) -> tuple[Packed, State]:
        """The top layer's states, and each sequence's last state. No padding is computed."""
        packing = inputs.packing
        longest_first = np.argsort(-packing.lengths, kind="stable")
        rows, real = packing.grid(longest_first)
        by_time = rows.T[real.T]
        sequence = PackedSequence(
            inputs.values.index_select(0, packing.tensor(by_time)),
            torch.from_numpy(real.sum(0)),
            packing.tensor(longest_first),
            packing.tensor(np.argsort(longest_first)),
        )
        outputs, last = self.lstm(sequence, start)
        if self.lstm.bidirectional:
            last = tuple(torch.cat([each[0::2], each[1::2]], -1) for each in last)
        return Packed(
            outputs.data.index_select(0, packing.per_token(np.argsort(by_time))), packing
        ), last

    def step(self, inputs: Tensor, state: State) -> tuple[Tensor, State]:
        """`inputs` is [rows, inputs]."""
        outputs, state = self.lstm(inputs[None], state)
        return outputs[0], state


@dataclass(frozen=True)
class LstmMemory:
    """`values` is [examples, length, width], and `real` [examples, length] marks its tokens."""

    values: Tensor
    real: Tensor

    @classmethod
    def of(cls, states: Packed) -> "LstmMemory":
        return cls(*states.packing.pad(states.values))

    def select(self, examples: Tensor) -> "LstmMemory":
        return LstmMemory(self.values[examples], self.real[examples])


class LuongAttention(nn.Module):
    """The "general" score: a bilinear form of a query and a memory's state."""

    def __init__(self, width: int):
        super().__init__()
        self.query = nn.Linear(width, width, bias=False)

    def forward(self, queries: Tensor, memory: LstmMemory) -> tuple[Tensor, Tensor]:
        """For [examples, queries, width]: the mixed states, and the weights over the memory."""
        scores = self.query(queries) @ memory.values.mT
        weights = scores.masked_fill(~memory.real[:, None], -torch.inf).softmax(-1)
        return weights @ memory.values, weights
