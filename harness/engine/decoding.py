"""Greedy and beam decoding, for any network that can advance by one token."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from harness.engine.cpu_kernels import places_of_largest
from harness.engine.transfers import to_device, to_host
from harness.engine.vocabulary import END, PAD, START, UNKNOWN
from harness.errors import HarnessError

# Dropping finished examples copies every cache, so it waits until this share has finished.
_SHRINK_AT = 0.25
# To see which have finished, the host has to wait until a GPU has caught up with it.
_TOKENS_BETWEEN_LOOKS = {"cpu": 1, "cuda": 5}


class DecoderState(Protocol):
    """A network's caches. Row `example * beams + beam` is one hypothesis."""

    def step(self, tokens: Tensor) -> Tensor:
        """Take each row's newest token [rows], and give the next one's logits [rows, words]."""

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        """Keep these rows, in this order. `examples` are those that stay, or None for all."""


class SpecialTokens(NamedTuple):
    """A vocabulary's special tokens. The `banned` ones are never emitted, nor is padding.

    Every response opens with `first`, if that is set.
    """

    start: int = START
    end: int = END
    pad: int = PAD
    banned: tuple[int, ...] = (UNKNOWN, START)
    first: int | None = None


_WORD_MARKS = SpecialTokens()


@dataclass(frozen=True)
class Hypothesis:
    tokens: list[int]
    hit_limit: bool

    @property
    def flags(self) -> tuple[str, ...]:
        return ("hit-limit",) if self.hit_limit else ()


def decode(
    state: DecoderState,
    examples: int,
    device: torch.device,
    *,
    beams: int,
    limit: int,
    length_penalty: float = 1.0,
    end_penalty: float = 0.0,
    no_repeat_ngram: int | None = None,
    special: SpecialTokens = _WORD_MARKS,
) -> list[Hypothesis]:
    """The best response of 1 to `limit` tokens for each example. One beam is greedy decoding.

    A finished hypothesis keeps its place in the beam for as long as its score earns it. At the
    end they are ranked by log-probability / length ** length_penalty. `end_penalty` is taken off
    the end token's logit, and no run of `no_repeat_ngram` tokens comes twice in a response.
    """
    results: dict[int, Hypothesis] = {}
    active = torch.arange(examples)
    banned = to_device(np.array([special.pad, *special.banned]), device)
    tokens = torch.full((examples, beams, 1), special.start, device=device)
    ended = torch.zeros((examples, beams), dtype=torch.bool, device=device)
    scores = torch.full((examples, beams), -torch.inf, device=device)
    scores[:, 0] = 0
    for length in range(1, limit + 1):
        logits = state.step(tokens[:, :, -1].flatten()).float().unflatten(0, ended.shape)
        if end_penalty:
            logits[..., special.end] -= end_penalty
        # One beam is never ranked against another, so it needs no normalising.
        gains = _allowed(logits.log_softmax(-1) if beams > 1 else logits, length, special, banned)
        if no_repeat_ngram and length > no_repeat_ngram:
            gains.scatter_(-1, _repeating(tokens, no_repeat_ngram, special.pad), -torch.inf)
        if beams == 1:
            scores, chosen = _extend_greedily(gains, scores, ended, special.pad)
        else:
            scores, parents, chosen = _extend_beams(gains, scores, ended, special.pad)
            tokens = tokens.take_along_dim(parents[..., None], 1)
            rows = parents + beams * torch.arange(len(active), device=device)[:, None]
            state.select(rows.flatten(), None)
        tokens = torch.cat([tokens, chosen[..., None]], 2)
        ended = (chosen == special.end) | (chosen == special.pad) | scores.isneginf()
        if length % _TOKENS_BETWEEN_LOOKS[device.type] and length < limit:
            continue
        seen_ended, seen_tokens, seen_scores = to_host(ended, tokens, scores)
        done = seen_ended.all(1) | (length == limit)
        if done.float().mean() < _SHRINK_AT:
            continue
        best = _best(seen_tokens[done, :, 1:], seen_scores[done], length_penalty, special)
        results.update(zip(active[done].tolist(), best, strict=True))
        if done.all():
            break
        active, staying = active[~done], to_device(np.flatnonzero(~done.numpy()), device)
        state.select(
            (staying[:, None] * beams + torch.arange(beams, device=device)).flatten(), staying
        )
        tokens, ended, scores = (each[staying] for each in (tokens, ended, scores))
    return [results[example] for example in range(examples)]


def _repeating(tokens: Tensor, size: int, pad: int) -> Tensor:
    """The words that would complete an n-gram which a row of `tokens` has, and else `pad`."""
    ngrams = tokens.unfold(-1, size, 1)
    ending = tokens[..., None, tokens.shape[-1] - size + 1 :]
    return ngrams[..., -1].where((ngrams[..., :-1] == ending).all(-1), pad)


def _allowed(gains: Tensor, length: int, special: SpecialTokens, banned: Tensor) -> Tensor:
    """In place: -inf for each word that cannot be a response's token number `length`."""
    if special.first is not None and length == 1:
        gains.fill_(-torch.inf)[..., special.first] = 0
        return gains
    if length == (1 if special.first is None else 2):
        gains[..., special.end] = -torch.inf
    return gains.index_fill_(-1, banned, -torch.inf)


def _extend_greedily(
    gains: Tensor, scores: Tensor, ended: Tensor, pad: int
) -> tuple[Tensor, Tensor]:
    """The new scores and tokens, each [examples, 1]. Ended responses add padding."""
    chosen = places_of_largest(gains)
    gain = gains.gather(-1, chosen)[..., 0].masked_fill_(ended, 0)
    return scores + gain, chosen[..., 0].masked_fill_(ended, pad)


def _extend_beams(
    gains: Tensor, scores: Tensor, ended: Tensor, pad: int
) -> tuple[Tensor, Tensor, Tensor]:
    """The new scores, parent beams and tokens, each [examples, beams]. Ended beams add padding."""
    beams = scores.shape[1]
    gains, candidates = gains.topk(min(beams, gains.shape[-1]))
    gains = gains.masked_fill(ended[..., None], -torch.inf)
    gains[..., 0].masked_fill_(ended, 0)
    candidates = candidates.masked_fill(ended[..., None], pad)
    scores, picks = (scores[..., None] + gains).flatten(1).topk(beams)
    return scores, picks // gains.shape[-1], candidates.flatten(1).gather(1, picks)


def _best(
    tokens: Tensor, scores: Tensor, length_penalty: float, special: SpecialTokens
) -> list[Hypothesis]:
    """`tokens` is [examples, beams, steps]."""
    if scores.isnan().any():
        raise HarnessError("the model's output is not a number; try --set precision=float32")
    ranks = scores / (tokens != special.pad).sum(-1).clamp(min=1) ** length_penalty
    winners = tokens.take_along_dim(ranks.argmax(1)[:, None, None], 1)[:, 0].tolist()
    ends = [row.index(special.end) if special.end in row else None for row in winners]
    return [Hypothesis(row[:end], end is None) for row, end in zip(winners, ends, strict=True)]
