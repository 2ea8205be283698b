"""Under torchrun, the main process runs the command and calls the others to shared stages."""

import atexit
import os
from collections.abc import Mapping
from datetime import timedelta
from typing import Any, cast

from harness.errors import HarnessError, InputError, describe
from harness.process_group import ProcessGroup, shared_among
from harness.runs.stage import Job, Stage
from harness.store.store import Facts

# The others wait while the main process scores, or runs a system that they cannot share.
_LONGEST_WAIT = timedelta(days=7)


def join_processes(device: str, executor: str) -> ProcessGroup:
    processes = ProcessGroup.launched()
    if processes.size == 1:
        return processes
    if executor not in ("auto", "local"):
        raise InputError("torchrun shares each stage among its processes; leave out --executor")
    import torch
    from torch import distributed

    on_gpu = device != "cpu" and torch.cuda.is_available()
    if ":" in device:
        raise InputError("under torchrun each process has its own GPU; leave out --device")
    if on_gpu:
        if (wanted := int(os.environ["LOCAL_WORLD_SIZE"])) > (seen := torch.cuda.device_count()):
            raise InputError(f"torchrun started {wanted} processes here, and there are {seen} GPUs")
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # A program that calls `run` again goes on with the same group.
    if not distributed.is_initialized():
        backend = "cpu:gloo,cuda:nccl" if on_gpu else "gloo"
        distributed.init_process_group(backend, timeout=_LONGEST_WAIT)
        atexit.register(distributed.destroy_process_group)
    return processes


def lead(processes: ProcessGroup, stage: Stage, job: Job) -> Facts | None:
    if processes.size == 1 or not stage.shared:
        return stage.run(job)
    processes.gather((stage.recipe, job))
    with shared_among(processes):
        return {**(stage.run(job) or {}), "processes": processes.size}


def follow(processes: ProcessGroup, stages: Mapping[str, Stage]) -> Any:
    """Take part in each stage that the main process calls, until it sends the outcome."""
    try:
        while isinstance(call := cast(object, processes.gather(None)[0]), tuple):
            recipe, job = call
            if recipe not in stages:
                raise HarnessError("its data, settings or hardware differ from those of process 0")
            with shared_among(processes):
                stages[recipe].run(job)
    except Exception as error:
        raise HarnessError(f"process {processes.rank} stopped: {describe(error)}") from error
    return call
