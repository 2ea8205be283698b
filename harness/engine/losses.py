"""The output layer and its cross-entropy, a block of tokens at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, linear, pad

from harness.engine.devices import working_dtype

# All of a batch's logits at once would be the largest tensor of a step. A CPU works best on
# blocks that stay in its cache; a GPU, on few large ones.
_ROWS_AT_ONCE = {"cpu": 128, "cuda": 8192}


class Mixture(NamedTuple):
    """A gold token's probability is `share` of the layer's, plus `rest`. Each is [tokens]."""

    share: Tensor
    rest: Tensor


@dataclass(frozen=True)
class Output:
    """`weight` is [words, width] and `bias` [words].

    States are [rows, width] and gold ids [tokens]. Rows past the last token are filler.
    """

    weight: Tensor
    bias: Tensor | None = None

    def logits(self, states: Tensor) -> Tensor:
        return linear(states, self.weight, self.bias)

    def likeliest(self, states: Tensor) -> Tensor:
        blocks = states.detach().split(_ROWS_AT_ONCE[states.device.type])
        with torch.no_grad():
            return torch.cat([self.logits(block).max(-1).indices for block in blocks])

    def token_nll(self, states: Tensor, gold: Tensor, mixture: Mixture | None = None) -> Tensor:
        losses = [
            cross_entropy(self.logits(block).to(self.weight.dtype), wanted, reduction="none")
            for block, wanted in _blocks(states[: len(gold)], gold)
        ]
        nll = torch.cat(losses)[: len(gold)]
        if not mixture:
            return nll
        share, rest = (each.clamp(min=torch.finfo(each.dtype).tiny).log() for each in mixture)
        return -torch.logaddexp(share - nll, rest)

    def summed_nll(
        self, states: Tensor, gold: Tensor, smoothing: float = 0, mixture: Mixture | None = None
    ) -> Tensor:
        """The sum of `token_nll`, with label smoothing, and without keeping any logits."""
        states = states[: len(gold)]
        if torch.is_grad_enabled():
            inputs = states, self.weight, self.bias, *(mixture or (None, None)), gold
            total = _SummedNll.apply(*inputs)  # type: ignore[no-untyped-call]
        else:
            total = self.token_nll(states, gold, mixture).sum()
        if not smoothing:
            return total
        # Smoothing adds its share of the gold logit's lead over the mean logit.
        lead = (states * (self.weight.index_select(0, gold) - self.weight.mean(0))).sum()
        if self.bias is not None:
            lead = lead + (self.bias.index_select(0, gold) - self.bias.mean()).sum()
        return total + smoothing * lead


def _blocks(states: Tensor, gold: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    # Rows of zeros keep the shapes few; see `Packing.rows`.
    filler = -len(gold) % 32
    # Each block reads the whole weight, so blocks smaller than it would save no time.
    rows = max(_ROWS_AT_ONCE[states.device.type], states.shape[1])
    states, gold = pad(states, (0, 0, 0, filler)), pad(gold, (0, filler))
    return zip(states.split(rows), gold.split(rows), strict=True)


class _SummedNll(torch.autograd.Function):
    """Takes each block's gradients in the forward pass."""

    @staticmethod
    def forward(
        context: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor | None,
        share: Tensor | None,
        rest: Tensor | None,
        gold: Tensor,
    ) -> Tensor:
        dtype, smallest, start = working_dtype(weight), torch.finfo(weight.dtype).tiny, 0
        output = Output(weight.to(dtype), None if bias is None else bias.to(dtype))
        # The errors end up in bfloat16 anyway, and on a CPU two casts cost as much as the softmax.
        exact = dtype if dtype == torch.bfloat16 and not states.is_cuda else weight.dtype
        weight_gradient: Tensor | None = None
        bias_gradient, gold_terms, state_gradients = weight.new_zeros(len(weight)), [], []
        for block, wanted in _blocks(states.to(dtype), gold):
            real, start = slice(start, start + len(block)), start + len(block)
            probabilities = output.logits(block).softmax(-1, dtype=exact)
            gold_terms.append(probabilities.gather(1, wanted[:, None]).to(weight.dtype))
            errors = probabilities.scatter_(1, wanted[:, None], (gold_terms[-1] - 1).to(exact))
            tokens = len(gold[real])
            if share is not None and rest is not None:
                # The layer answers only for its part of the gold token's probability.
                own = share[real] * gold_terms[-1][:tokens, 0]
                errors[:tokens] *= (own / (own + rest[real]).clamp(min=smallest))[:, None].to(exact)
            if bias is not None:
                bias_gradient += errors[:tokens].sum(0)
            errors = errors.to(dtype)
            state_gradients.append(errors @ output.weight)
            part = errors.T @ block
            weight_gradient = (
                part.to(weight) if weight_gradient is None else weight_gradient.add_(part)
            )
        state_gradient = torch.cat(state_gradients)[: len(gold)].to(states.dtype)
        gradients = [state_gradient, weight_gradient, bias_gradient, None, None]
        found = torch.cat(gold_terms)[: len(gold), 0]
        if share is not None and rest is not None:
            found, unmixed = (share * found + rest).clamp(min=smallest), found
            gradients[3:] = -unmixed / found, -1 / found
        context.save_for_backward(*gradients)
        return -found.clamp(min=smallest).log().sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients = zip(context.saved_tensors, context.needs_input_grad, strict=False)
        return *(each.mul_(scale) if needed else None for each, needed in gradients), None
