"""The conditions under which every network predicts."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from harness.engine.cpu_kernels import fast_linear_layers
from harness.engine.devices import autocast, chosen_kernels, without_gradient
from harness.engine.projections import WeightCache


@contextmanager
def predicting(network: nn.Module, precision: str) -> Iterator[None]:
    """Not `inference_mode`, under which autocast casts each weight again at every use."""
    device = next(network.parameters()).device
    with (
        without_gradient(network),
        WeightCache(network).frozen(),
        chosen_kernels(),
        autocast(device, precision),
        fast_linear_layers(device),
    ):
        yield
