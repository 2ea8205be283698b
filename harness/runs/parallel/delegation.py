"""Handing a plan's model stages to other processes, as `--executor` says."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from harness.runs.executor import Executor
from harness.runs.metric_plan import SystemRun
from harness.runs.model_stages import Train
from harness.runs.options import RunOptions
from harness.runs.parallel.tasks import TaskBoard
from harness.runs.planning import Plan


@contextmanager
def delegating(
    plan: Plan, options: RunOptions, executor: Executor
) -> Iterator[Callable[[SystemRun], str | None]]:
    """Yields a function that waits for a system's stages, and returns why they failed, if so.

    Whatever is not in the store by then is left to this process.
    """
    name, given = options.executor_choice
    on_one_gpu = (plan.device or "").startswith("cuda") and executor.processes.size == 1
    if executor.store.read_only or name == "local" or (name == "auto" and not on_one_gpu):
        yield lambda _: None
        return
    from harness.runs.parallel import machine, slurm

    board = TaskBoard(plan, options, executor)
    if name == "slurm":
        slurm.run_on_slurm(board, given, gpu=options.device != "cpu")
        yield board.failures().get
        return
    # Other GPUs may be other people's, so they are used only when asked for.
    most_gpus = 1 if name == "auto" else None
    room = machine.places(plan.device or "cpu", int(given.get("workers", 0)), most_gpus)
    if name == "auto" and (len(room) == 1 or not _gains_from_workers(board)):
        yield lambda _: None
        return
    with closing(machine.Workers(board, room)) as workers:

        def wait_for(system_run: SystemRun) -> str | None:
            workers.wait_for(system_run)
            # A card may admit only one process, so what nobody asked to share is tried again here.
            return None if name == "auto" else board.failures().get(system_run)

        yield wait_for


def _gains_from_workers(board: TaskBoard) -> bool:
    stages = (stage for task in board.open for stage in task.stages.values())
    trainings = sum(isinstance(stage, Train) for stage in stages)
    return trainings > 1 and all(task.is_small for task in board.open)
