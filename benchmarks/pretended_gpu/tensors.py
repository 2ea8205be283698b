"""Tensors that say they are on a GPU, and the rules by which a GPU refuses or waits."""

import warnings
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.pretended_gpu.kernels import STAND_INS
from harness.commands.check.operations import WAIT_WARNING, tensors_among

aten = torch.ops.aten

_GPU = torch.device("cuda", 0)
_COPIES = (aten._to_copy, aten.copy_)
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)
# The host needs their result, or its size.
_READ_BACK = (aten._local_scalar_dense, aten.equal, aten.nonzero, aten.masked_select, aten._unique2)


class DeviceTensor(Tensor):
    """`held` has its values on the CPU or, where only operations are counted, just its shape."""

    held: Tensor
    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    def __new__(cls, held: Tensor) -> "DeviceTensor":
        made = Tensor._make_wrapper_subclass(
            cls, held.shape, held.stride(), held.storage_offset(), dtype=held.dtype, device=_GPU
        )
        made.held = held
        return made

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        raise RuntimeError("a pretended GPU works only in the thread that started it")

    def __repr__(self) -> str:  # type: ignore[override]
        return f"DeviceTensor({self.held})"

    def tolist(self) -> Any:
        return self.cpu().tolist()

    def data_ptr(self) -> int:
        return self.held.data_ptr()

    def untyped_storage(self) -> Any:
        return self.held.untyped_storage()


def _held(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_held, value))
    return value.held if isinstance(value, DeviceTensor) else value


def _on_device(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return type(value)(map(_on_device, value))
    return DeviceTensor(value) if isinstance(value, Tensor) else value


class PretendedGpu(TorchDispatchMode):
    def __init__(self, holder: str) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.holder, self.reports_waits = torch.device(holder), False

    def wait(self) -> None:
        if self.reports_waits:
            warnings.warn(WAIT_WARNING, stacklevel=2)

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        tensors = tensors_among((*args, *kwargs.values()))
        from_device = any(isinstance(each, DeviceTensor) for each in tensors)
        to_device = kwargs["device"].type == "cuda" if kwargs.get("device") else from_device
        if not (from_device or to_device):
            return op(*args, **kwargs)
        # In inference mode, an operation arrives before it is split into kernels.
        if torch.is_inference_mode_enabled() and op not in STAND_INS:
            with self:
                if (parts := op.decompose(*args, **kwargs)) is not NotImplemented:
                    return parts
        # A GPU takes a single number from the host as an argument of its kernel.
        on_host = [each for each in tensors if not isinstance(each, DeviceTensor) and each.ndim]
        if self._waits(op, args, kwargs, on_host, to_device):
            self.wait()
        if to_device and kwargs.get("device"):
            kwargs["device"] = self.holder
        kwargs.pop("pin_memory", None)
        found = STAND_INS.get(op, op)(*_held(args), **{k: _held(v) for k, v in kwargs.items()})
        if found is not None and op._schema.is_mutable:
            return kwargs.get("out", args[0])
        return _on_device(found) if to_device else found

    @staticmethod
    def _waits(op: Any, args: Any, kwargs: Any, on_host: list[Tensor], to_device: bool) -> bool:
        """Whether the host would wait for the device. Raises where CUDA would refuse."""
        kind = op.overloadpacket
        if kind in _COPIES and (on_host or not to_device):
            source = args[kind is aten.copy_]
            if not (kwargs.get("non_blocking") or args[2:] == (True,)):
                return True
            # A copy from ordinary memory blocks, whatever was asked for.
            return not (isinstance(source, DeviceTensor) or source.is_pinned())
        if kind is aten._to_copy:
            return not (isinstance(args[0], DeviceTensor) or kwargs.get("non_blocking"))
        if kind in _INDEXING and isinstance(args[0], DeviceTensor):
            indices = [each for each in args[1] if each is not None]
            if all(any(each is index for index in indices) for each in on_host):
                return bool(on_host) or any(each.dtype == torch.bool for each in indices)
        if on_host:
            raise RuntimeError(f"{op}: expected all tensors to be on the same device")
        unsized = op is aten.repeat_interleave.Tensor and not kwargs.get("output_size")
        return kind in _READ_BACK or unsized
