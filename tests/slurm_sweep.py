"""Start a one-node Slurm in the current folder, run a sweep through it, and disturb two jobs.

Usage, as root and with loopback alone: python -m tests.slurm_sweep HARNESS_RUN_OPTION...
One training job is killed outright and one is pre-empted, each once it has a checkpoint.
"""

import os
import re
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

CONFIGURATION = """
ClusterName=sweep
SlurmctldHost={host}(127.0.0.1)
AuthType=auth/none
CredType=cred/none
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1
SlurmdParameters=config_overrides
AuthInfo=cred_expire=5
NodeName={host} NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000
PartitionName=main Nodes=ALL Default=YES State=UP
"""


def slurm(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def training_jobs():
    """Those that are running, and are a few steps into a training."""
    for job in slurm("squeue", "--noheader", "--states=RUNNING", "--format=%i").split():
        log = Path(f"runs/logs/{job}_0_log.err")
        if log.exists() and re.search(r"training on [^\n]*\n(?!.*took)", log.read_text(), re.S):
            yield job


def main(options):
    folder = Path("slurm").absolute()
    for name in ("state", "spool"):
        (folder / name).mkdir(parents=True)
    host = socket.gethostname().partition(".")[0]
    (folder / "slurm.conf").write_text(CONFIGURATION.format(host=host, folder=folder))
    os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
    with ExitStack() as stack:
        for daemon in ("slurmctld", "slurmd"):
            log = stack.enter_context((folder / f"{daemon}.log").open("w"))
            started = subprocess.Popen([daemon, "-D"], stdout=log, stderr=log)
            stack.callback(stack.enter_context(started).terminate)
        deadline = time.monotonic() + 30
        while "idle" not in slurm("sinfo"):
            assert time.monotonic() < deadline, (folder / "slurmd.log").read_text()
            time.sleep(0.2)
        sweep = subprocess.Popen([sys.executable, "-m", "harness", "run", *options])
        signals, disturbed = [["--full", "--signal=KILL"], ["--signal=USR2"]], []
        while sweep.poll() is None:
            jobs = [each for each in training_jobs() if each not in disturbed]
            saved = {each.parent for each in Path("runs/work").glob("*/scratch/step-*")}
            if signals and len(saved) == len(jobs) == len(signals):
                for job in jobs:
                    slurm("scancel", *signals.pop(), job)
                    disturbed.append(job)
            time.sleep(0.1)
        return sweep.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
