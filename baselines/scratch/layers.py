"""Transformer layers over packed tokens. States are [tokens, width] throughout."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from baselines.scratch.settings import TransformerSettings
from harness.engine.attention import attend
from harness.engine.batches import Sequences
from harness.engine.packing import Integers, Packed, Packing
from harness.engine.projections import project
from harness.engine.vocabulary import NO_SPEAKER, Vocabulary

_USUAL_LENGTH = 1024


class Embedding(nn.Module):
    """Token, speaker and position (section 3.2 of the triple-channel paper)."""

    positions: Tensor

    def __init__(
        self, settings: TransformerSettings, vocabulary: Vocabulary, speakers: bool = False
    ):
        super().__init__()
        self.width = settings.width
        self.tokens = nn.Embedding(len(vocabulary), self.width)
        rows = len(vocabulary.speakers) + 1
        self.speakers = nn.Embedding(rows, self.width, NO_SPEAKER) if speakers else None
        self.dropout = nn.Dropout(settings.dropout)
        self.register_buffer("positions", sinusoids(_USUAL_LENGTH, self.width), persistent=False)
        with torch.no_grad():
            self.tokens.weight.mul_(0.5 * self.width**-0.5)
            if self.speakers:
                self.speakers.weight.mul_(0.1 * self.width**-0.5)

    def forward(self, sequences: Sequences) -> Packed:
        packing = sequences.packing
        positions = self.positions_up_to(packing.longest).index_select(0, packing.positions)
        return Packed(self.combine(sequences.tokens, sequences.speakers, positions), packing)

    def step(self, tokens: Tensor, speakers: Tensor, position: int) -> Tensor:
        return self.combine(tokens, speakers, self.positions_up_to(position)[position])

    def combine(self, tokens: Tensor, speakers: Tensor, positions: Tensor) -> Tensor:
        states = self.tokens(tokens)
        if self.speakers is not None:
            states = states + self.speakers(speakers)
        return self.dropout(torch.add(positions, states, alpha=self.width**0.5))

    @torch.no_grad()
    def start_from(self, log_prior: Tensor, last_norm: nn.LayerNorm) -> None:
        """Make the first predictions of a tied output layer follow the prior.

        A tied output has no bias, and left to learn how common words are, a post-norm decoder
        first drowns its input in a constant. A layer norm's output sums to its bias, so that and
        the embeddings' means can carry the prior instead.
        """
        table, gain = self.tokens.weight, 0.5
        last_norm.weight.fill_(gain)
        total = last_norm.bias.fill_(gain).sum()
        table += (log_prior - log_prior.mean())[:, None] / total - table.mean(1, True)

    def positions_up_to(self, last: int) -> Tensor:
        if last >= self.positions.shape[0]:
            self.positions = sinusoids(2 * last, self.width).to(self.positions)
        return self.positions


def sinusoids(length: int, width: int) -> Tensor:
    """[length, width], equation 3."""
    rates = 10000 ** (-torch.arange(0, width, 2, dtype=torch.float64) / width)
    angles = torch.arange(length)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1).float()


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
        self.linear_groups = [(self.expand,), (self.contract,)]

    def forward(self, states: Tensor) -> Tensor:
        inner = project(self.residual.enter(states), self.expand).relu_()
        return self.residual(states, project(inner, self.contract))


class Attention(nn.Module):
    """Multi-head attention with its residual connection."""

    def __init__(self, settings: TransformerSettings):
        super().__init__()
        self.heads = settings.heads
        self.query, self.key, self.value, self.output = (
            nn.Linear(settings.width, settings.width) for _ in range(4)
        )
        self.residual = Residual(settings)

    def finish(self, states: Tensor, mixed: Tensor) -> Tensor:
        return self.residual(states, project(mixed.reshape(states.shape), self.output))


class SelfAttention(Attention):
    def __init__(self, settings: TransformerSettings):
        super().__init__(settings)
        self.linear_groups = [(self.query, self.key, self.value), (self.output,)]

    def forward(
        self, states: Tensor, packing: Packing, causal: bool = False, copies: Integers | None = None
    ) -> Tensor:
        """Sequences with the same number in `copies` hold the same states, and are done once."""
        if copies is not None and len(set(copies)) < len(copies):
            _, firsts, originals = np.unique(copies, return_index=True, return_inverse=True)
            distinct = Packed(states, packing).select(firsts)
            rows, _ = distinct.packing.select(originals)
            return self.forward(distinct.values, distinct.packing, causal).index_select(0, rows)
        queries, keys, values = self.queries_keys_values(states).unbind(1)
        return self.finish(states, attend(queries, keys, values, packing, packing, causal))

    def queries_keys_values(self, states: Tensor) -> Tensor:
        """[tokens, 3, heads, head width]."""
        projected = project(self.residual.enter(states), self.query, self.key, self.value)
        return projected.unflatten(1, (3, self.heads, -1))


class CrossAttention(Attention):
    """Its memory applies `key` and `value`, together with those of the other blocks."""

    def __init__(self, settings: TransformerSettings):
        super().__init__(settings)
        self.linear_groups = [(self.query,), (self.output,)]

    def queries(self, states: Tensor) -> Tensor:
        return project(self.residual.enter(states), self.query).unflatten(1, (self.heads, -1))

    def without_projecting(self, queries: Tensor, mix: Callable[[Tensor], Tensor]) -> Tensor:
        """The same result, with the key weights applied to the queries and the value weights last.

        A response has far fewer tokens than its input, which is thus never projected. `mix` is
        scaled dot-product attention of queries [rows, heads, width] to the input's own states.
        """
        to_key, to_value = (
            each.weight.unflatten(0, (self.heads, -1)) for each in (self.key, self.value)
        )
        # `mix` divides by the root of the whole width, where a head's is wanted.
        mixed = mix(torch.einsum("rhd,hdw->rhw", queries * self.heads**0.5, to_key))
        # The key's bias adds the same to every score, so its gradient is zero, but not missing.
        bias = self.value.bias + 0 * self.key.bias
        return torch.einsum("rhw,hdw->rhd", mixed, to_value) + bias.view(self.heads, -1)
