"""Tasks as Slurm jobs. All are queued at once, so they finish even if this command does not."""

import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import submitit
from submitit.core.utils import FailedJobError

from harness.errors import HarnessError, InputError
from harness.files import hash_value
from harness.progress import say
from harness.runs.parallel.tasks import Task, TaskBoard, WorkerRequest
from harness.text import normalize

_DEFAULTS = {"time": "240", "cpus-per-task": "4", "mem": "32G", "gpus-per-node": "1"}
_MOST_TIME_OUTS = 100
# The queue is read often at first, and then seldom enough for a busy controller.
_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 30.0


@dataclass(frozen=True)
class _Requeued(submitit.helpers.Checkpointable):
    """submitit requeues this when it is pre-empted or out of time. Its progress is in the store."""

    order: WorkerRequest

    def __call__(self) -> None:
        self.order()


def run_on_slurm(board: TaskBoard, options: Mapping[str, str], gpu: bool) -> None:
    if not all(map(shutil.which, ("sbatch", "srun", "squeue", "scancel"))):
        raise InputError("--executor slurm needs Slurm's commands; run it on a login node")
    # By its name, a repeated command knows a job that an earlier one left in the queue.
    names = {task: f"harness-{hash_value([str(board.logs), task.key])[:12]}" for task in board.open}
    jobs: dict[Task, str] = {}
    pause = _FIRST_PAUSE
    try:
        while board.open:
            if (queued := _queue()) is not None:
                for task in list(board.open):
                    if names[task] in queued:
                        jobs[task] = queued[names[task]]
                        continue
                    if task in jobs and task in board.open:
                        board.settle(task, board.logs / f"{jobs.pop(task)}_0_log.err")
                    if task in board.open:
                        after = [jobs[each] for each in task.needs if each in board.open]
                        jobs[task] = _submit(board, task, names[task], after, _asked(options, gpu))
            time.sleep(pause if board.open else 0)
            pause = min(pause * 1.05, _LONGEST_PAUSE)
    except (KeyboardInterrupt, HarnessError):
        if jobs:
            subprocess.run(["scancel", *jobs.values()], check=False)
        raise


def _queue() -> dict[str, str] | None:
    """Job ids by name, or None while the controller does not answer."""
    command = ["squeue", "--me", "--all", "--noheader", "--format=%i %j"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    if answer.returncode:
        say(f"  squeue failed, and will be asked again: {normalize(answer.stderr)}")
        return None
    rows = (line.partition(" ") for line in answer.stdout.splitlines())
    return {name: job for job, _, name in rows}


def _asked(options: Mapping[str, str], gpu: bool) -> dict[str, Any]:
    """A default gives way to any other way of asking for the same thing, and to an empty value."""
    asked = dict(_DEFAULTS)
    if not gpu or any(key.startswith(("gpus", "gres")) for key in options):
        del asked["gpus-per-node"]
    for start, default in (("mem", "mem"), ("cpus", "cpus-per-task")):
        if any(key.startswith(start) for key in options):
            del asked[default]
    return {key: value for key, value in (asked | dict(options)).items() if value}


def _submit(
    board: TaskBoard, task: Task, name: str, after: list[str], asked: dict[str, Any]
) -> str:
    executor = submitit.SlurmExecutor(board.logs, max_num_timeout=_MOST_TIME_OUTS)
    executor.update_parameters(
        job_name=name,
        time=int(asked.pop("time")),
        ntasks_per_node=1,
        dependency=":".join(["afterok", *after]) if after else None,
        additional_parameters=asked | {"kill-on-invalid-dep": "yes", "requeue": True},
    )
    try:
        job = executor.submit(_Requeued(board.order(task)))
    except FailedJobError as error:
        raise InputError(f"Slurm refused a job: {normalize(str(error))}") from error
    say(f"{task.title}: job {job.job_id}{f', after {len(after)} more' if after else ''}")
    return str(job.job_id)
