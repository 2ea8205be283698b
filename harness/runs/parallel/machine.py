"""This machine's room for workers: a few on each GPU or, on a CPU, a few that divide the cores."""

import os
from dataclasses import dataclass
from pathlib import Path

from loky import cpu_count
from psutil import virtual_memory

from harness.errors import InputError

_CORES_A_WORKER = 4
# A from-scratch model leaves a large card idle while Python launches its kernels, so several
# share one. This is an estimate of ample room for one at paper size.
_CARD_BYTES_A_WORKER = 16 << 30
_MOST_WORKERS_A_CARD = 4
# Ample room for a from-scratch model. Those of larger presets make good use of many threads.
_CPU_BYTES_A_WORKER = {"quick": 3 << 30, "small": 8 << 30}
_CONTROL_GROUPS, _OWN_GROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@dataclass(frozen=True)
class Place:
    """Room for one worker. Unless `apart`, a model that may need its whole GPU waits for that."""

    threads: int
    gpu: str | None = None
    apart: bool = True

    @property
    def environment(self) -> dict[str, str]:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(self.threads))
        return threads if self.gpu is None else threads | {"CUDA_VISIBLE_DEVICES": self.gpu}


def places(device: str, workers: int = 0, most_gpus: int | None = None) -> list[Place]:
    """A number of `workers` is the user's, and they share the GPUs in turn."""
    cores, cards = cpu_count(), list(_cards(device).items())[:most_gpus]
    if workers > cores:
        raise InputError(f"workers is {workers}, and this machine has {cores} cores")
    if workers or not cards:
        workers = workers or max(cores // _CORES_A_WORKER, min(cores, 2))
        gpus: list[str | None] = [gpu for gpu, _ in cards] or [None]
        return [Place(cores // workers, gpus[number % len(gpus)]) for number in range(workers)]
    most = min(_MOST_WORKERS_A_CARD, cores // (2 * len(cards)))
    counts = {gpu: max(min(memory // _CARD_BYTES_A_WORKER, most), 1) for gpu, memory in cards}
    threads = max(cores // sum(counts.values()), 1)
    # Each card's first place comes before any card's second.
    turns = range(max(counts.values()))
    return [Place(threads, gpu, False) for turn in turns for gpu in counts if turn < counts[gpu]]


def cpu_places(trainings: int, preset: str) -> list[Place]:
    """For from-scratch models. They share the threads that this process would have used."""
    if preset not in _CPU_BYTES_A_WORKER:
        return []
    import torch

    cores = min(cpu_count(), torch.get_num_threads())
    workers = min(cores, trainings, _memory_bytes() // _CPU_BYTES_A_WORKER[preset])
    return [Place(cores // workers) for _ in range(workers)]


def _memory_bytes() -> int:
    """A container or a cluster's job may be allowed far less than the machine has."""
    files = []
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"  # versions 1 and 2
        own = Path(group.lstrip("/"))
        files += [_CONTROL_GROUPS / controller / each / name for each in (own, *own.parents)]
    limits = [each.read_text().strip() for each in files if os.access(each, os.R_OK)]
    return min([virtual_memory().total, *map(int, filter(str.isdigit, limits))])


def _cards(device: str) -> dict[str, int]:
    """Each one's memory, by its name in CUDA_VISIBLE_DEVICES."""
    if not device.startswith("cuda"):
        return {}
    import torch

    from harness.engine.memory import card_bytes

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(count)))
    numbers = range(count) if device == "cuda" else [int(device.partition(":")[2])]
    return {names[number]: card_bytes(torch.device("cuda", number)) for number in numbers}
