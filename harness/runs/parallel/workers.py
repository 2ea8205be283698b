"""Running a board's tasks in worker processes on this machine."""

import signal
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from loky import ProcessPoolExecutor

from harness.progress import FollowedLog, say
from harness.runs.metric_plan import SystemRun
from harness.runs.parallel.machine import Place
from harness.runs.parallel.tasks import Task, TaskBoard, WorkerRequest

_SECONDS_BETWEEN_LOOKS = 1


@dataclass(frozen=True)
class _Worker:
    task: Task
    places: list[Place]
    pool: Any
    log: FollowedLog

    def finish(self) -> None:
        self.pool.shutdown()
        self.log.close()


class Workers:
    """They take the board's tasks in order, while the command reports on what has finished."""

    def __init__(self, board: TaskBoard, room: list[Place]) -> None:
        self._board, self._room = board, room
        self._running: dict[Future[None], _Worker] = {}
        self._stop_heard, self._stop = Pipe(duplex=False)
        board.logs.mkdir(exist_ok=True)

    def wait_for(self, system_run: SystemRun) -> None:
        self._start_ready_tasks()
        while any(system_run in task.system_runs for task in self._board.open):
            for ended in wait(self._running, _SECONDS_BETWEEN_LOOKS, FIRST_COMPLETED).done:
                worker = self._running.pop(ended)
                worker.finish()
                self._board.settle(worker.task, self._log(worker.task))
            for worker in self._running.values():
                worker.log.show()
            self._start_ready_tasks()

    def close(self) -> None:
        """Any that are still training save their step first."""
        with self._stop, self._stop_heard:
            self._stop.send(None)
            for worker in self._running.values():
                worker.finish()

    def _start_ready_tasks(self) -> None:
        board, busy = self._board, [worker.task for worker in self._running.values()]
        for task in board.open:
            if task not in busy and (taken := self._room_for(task)) and board.is_ready(task):
                # A new process for each, so that nothing of one model stays in memory.
                pool = ProcessPoolExecutor(
                    1,
                    timeout=5,
                    env=taken[0].environment,
                    initializer=_stop_with_command,
                    initargs=(self._stop_heard,),
                )
                log = self._log(task)
                worker = _Worker(task, taken, pool, FollowedLog(log, task.label))
                self._running[pool.submit(_work, board.order(task), log)] = worker
                say(f"{task.title}: started")

    def _room_for(self, task: Task) -> list[Place]:
        free = list(self._room)
        for worker in self._running.values():
            for place in worker.places:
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


def _stop_with_command(stop: Connection) -> None:
    """The pipe becomes readable when the command says to stop, and also when it is killed."""

    def listen() -> None:
        with suppress(BrokenPipeError):  # how Windows tells of a closed pipe
            stop.poll(None)
        while True:  # a training holds the signal off until it has saved its step
            signal.raise_signal(signal.SIGTERM)
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    threading.Thread(target=listen, daemon=True).start()


def _work(order: WorkerRequest, log: Path) -> None:
    with log.open("a", 1, "utf-8") as file, redirect_stderr(file), redirect_stdout(file):
        order()
