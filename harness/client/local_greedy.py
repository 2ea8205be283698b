"""Greedy decoding of many prompts, in which a finished response makes way for the next prompt."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from harness.client.local_runner import Stopping
from harness.engine.cpu_kernels import places_of_largest
from harness.engine.packing import Integers
from harness.engine.prefix_cache import PrefixCache
from harness.engine.prefix_tree import fitting, sorted_places
from harness.engine.transfers import to_device, to_host
from harness.errors import HarnessError

# The most distinct tokens whose keys and values are held, unless one prompt has more.
_TOKENS_HELD = {"cpu": 16384, "cuda": 65536}
# Dropping finished rows copies the cache, so it waits for this share of them, or so many steps.
_DROP_AT, _MOST_STEPS = 0.2, 32
# To see which have finished, the host has to wait until a GPU has caught up with it.
_STEPS_BETWEEN_LOOKS = {"cpu": 1, "cuda": 8}
_NOT_A_NUMBER = -1


@dataclass
class _Row:
    place: int
    path: Integers
    stopping: Stopping
    written: list[int] = field(default_factory=list)
    finished: bool = False

    def add(self, token: int) -> None:
        if self.finished:
            return
        if token == _NOT_A_NUMBER:
            raise HarnessError("the model's output is not a number; try --set precision=float32")
        self.written.append(token)
        self.finished = token in self.stopping.tokens or len(self.written) == self.stopping.limit


def write_greedily(
    model: Any, prompts: Sequence[list[int]], stopping: Stopping, most_rows: int
) -> Iterator[tuple[int, list[int]]]:
    """Each prompt's place and response, as it finishes."""
    cache, waiting, device = PrefixCache(model), sorted_places(prompts), model.device
    rows: list[_Row] = []
    while waiting or rows:
        held = len(np.unique(np.concatenate([each.path for each in rows]))) if rows else 0
        room, free = _TOKENS_HELD[device.type] - held, most_rows - len(rows)
        # Several prompts at a time, since a pass over few tokens is slow.
        if waiting and (not rows or (free >= most_rows / 4 and room >= len(prompts[waiting[0]]))):
            if not rows:
                cache.trim()
            count = fitting([prompts[place] for place in waiting[:free]], room)
            rows += _started(cache, prompts, waiting[:count], stopping, device)
            waiting = waiting[count:]
        else:
            _advance(cache, rows, stopping, device)
        yield from ((each.place, each.written) for each in rows if each.finished)
        rows = [each for each in rows if not each.finished]


def _started(
    cache: PrefixCache,
    prompts: Sequence[list[int]],
    places: list[int],
    stopping: Stopping,
    device: torch.device,
) -> list[_Row]:
    """New rows, each with its first token."""
    own, stops = [prompts[place] for place in places], to_device(np.array(stopping.tokens), device)
    paths, logits = cache.read(own, [len(each) - 1 for each in own])
    chosen = torch.cat([_likeliest(each.index_fill_(1, stops, -torch.inf)) for each in logits])
    # Equal prompts end in one slot, and so share a row of logits.
    picks = np.unique([path[-1] for path in paths], return_inverse=True)[1]
    rows = [_Row(place, path, stopping) for place, path in zip(places, paths, strict=True)]
    for row, token in zip(rows, to_host(chosen)[0].numpy()[picks].tolist(), strict=True):
        row.add(token)
    return rows


def _advance(
    cache: PrefixCache, rows: list[_Row], stopping: Stopping, device: torch.device
) -> None:
    """Until enough rows have finished. None passes the limit, which may be the window's end."""
    count = min(_MOST_STEPS, stopping.limit - max(len(each.written) for each in rows))
    steps = cache.make_room([each.path for each in rows], count)
    tokens, unread = to_device(np.array([each.written[-1] for each in rows]), device), []
    for step in range(1, count + 1):
        unread.append(_likeliest(steps.take(tokens)))
        tokens = unread[-1].clamp(min=0)
        if step % _STEPS_BETWEEN_LOOKS[device.type] and step < count:
            continue
        for row, own in zip(rows, to_host(torch.stack(unread, 1))[0].tolist(), strict=True):
            for token in own:
                row.add(token)
        unread = []
        if sum(each.finished for each in rows) >= _DROP_AT * len(rows):
            break
    for row, path in zip(rows, steps.paths, strict=True):
        row.path = path


def _likeliest(logits: Tensor) -> Tensor:
    """[rows]. NaN counts as the largest value, so the chosen one shows whether a row has any."""
    chosen = places_of_largest(logits.float())
    return chosen.masked_fill(logits.gather(1, chosen).isnan(), _NOT_A_NUMBER)[:, 0]
