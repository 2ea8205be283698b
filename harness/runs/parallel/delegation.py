"""Handing a plan's model stages to other processes, as `--executor` says."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from harness.runs.executor import Executor
from harness.runs.model_stages import Train
from harness.runs.options import RunOptions
from harness.runs.parallel.tasks import Board
from harness.runs.planning import Plan
from harness.runs.scorecard import Entry


@contextmanager
def delegating(
    plan: Plan, options: RunOptions, executor: Executor
) -> Iterator[Callable[[Entry], str | None]]:
    """Yields a function that waits for an entry's stages, and returns why they failed, if they did.

    Whatever is not in the store by then is left to this process.
    """
    name, given = options.executor_choice
    on_one_gpu = (plan.device or "").startswith("cuda") and executor.team.size == 1
    if executor.store.read_only or name == "local" or (name == "auto" and not on_one_gpu):
        yield lambda _: None
        return
    from harness.runs.parallel import machine, slurm

    board = Board(plan, options, executor)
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

        def wait_for(entry: Entry) -> str | None:
            workers.wait_for(entry)
            # A card may admit only one process, so what nobody asked to share is tried again here.
            return None if name == "auto" else board.failures().get(entry)

        yield wait_for


def _gains_from_workers(board: Board) -> bool:
    stages = (stage for task in board.open for stage in task.stages.values())
    trainings = sum(isinstance(stage, Train) for stage in stages)
    return trainings > 1 and all(task.is_small for task in board.open)
