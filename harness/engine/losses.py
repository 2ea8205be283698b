"""The output layer and its cross-entropy in one step."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, pad

# All of a batch's logits at once would be the largest tensor of a step. A CPU works best on
# blocks that stay in its cache; a GPU, on few large ones.
_ROWS_AT_ONCE = {"cpu": 128, "cuda": 8192}


def token_nll(states: Tensor, weight: Tensor, gold: Tensor) -> Tensor:
    """[tokens]: the NLL of `gold` under softmax(states @ weight.T). For use without gradients."""
    losses = [
        cross_entropy((block @ weight.T).to(weight.dtype), wanted, reduction="none")
        for block, wanted in _blocks(states, gold)
    ]
    return torch.cat(losses)[: len(gold)]


def summed_nll(states: Tensor, weight: Tensor, gold: Tensor) -> Tensor:
    """The sum of `token_nll`, with gradients. States are [tokens, width], weight [words, width]."""
    if not torch.is_grad_enabled():
        return token_nll(states, weight, gold).sum()
    return _SummedNll.apply(states, weight, gold)  # type: ignore[no-untyped-call]


def _blocks(states: Tensor, gold: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
    # Rows of zeros keep the shapes few (see `Packing.rows`), and add nothing to a gradient.
    filler, rows = -len(gold) % 32, _ROWS_AT_ONCE[states.device.type]
    states, gold = pad(states, (0, 0, 0, filler)), pad(gold, (0, filler))
    return zip(states.split(rows), gold.split(rows), strict=True)


class _SummedNll(torch.autograd.Function):
    """Takes the gradients block by block in the forward pass, so that no logits are kept."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor, gold: Tensor) -> Tensor:
        device = states.device.type
        autocast = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if autocast else weight.dtype
        matrix, weight_gradient = weight.to(dtype), torch.zeros_like(weight)
        gold_terms, state_gradients = [], []
        for block, wanted in _blocks(states.to(dtype), gold):
            places = wanted[:, None]
            probabilities = (block @ matrix.T).softmax(-1, dtype=weight.dtype)
            gold_terms.append(probabilities.gather(1, places))
            errors = probabilities.scatter_(1, places, gold_terms[-1] - 1).to(dtype)
            state_gradients.append(errors @ matrix)
            weight_gradient += errors.T @ block
        state_gradient = torch.cat(state_gradients)[: len(gold)].to(states.dtype)
        context.save_for_backward(state_gradient, weight_gradient)
        smallest = torch.finfo(weight.dtype).tiny
        return -torch.cat(gold_terms)[: len(gold)].clamp(min=smallest).log().sum()

    @staticmethod
    def backward(context: Any, scale: Tensor) -> tuple[Tensor, Tensor, None]:
        states, weight = context.saved_tensors
        return states * scale, weight * scale, None
