"""Making this process believe that it has an H100. It cannot be undone, and it needs g++."""

import ctypes
import subprocess
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.optim import optimizer

from benchmarks.pretended_gpu.kernels import choose_attention
from benchmarks.pretended_gpu.tensors import DeviceTensor, PretendedGpu

NAME = "a pretended H100"
_kept_alive: list[object] = []


def pretend_gpu(gigabytes: float = 80, computes: bool = True) -> None:
    """Unless it `computes`, tensors have only shapes, so that a model of any size runs at once."""
    _register_accelerator()
    gpu = PretendedGpu("cpu" if computes else "meta")
    card = SimpleNamespace(name=NAME, total_memory=int(gigabytes * 1e9), major=9, minor=0)
    answers: dict[str, Any] = {
        **dict.fromkeys(("is_available", "is_bf16_supported"), True),
        **dict.fromkeys(("current_device", "max_memory_allocated"), 0),
        **dict.fromkeys(("_lazy_init", "empty_cache", "reset_peak_memory_stats"), None),
        "manual_seed_all": None,
        "is_current_stream_capturing": False,
        "device_count": 1,
        "device": nullcontext(),
        "get_device_properties": card,
        "get_device_name": NAME,
        "get_device_capability": (card.major, card.minor),
    }
    vars(torch.cuda).update({name: _answering(answer) for name, answer in answers.items()})
    actions: dict[str, Any] = {
        "synchronize": lambda *_: gpu.wait(),
        "current_stream": lambda *_: SimpleNamespace(synchronize=gpu.wait),
        "set_sync_debug_mode": lambda mode: setattr(gpu, "reports_waits", mode == "warn"),
        # The device draws from the CPU's generator.
        "get_rng_state": lambda *_: torch.get_rng_state(),
        "set_rng_state": lambda state, *_: torch.set_rng_state(state),
    }
    vars(torch.cuda).update(actions, _initialized=True)
    vars(torch.backends.cuda)["is_flash_attention_available"] = lambda: True
    vars(torch.nn.functional)["scaled_dot_product_attention"] = _attention
    # Triton needs a real card, so a compiled step runs uncompiled, on its padded batches.
    vars(torch)["compile"] = lambda function, **_: function
    Tensor.pin_memory = _pin  # type: ignore[method-assign,assignment]
    Tensor.is_pinned = lambda self, *_: hasattr(self, "pinned")  # type: ignore[method-assign]
    optimizer._foreach_supported_types.append(DeviceTensor)
    # So that `torch.tensor(..., device="cuda")` is seen to be the copy that it is.
    torch._C._set_only_lift_cpu_tensors(True)
    torch.nn.Module._apply = _swapping(torch.nn.Module._apply)  # type: ignore[method-assign]
    _kept_alive.append(torch.autograd.set_multithreading_enabled(False))
    gpu.__enter__()  # type: ignore[no-untyped-call]


def _answering(answer: object) -> Any:
    return lambda *_, **__: answer


def _swapping(convert: Any) -> Any:
    """Moving a module has to change its parameters' class, and still keep tied ones tied."""

    def converted(*given: Any, **named: Any) -> Any:
        before = torch.__future__.get_swap_module_params_on_conversion()
        torch.__future__.set_swap_module_params_on_conversion(True)
        try:
            return convert(*given, **named)
        finally:
            torch.__future__.set_swap_module_params_on_conversion(before)

    return converted


def _pin(tensor: Tensor) -> Tensor:
    copy = tensor.clone()
    vars(copy)["pinned"] = True
    return copy


def _attention(query: Tensor, *given: Any, **named: Any) -> Tensor:
    if not query.is_cuda:
        return torch._C._nn.scaled_dot_product_attention(query, *given, **named)
    dtype = torch.get_autocast_dtype("cuda") if torch.is_autocast_enabled("cuda") else None

    def cast(value: Any) -> Any:
        return value.to(dtype) if isinstance(value, Tensor) and value.is_floating_point() else value

    return choose_attention(*map(cast, (query, *given)), **{k: cast(v) for k, v in named.items()})


def _register_accelerator() -> None:
    if torch.backends.cuda.is_built():
        torch._C._ensureCUDADeviceGuardSet()
        return
    home, source = Path(torch.__file__).parent, Path(__file__).with_name("accelerator.cpp")
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/accelerator.so"
        flags = "-std=c++20", "-shared", "-fPIC", f"-I{home}/include", f"-L{home}/lib"
        subprocess.run(["g++", *flags, source, "-lc10", "-ltorch_cpu", "-o", library], check=True)
        ctypes.CDLL(library)
