"""Transformer layers over packed tokens. States are [tokens, width] throughout."""

from functools import lru_cache

import torch
from torch import Tensor, nn

from baselines.scratch.settings import TransformerSettings
from harness.engine.attention import attend
from harness.engine.batches import Sequences
from harness.engine.cpu_kernels import attend_with_few_queries
from harness.engine.packing import Packed, Packing
from harness.engine.vocabulary import NO_SPEAKER, Vocabulary


class Embedding(nn.Module):
    """Token, speaker and position (section 3.2 of the triple-channel paper)."""

    def __init__(
        self, settings: TransformerSettings, vocabulary: Vocabulary, speakers: bool = False
    ):
        super().__init__()
        self.width = settings.width
        self.tokens = nn.Embedding(len(vocabulary), self.width)
        rows = len(vocabulary.speakers) + 1
        self.speakers = nn.Embedding(rows, self.width, NO_SPEAKER) if speakers else None
        self.dropout = nn.Dropout(settings.dropout)
        with torch.no_grad():
            self.tokens.weight.mul_(0.5 * self.width**-0.5)
            if self.speakers:
                self.speakers.weight.mul_(0.1 * self.width**-0.5)

    def forward(self, sequences: Sequences) -> Packed:
        packing = sequences.packing
        positions = self._sinusoids(packing.longest).index_select(0, packing.positions)
        return Packed(self.combine(sequences.tokens, sequences.speakers, positions), packing)

    def step(self, tokens: Tensor, speakers: Tensor, position: int) -> Tensor:
        return self.combine(tokens, speakers, self._sinusoids(position)[position])

    def combine(self, tokens: Tensor, speakers: Tensor, positions: Tensor) -> Tensor:
        states = self.tokens(tokens)
        if self.speakers is not None:
            states = states + self.speakers(speakers)
        return self.dropout(torch.add(positions, states, alpha=self.width**0.5))

    def _sinusoids(self, last: int) -> Tensor:
        return sinusoids(1 << last.bit_length(), self.width, self.tokens.weight.device)


@lru_cache(maxsize=32)
def sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    """[length, width], equation 3."""
    rates = 10000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(length)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(device, torch.float32)


class Residual(nn.Module):
    """The connection around a sub-layer, with a layer norm before it or after the sum."""

    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.pre_norm = settings.pre_norm
        self.dropout = nn.Dropout(settings.dropout)
        self.norm = nn.LayerNorm(settings.width)

    def enter(self, states: Tensor) -> Tensor:
        return self.norm(states) if self.pre_norm else states

    def forward(self, states: Tensor, update: Tensor) -> Tensor:
        states = states + self.dropout(update)
        return states if self.pre_norm else self.norm(states)


class FeedForward(nn.Module):
    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.expand = nn.Linear(settings.width, settings.inner_width)
        self.contract = nn.Linear(settings.inner_width, settings.width)
        self.residual = Residual(settings)

    def forward(self, states: Tensor) -> Tensor:
        inner = self.expand(self.residual.enter(states)).relu_()
        return self.residual(states, self.contract(inner))


class Attention(nn.Module):
    """Multi-head attention with its residual connection."""

    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.heads = settings.heads
        self.query, self.key, self.value, self.output = (
            nn.Linear(settings.width, settings.width) for _ in range(4)
        )
        self.residual = Residual(settings)

    def forward(
        self, states: Tensor, packing: Packing, memory: Packed | None = None, causal: bool = False
    ) -> Tensor:
        """Attend to `memory` or, without one, to the states themselves."""
        entered = self.residual.enter(states)
        source = memory or Packed(entered, packing)
        queries, (keys, values) = (
            self._heads(self.query(entered)),
            self.keys_and_values(source.values),
        )
        return self._finish(states, attend(queries, keys, values, packing, source.packing, causal))

    def keys_and_values(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Each is [tokens, heads, head width]."""
        return self._heads(self.key(states)), self._heads(self.value(states))

    def cached(self, states: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        """One decoding step. `keys` and `values` are [groups, heads, length, head width].

        The rows of `states` divide evenly among the groups, so beams can share one memory.
        """
        queries = self._heads(self.query(self.residual.enter(states))).unflatten(0, (len(keys), -1))
        mixed = attend_with_few_queries(queries.transpose(1, 2), keys, values, mask)
        return self._finish(states, mixed.transpose(1, 2))

    def _heads(self, projected: Tensor) -> Tensor:
        return projected.view(len(projected), self.heads, -1)

    def _finish(self, states: Tensor, mixed: Tensor) -> Tensor:
        return self.residual(states, self.output(mixed.reshape(states.shape)))
