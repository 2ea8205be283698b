"""Tasks in worker processes here: a few on each GPU or, on a CPU, a few that divide the cores."""

import os
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor, cpu_count

from harness.errors import InputError
from harness.progress import say
from harness.runs.metric_plan import SystemRun
from harness.runs.parallel.tasks import Task, TaskBoard, WorkerRequest

_CORES_A_WORKER = 4
# A from-scratch model leaves a large card idle while Python launches its kernels, so several
# share one. This is an estimate of ample room for one at paper size.
_CARD_BYTES_A_WORKER = 16 << 30
_MOST_WORKERS_A_CARD = 4


@dataclass(frozen=True)
class Place:
    """Room for one worker. Unless `apart`, a model that may need its whole GPU waits for that."""

    threads: int
    gpu: str | None = None
    apart: bool = True

    @property
    def environment(self) -> dict[str, str]:
        threads = {"OMP_NUM_THREADS": str(self.threads)}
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


class Workers:
    """They take the board's tasks in order, while the command reports on what has finished."""

    def __init__(self, board: TaskBoard, room: list[Place]) -> None:
        self._board, self._room = board, room
        self._running: dict[Future[None], tuple[Task, list[Place], Any]] = {}
        board.logs.mkdir(exist_ok=True)

    def wait_for(self, system_run: SystemRun) -> None:
        self._start_ready_tasks()
        while any(system_run in task.system_runs for task in self._board.open):
            for ended in wait(self._running, return_when=FIRST_COMPLETED).done:
                task, _, pool = self._running.pop(ended)
                pool.shutdown()
                self._board.settle(task, self._log(task))
            self._start_ready_tasks()

    def close(self) -> None:
        # Ctrl-C has reached the workers too, and they are saving their checkpoints.
        for *_, pool in self._running.values():
            pool.shutdown()

    def _start_ready_tasks(self) -> None:
        board, busy = self._board, [task for task, *_ in self._running.values()]
        for task in board.open:
            if board.is_ready(task) and task not in busy and (taken := self._room_for(task)):
                # A new process for each, so that nothing of one model stays on the GPU.
                pool = ProcessPoolExecutor(1, timeout=5, env=taken[0].environment)
                future = pool.submit(_work, board.order(task), self._log(task))
                self._running[future] = task, taken, pool
                say(f"{task.title}: started; its log is {self._log(task)}")

    def _room_for(self, task: Task) -> list[Place]:
        free = list(self._room)
        for _, taken, _ in self._running.values():
            for place in taken:
                free.remove(place)
        # On the GPU with the fewest workers.
        for place in sorted(free, key=lambda each: self._room.count(each) - free.count(each)):
            if place.apart or task.is_small:
                return [place]
            if free.count(place) == self._room.count(place):
                return [place] * free.count(place)
        return []

    def _log(self, task: Task) -> Path:
        return self._board.logs / f"{task.key}.log"


def _work(order: WorkerRequest, log: Path) -> None:
    with log.open("a", 1, "utf-8") as file, redirect_stderr(file), redirect_stdout(file):
        order()
