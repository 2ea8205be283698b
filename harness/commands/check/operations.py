"""Watching what the host asks of a device: which kernels, how many, and how often it waits."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

WAIT_WARNING = "called a synchronizing CUDA operation"

# A word in an operation's name, and the kernel that it stands for. The first match counts.
_KERNELS = {
    "cudnn_attention": "cuDNN attention",
    "flash_attention_for_cpu": "fused attention",
    "flash_attention": "flash attention",
    "efficient_attention": "efficient attention",
    "cudnn_rnn": "cuDNN LSTM",
    "mkldnn_rnn": "oneDNN LSTM",
    "lstm_cell": "fused LSTM cell",
}
_WITHOUT_A_KERNEL = ("empty", "new_empty", "_unsafe_view", "unsafe_split")


@dataclass
class Operations:
    """`names` counts those that launch work on the device, and so not views or allocations."""

    names: Counter[str] = field(default_factory=Counter)
    waits: int = 0

    @property
    def kernels(self) -> list[str]:
        """Those for attention and LSTMs, where PyTorch has a choice."""
        found = (next((k for w, k in _KERNELS.items() if w in name), "") for name in self.names)
        return sorted(set(found) - {""})


def tensors_among(values: Iterable[Any]) -> list[Tensor]:
    """An operation's arguments and results hold them alone or in flat lists."""
    flat = (one for each in values for one in (each if isinstance(each, list | tuple) else [each]))
    return [each for each in flat if isinstance(each, Tensor)]


class _Counting(TorchDispatchMode):
    def __init__(self, names: Counter[str], device_type: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._names, self._device_type = names, device_type

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        found, name = op(*args, **kwargs or {}), op.overloadpacket.__name__
        tensors = tensors_among((found, *args))
        launches = not (op.is_view or name.startswith(_WITHOUT_A_KERNEL))
        if launches and any(each.device.type == self._device_type for each in tensors):
            self._names[name] += 1
        return found


@contextmanager
def watching(device: torch.device) -> Iterator[Operations]:
    """Waits are those that CUDA's debug mode reports, and are known once the block ends."""
    seen = Operations()
    with warnings.catch_warnings(record=True) as caught, _Counting(seen.names, device.type):
        warnings.simplefilter("always")
        try:
            if device.type == "cuda":
                torch.cuda.set_sync_debug_mode("warn")
            yield seen
        finally:
            if device.type == "cuda":
                torch.cuda.set_sync_debug_mode("default")
    seen.waits = sum(WAIT_WARNING in str(each.message) for each in caught)
