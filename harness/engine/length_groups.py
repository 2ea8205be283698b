"""Padded batches of inputs of like length, for models that cannot take packed ones."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from harness.engine.subwords import Input
from harness.engine.transfers import to_device

# oneDNN compiles a kernel for each input width, so widths are rounded up.
WIDTH_STEP = 16
# A CPU works best within its cache. On a GPU, this bounds the memory of a group's attention.
TOKENS_A_GROUP = {"cpu": 3072, "cuda": 16384}
# What one more training pass costs, in tokens of padding.
_PASS_OVERHEAD = {"cpu": 256, "cuda": 4096}


class Group(NamedTuple):
    """`places` are the rows' positions among the inputs. The tensors are [rows, width]."""

    places: list[int]
    ids: Tensor
    mask: Tensor
    second: Tensor


def length_groups(
    inputs: Sequence[Input],
    pad: int,
    device: torch.device,
    *,
    widest: int,
    merge: bool,
    step: int = WIDTH_STEP,
    most_rows: int | None = None,
) -> Iterator[Group]:
    """With `merge`, widths join where that saves a training pass.

    Without it, an input's width depends on it alone, and so does its rounding.
    """
    widths = [min(len(each.ids) + -len(each.ids) % step, widest) for each in inputs]
    order = sorted(range(len(inputs)), key=lambda place: -widths[place])
    overhead, start = _PASS_OVERHEAD[device.type] if merge else 0, 0
    while start < len(order):
        width = widths[order[start]]
        rows = min(max(TOKENS_A_GROUP[device.type] // width, 1), most_rows or len(order))
        end, stop = start + 1, min(start + rows, len(order))
        while end < stop and (width - widths[order[end]]) * (stop - end) <= overhead:
            end += 1
        yield _padded(inputs, order[start:end], width, pad, device)
        start = end


def _padded(
    inputs: Sequence[Input], places: list[int], width: int, pad: int, device: torch.device
) -> Group:
    planes = np.zeros((3, len(places), width), np.int64)
    planes[0] = pad
    for row, (ids, second) in enumerate(inputs[place] for place in places):
        planes[0, row, : len(ids)] = ids
        planes[1, row, : len(ids)] = 1
        planes[2, row, second : len(ids)] = 1
    return Group(places, *to_device(planes, device))
