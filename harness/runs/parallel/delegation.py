"""Handing a plan's model stages to other processes, as `--executor` says."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from harness.runs.executor import Executor
from harness.runs.metric_plan import SystemRun
from harness.runs.model_stages import ModelStage, Train
from harness.runs.options import RunOptions
from harness.runs.parallel import machine
from harness.runs.parallel.tasks import TaskBoard
from harness.runs.planning import Plan
from harness.systems.system import NetworkSystem

# With fewer, a CPU trains in little more time than a worker takes to start.
_LEAST_EXAMPLES = 5000


@contextmanager
def delegating(
    plan: Plan, options: RunOptions, executor: Executor
) -> Iterator[Callable[[SystemRun], str | None]]:
    """Yields a function that waits for a system's stages, and returns why they failed, if so.

    Whatever is not in the store by then is left to this process.
    """
    name, given = options.executor_choice
    if executor.store.read_only or name == "local" or executor.processes.size > 1:
        yield lambda _: None
        return
    if name == "slurm":
        from harness.runs.parallel.slurm import run_on_slurm

        board = TaskBoard(plan, options, executor)
        run_on_slurm(board, given, gpu=options.device != "cpu")
        yield board.failures().get
        return
    if name == "parallel":
        room = machine.places(plan.device or "cpu", int(given.get("workers", 0)))
    elif len(room := _room_by_default(plan, executor)) < 2:
        yield lambda _: None
        return
    from harness.runs.parallel.workers import Workers

    board = TaskBoard(plan, options, executor)
    with closing(Workers(board, room)) as workers:

        def wait_for(system_run: SystemRun) -> str | None:
            workers.wait_for(system_run)
            # A card may admit only one process, so what nobody asked to share is tried again here.
            return None if name == "auto" else board.failures().get(system_run)

        yield wait_for


def _room_by_default(plan: Plan, executor: Executor) -> list[machine.Place]:
    """A small network keeps neither a card nor a second core busy, so several train at once."""
    stages = [each for each in plan.stages.values() if isinstance(each, ModelStage)]
    stages = [each for each in stages if not each.model.system.floor]
    to_train = [each for each in stages if isinstance(each, Train) and not executor.stored(each)]
    if not (plan.device and to_train):
        return []
    if plan.device == "cpu":
        # Stored work counts too: threads affect rounding, so a resumed command must get as many.
        sizes = (len(each.splits.train.examples) for each in stages if isinstance(each, Train))
        room = machine.cpu_places(sum(size >= _LEAST_EXAMPLES for size in sizes), plan.preset)
    else:
        stages = [each for each in stages if not executor.stored(each)]
        # Other GPUs may be other people's, so they are used only when asked for.
        room = machine.places(plan.device, most_gpus=1)[: len(to_train)]
    # Each worker would import a user's code anew, so an edit meanwhile could split its seeds.
    suited = all(isinstance(each.model.system, NetworkSystem) and not each.code for each in stages)
    return room if suited else []
