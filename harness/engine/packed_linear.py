"""Linear layers that keep their weights in the order in which oneDNN's CPU kernels read them.

Otherwise every product reorders the weight first, which takes half the time of a decoding step.
"""

import torch
from torch import Tensor, nn

# oneDNN chooses the order for this many rows, and uses it for any number.
_USUAL_ROWS = 64


class PackedLinear(nn.Module):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), _USUAL_ROWS)
        self._bias = None if layer.bias is None else layer.bias.detach()

    def forward(self, states: Tensor) -> Tensor:
        return onednn_linear(states, self._weight, self._bias)


def onednn_linear(states: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """The operator that compiled graphs call. It passes no gradient."""
    return torch.ops.mkldnn._linear_pointwise(states, weight, bias, "none", [], "")


def has_fast_onednn(device: torch.device) -> bool:
    wide = torch.backends.cpu.get_cpu_capability() == "AVX512"
    return device.type == "cpu" and wide and torch.backends.mkldnn.is_available()


def suits_onednn(tensor: Tensor) -> bool:
    return tensor.dtype in (torch.float32, torch.bfloat16) and has_fast_onednn(tensor.device)


def pack_linear_layers(model: nn.Module) -> bool:
    """In place, where the processor gains by it. If so, the model can only predict from then on."""
    if not suits_onednn(next(model.parameters())):
        return False
    # By name, so that each layer's own weight is freed before the next is copied.
    for name in [name for name, each in model.named_modules() if type(each) is nn.Linear]:
        model.set_submodule(name, PackedLinear(model.get_submodule(name)))  # type: ignore[arg-type]
    return True
