"""Transformer layers over packed tokens. States are [tokens, width] throughout."""

from functools import lru_cache

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from baselines.scratch.settings import TransformerSettings
from harness.engine.attention import attend
from harness.engine.packing import Packed, Packing
from harness.engine.vocabulary import NO_SPEAKER, Vocabulary


class Embedding(nn.Module):
    """Token, speaker and position (section 3.2 of the triple-channel paper)."""

    def __init__(self, settings: TransformerSettings, vocabulary: Vocabulary, speakers: bool):
        super().__init__()
        self.width = settings.width
        self.tokens = nn.Embedding(len(vocabulary), self.width)
        rows = len(vocabulary.speakers) + 1
        self.speakers = nn.Embedding(rows, self.width, NO_SPEAKER) if speakers else None
        self.dropout = nn.Dropout(settings.dropout)
        with torch.no_grad():
            for table in self.parameters():
                table.mul_(self.width**-0.5)

    def forward(self, tokens: Tensor, speakers: Tensor, positions: Tensor, longest: int) -> Tensor:
        """Each tensor is [tokens]; every position is below `longest`."""
        states = self.tokens(tokens)
        if self.speakers is not None:
            states = states + self.speakers(speakers)
        table = _sinusoids(1 << longest.bit_length(), self.width, states.device)
        states = torch.add(table.index_select(0, positions), states, alpha=self.width**0.5)
        return self.dropout(states)


@lru_cache(maxsize=16)
def _sinusoids(length: int, width: int, device: torch.device) -> Tensor:
    """[length, width], equation 3."""
    rates = 10000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(length)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(device, torch.float32)


class AddNorm(nn.Module):
    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.dropout = nn.Dropout(settings.dropout)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, states: Tensor, update: Tensor) -> Tensor:
        return self.norm(states + self.dropout(update))


class FeedForward(nn.Module):
    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.expand = nn.Linear(settings.width, settings.inner_width)
        self.contract = nn.Linear(settings.inner_width, settings.width)
        self.add_norm = AddNorm(settings)

    def forward(self, states: Tensor) -> Tensor:
        return self.add_norm(states, self.contract(self.expand(states).relu_()))


class Attention(nn.Module):
    """Multi-head attention with its residual connection and layer norm."""

    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.heads = settings.heads
        self.query, self.key, self.value, self.output = (
            nn.Linear(settings.width, settings.width) for _ in range(4)
        )
        self.add_norm = AddNorm(settings)

    def forward(
        self, states: Tensor, packing: Packing, memory: Packed | None = None, causal: bool = False
    ) -> Tensor:
        """Attend to `memory` or, without one, to the states themselves."""
        source = memory or Packed(states, packing)
        keys, values = self.keys_and_values(source.values)
        mixed = attend(
            self._heads(self.query(states)), keys, values, packing, source.packing, causal
        )
        return self._finish(states, mixed)

    def keys_and_values(self, states: Tensor) -> tuple[Tensor, Tensor]:
        """Each is [tokens, heads, head width]."""
        return self._heads(self.key(states)), self._heads(self.value(states))

    def cached(self, states: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        """One decoding step. `keys` and `values` are [groups, heads, length, head width].

        The rows of `states` divide evenly among the groups, so beams can share one memory.
        """
        queries = self._heads(self.query(states)).unflatten(0, (len(keys), -1)).transpose(1, 2)
        mixed = scaled_dot_product_attention(queries, keys, values, mask)
        return self._finish(states, mixed.transpose(1, 2))

    def _heads(self, projected: Tensor) -> Tensor:
        return projected.view(len(projected), self.heads, -1)

    def _finish(self, states: Tensor, mixed: Tensor) -> Tensor:
        return self.add_norm(states, self.output(mixed.reshape(states.shape)))
