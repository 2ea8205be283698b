"""Running a causal model so that a beginning which prompts share is computed once."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.client.local_greedy import write_greedily
from harness.client.local_runner import Continuation, Stopping
from harness.engine.packing import Integers
from harness.engine.prefix_cache import PrefixCache, wanted_slots
from harness.engine.prefix_tree import PrefixTree, tree_batches
from harness.engine.transfers import to_device
from harness.engine.tree_attention import Pass, use_tree_attention


class TreeRunner:
    def __init__(self, model: Any) -> None:
        use_tree_attention(model)
        self._model = model
        self._cache: PrefixCache | None = None

    def write(
        self, prompts: Sequence[list[int]], stopping: Stopping, rows: int
    ) -> Iterator[tuple[int, list[int]]]:
        return write_greedily(self._model, prompts, stopping, rows)

    def batches(self, pairs: Sequence[Continuation], rows: int, tokens: int) -> Iterator[list[int]]:
        return tree_batches([each.inputs for each in pairs], rows, tokens)

    def token_nll(self, pairs: Sequence[Continuation]) -> Tensor:
        # A cache that an error left half written is not used again.
        cache, self._cache = self._cache or PrefixCache(self._model), None
        paths, logits = cache.read([each.inputs for each in pairs], _starts(pairs))
        found = _picked(pairs, paths, logits)
        cache.trim()
        self._cache = cache
        return found

    def training_nll(self, pairs: Sequence[Continuation]) -> Tensor:
        tree, device = PrefixTree([each.inputs for each in pairs]), self._model.device
        wanted = to_device(wanted_slots(tree.paths, _starts(pairs)), device)
        logits = Pass.of(tree, 0, len(tree.ids), None, device).logits(self._model, wanted)
        return _picked(pairs, tree.paths, [logits])

    def forget(self) -> None:
        self._cache = None


def _starts(pairs: Sequence[Continuation]) -> list[int]:
    """A prompt's last token predicts the target's first."""
    return [len(each.ids) - 1 for each in pairs]


def _picked(
    pairs: Sequence[Continuation], paths: list[Integers], logits: Iterable[Tensor]
) -> Tensor:
    """Each target token's negative log-likelihood, from the logits of the wanted slots."""
    slots = np.concatenate([path[n:] for path, n in zip(paths, _starts(pairs), strict=True)])
    rows, gold = np.unique(slots, return_inverse=True)[1], np.concatenate([e.target for e in pairs])
    first, places, parts = 0, [], []
    for block in logits:
        own = np.flatnonzero((first <= rows) & (rows < first + len(block)))
        cells = to_device((rows[own] - first) * block.shape[1] + gold[own], block.device)
        parts.append(block.float().log_softmax(-1).flatten().index_select(0, cells))
        places.append(own)
        first += len(block)
    order = to_device(np.concatenate(places).argsort(), parts[0].device)
    return -torch.cat(parts).index_select(0, order)
