"""A causal model's keys and values, computed once for each beginning that sequences share."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from torch import Tensor

from harness.engine.packing import Integers
from harness.engine.prefix_tree import NO_SLOTS, PrefixTree, shared_length
from harness.engine.transfers import to_device
from harness.engine.tree_attention import KEYS_STEP, Block, KeyValues, Pass

LOGITS_AT_ONCE = 1 << 27

# A CPU works best within its cache. On a GPU, this bounds the memory of the masks.
_TOKENS_A_PASS = {"cpu": 1024, "cuda": 8192}
# In decoding, what it costs to read a key, and to call attention once more, in units of one query
# meeting one key. A GPU's call costs as much as a great deal of arithmetic.
_KEY_COST, _CALL_COST = 4, {"cpu": 2_000, "cuda": 500_000}


class PrefixCache:
    """It always holds the last sequence that it read, whose beginning the next may share."""

    def __init__(self, model: Any) -> None:
        self._model, self._device = model, model.device
        self._memory = KeyValues()
        self._last: list[int] = []
        self._last_path = NO_SLOTS

    def read(
        self, sequences: Sequence[list[int]], starts: Sequence[int]
    ) -> tuple[list[Integers], Iterator[Tensor]]:
        """The sequences' paths, and logits for the `wanted_slots`, a few rows at a time.

        The work is done as the logits are taken, and all of them must be.
        """
        known = self._last_path[: self._reusable(sequences, starts)]
        tree = PrefixTree(sequences, known, self._memory.size)
        self._memory.rearrange(np.arange(self._memory.size), len(tree.ids), self._device)
        self._last, self._last_path = sequences[-1], tree.paths[-1]
        return tree.paths, self._logits(tree, wanted_slots(tree.paths, starts) - tree.first_slot)

    def _reusable(self, sequences: Sequence[list[int]], starts: Sequence[int]) -> int:
        """Logits are not kept, so a token whose logits are wanted is computed again."""
        reusable = shared = shared_length(self._last, sequences[0])
        for sequence, start in zip(sequences, starts, strict=True):
            shared = shared_length(self._last[:shared], sequence)
            if shared > start:
                reusable = min(reusable, start)
        return reusable

    def _logits(self, tree: PrefixTree, wanted: Integers) -> Iterator[Tensor]:
        start, most = 0, LOGITS_AT_ONCE // self._model.config.vocab_size
        while start < len(tree.ids):
            stop = min(start + _TOKENS_A_PASS[self._device.type], len(tree.ids))
            if len(wanted) > most:
                stop = min(stop, int(wanted[most]))
            own, wanted = wanted[wanted < stop], wanted[wanted >= stop]
            tokens = Pass.of(tree, start, stop, self._memory, self._device)
            yield tokens.logits(self._model, to_device(own - start, self._device))
            start = stop

    def trim(self) -> None:
        """Drop all but the last sequence."""
        self._keep([])

    def _keep(self, parts: list[Integers]) -> None:
        slots = np.concatenate([*parts, self._last_path])
        self._memory.rearrange(slots, 0, self._device)
        self._last_path = np.arange(len(slots) - len(self._last_path), len(slots))

    def make_room(self, paths: Sequence[Integers], steps: int) -> "Steps":
        """Keep just these sequences, with slots for so many more tokens of each.

        The keys of sequences that share much are laid side by side, and a step reads them once.
        """
        parts, blocks, longer, start = [], [], [], 0
        for group, old in self._groups(paths):
            room = np.arange(len(group) * steps).reshape(-1, steps) + len(old)
            own = [np.append(np.searchsorted(old, path), room[n]) for n, path in enumerate(group)]
            size = len(old) + room.size
            width = size + -size % KEYS_STEP
            block = Block.of(own, [1] * len(own), np.arange(size), self._device)
            blocks.append(block._replace(keys=slice(start, start + width)))
            parts.append(np.pad(old, (0, width - len(old)), "edge"))
            longer += [start + each for each in own]
            start += width
        self._keep(parts)
        return Steps(self._model, longer, steps, blocks, self._memory)

    def _groups(self, paths: Sequence[Integers]) -> list[tuple[list[Integers], Integers]]:
        """Runs of paths, each with its distinct slots."""

        def cost(rows: int, keys: Integers) -> int:
            return len(keys) * (_KEY_COST + rows) + _CALL_COST[self._device.type]

        groups = [([paths[0]], np.sort(paths[0]))]
        for path in paths[1:]:
            group, slots = groups[-1]
            both = np.union1d(slots, path)
            if cost(len(group) + 1, both) < cost(len(group), slots) + cost(1, path):
                groups[-1] = [*group, path], both
            else:
                groups.append(([path], np.sort(path)))
        return groups


class Steps:
    """Adds a token to each sequence at every call, with no wait for the device."""

    def __init__(
        self, model: Any, paths: list[Integers], steps: int, blocks: list[Block], memory: KeyValues
    ) -> None:
        self._model, self._paths, self._left = model, paths, steps
        self._slots = to_device(np.stack([each[-steps:] for each in paths], 1), model.device)
        self._ends = to_device(np.array([len(each) for each in paths]), model.device)
        self._blocks, self._memory = blocks, memory

    @property
    def paths(self) -> list[Integers]:
        return [each[: len(each) - self._left] for each in self._paths]

    def take(self, ids: Tensor) -> Tensor:
        """From each sequence's newest token [rows], the next one's logits [rows, vocabulary]."""
        positions, slots = self._ends - self._left, self._slots[-self._left]
        self._left -= 1
        return Pass(ids, positions, slots, self._blocks, self._memory).logits(self._model)


def wanted_slots(paths: Sequence[Integers], starts: Sequence[int]) -> Integers:
    """The distinct slots of each sequence's tokens from its start on, in rising order."""
    return np.unique(np.concatenate([path[n:] for path, n in zip(paths, starts, strict=True)]))
