"""Under torchrun, the leader runs the command, and calls the others to the stages they share."""

import atexit
import os
from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, cast

from harness.errors import HarnessError, InputError, describe
from harness.runs.stage import Facts, Job, Stage
from harness.team import Team, working_as

if TYPE_CHECKING:
    from harness.report.scores import Comparison

# The others wait while the leader scores, or runs a system that they cannot share.
_LONGEST_WAIT = timedelta(days=7)


def join_team(device: str, executor: str) -> Team:
    team = Team.launched()
    if team.size == 1:
        return team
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
    return team


def lead(team: Team, stage: Stage, job: Job) -> Facts | None:
    if team.size == 1 or not stage.shared:
        return stage.run(job)
    team.gather((stage.recipe, job))
    with working_as(team):
        return {**(stage.run(job) or {}), "processes": team.size}


def follow(team: Team, stages: Mapping[str, Stage]) -> "Comparison":
    """Take part in each stage that the leader calls, until it sends the outcome."""
    try:
        while isinstance(call := cast(object, team.gather(None)[0]), tuple):
            recipe, job = call
            if recipe not in stages:
                raise HarnessError("its data, settings or hardware differ from those of process 0")
            with working_as(team):
                stages[recipe].run(job)
    except Exception as error:
        raise HarnessError(f"process {team.rank} stopped: {describe(error)}") from error
    return cast("Comparison", call)
