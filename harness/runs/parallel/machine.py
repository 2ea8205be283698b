"""Tasks in worker processes here: one a GPU or, on a CPU, a few that divide the cores."""

import os
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor, cpu_count

from harness.errors import InputError
from harness.progress import say
from harness.runs.parallel.tasks import Board, Order, Task

_CORES_A_WORKER = 4


def run_here(board: Board, workers: int) -> None:
    free = _places(board.options.device, workers)
    running: dict[Future[None], tuple[Task, dict[str, str], Any]] = {}
    board.logs.mkdir(exist_ok=True)
    try:
        while board.open:
            busy = [task for task, *_ in running.values()]
            ready = [task for task in board.open if board.is_ready(task) and task not in busy]
            for task in ready[: len(free)]:
                # A new process for each, so that nothing of one model stays on the GPU.
                place, log = free.pop(0), _log(board, task)
                pool = ProcessPoolExecutor(1, timeout=5, env=place)
                running[pool.submit(_work, board.order(task), log)] = task, place, pool
                say(f"{task.title}: started; its log is {log}")
            for ended in wait(running, return_when=FIRST_COMPLETED).done:
                task, place, pool = running.pop(ended)
                pool.shutdown()
                free.append(place)
                board.settle(task, _log(board, task))
    finally:
        # Ctrl-C has reached the workers too, and they are saving their checkpoints.
        for *_, pool in running.values():
            pool.shutdown()


def _places(device: str, workers: int) -> list[dict[str, str]]:
    """Each worker's environment. More workers than GPUs share them in turn."""
    gpus = _gpus() if device == "cuda" else []
    workers = workers or len(gpus) or max(cpu_count() // _CORES_A_WORKER, min(cpu_count(), 2))
    if workers > cpu_count():
        raise InputError(f"workers is {workers}, and this machine has {cpu_count()} cores")
    threads = {"OMP_NUM_THREADS": str(cpu_count() // workers)}
    own = [{"CUDA_VISIBLE_DEVICES": each} for each in gpus] or [{}]
    return [threads | own[number % len(own)] for number in range(workers)]


def _gpus() -> list[str]:
    import torch

    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else list(map(str, range(count)))


def _log(board: Board, task: Task) -> Path:
    return board.logs / f"{task.key}.log"


def _work(order: Order, log: Path) -> None:
    with log.open("a", 1, "utf-8") as file, redirect_stderr(file), redirect_stdout(file):
        order()
