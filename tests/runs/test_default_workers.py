"""By default, small networks train side by side where a CPU has the cores and the memory."""

import io
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from harness.progress import FollowedLog
from harness.runs.executor import Executor
from harness.runs.options import RunOptions
from harness.runs.parallel import delegation, machine
from harness.runs.planning import plan_run
from harness.store.store import Store
from tests.support import stage_folders, write_code

GIB = 1 << 30
RUN = "run --suite demo --device cpu --no-floors --metric f1 --limit 20"


@pytest.fixture
def computer(monkeypatch):
    def pretend(cores=8, threads=8, memory=64 * GIB, least_examples=0):
        monkeypatch.setattr(machine, "cpu_count", lambda: cores)
        monkeypatch.setattr("torch.get_num_threads", lambda: threads)
        monkeypatch.setattr(machine, "virtual_memory", lambda: SimpleNamespace(total=memory))
        monkeypatch.setattr(machine, "_OWN_GROUPS", Path("own-groups"))
        monkeypatch.setattr(machine, "_CONTROL_GROUPS", Path("groups"))
        monkeypatch.setattr(delegation, "_LEAST_EXAMPLES", least_examples)

    return pretend


def threads_of_workers(models=("seq", "seqs"), **given):
    options = RunOptions(suite="demo", models=models, device="cpu", **given)
    room = delegation._room_by_default(plan_run(options, "standard"), Executor(Store(Path("runs"))))
    return [place.threads for place in room]


@pytest.mark.parametrize(
    ("hardware", "options", "threads"),
    [
        ({}, {}, [1] * 6),
        ({}, {"seeds": [1]}, [4, 4]),
        ({"cores": 2}, {}, [1, 1]),
        ({"threads": 1}, {}, [1]),
        ({"memory": 7 * GIB}, {}, [4, 4]),
        ({"memory": 16 * GIB}, {"preset": "small"}, [4, 4]),
        ({"memory": 2 * GIB}, {}, []),
        ({"least_examples": 5000}, {}, []),
        ({}, {"preset": "standard"}, []),
        ({}, {"models": ["seq", "openai:any,base_url=http://127.0.0.1:1"]}, []),
    ],
)
def test_workers_fit_the_machine_and_the_work(computer, hardware, options, threads):
    computer(**hardware)
    assert threads_of_workers(**options) == threads


def test_a_users_network_stays_in_the_command_where_an_edit_cannot_reach_it(computer):
    computer()
    write_code("own.py", "from baselines.scratch.seq import Seq\n\nclass Own(Seq):\n    pass\n")
    assert threads_of_workers(["seq"])
    assert not threads_of_workers(["seq", "own.py:Own"])


@pytest.mark.parametrize(
    ("groups", "file", "limit", "workers"),
    [
        ("0::/job/step", "job/memory.max", 9 * GIB, 3),
        ("0::/", "memory.max", "max", 6),
        ("4:memory:/docker/a\n1:cpu:/", "memory/memory.limit_in_bytes", 6 * GIB, 2),
    ],
)
def test_a_containers_memory_limit_holds(computer, groups, file, limit, workers):
    computer()
    Path("own-groups").write_text(groups)
    Path("groups", file).parent.mkdir(parents=True)
    Path("groups", file).write_text(f"{limit}\n")
    assert len(threads_of_workers()) == workers


def test_the_last_of_two_trainings_still_gets_a_worker_whose_log_is_shown(computer, cli):
    computer(cores=2)
    command = f"{RUN} --model seq,steps=3,end_penalty=0,output_tokens=5 --seed 1"
    assert "started" not in cli(command, "--out", "local").err
    assert "started" not in cli(command).err
    shown = cli(f"{command} --seed 2").err
    assert shown.index("(seed 2): train: started") < shown.index("(seed 2): training on 1,440")
    assert "started" not in cli(f"{command} --seed 2".replace("limit 20", "limit 30")).err
    assert cli(f"{command} --seed 2 --out local --executor local").status == 0
    assert {e.name for e in stage_folders("local")} < {e.name for e in stage_folders()}


@pytest.mark.parametrize(
    ("send", "how", "status"),
    [(os.killpg, signal.SIGINT, 130), (os.kill, signal.SIGINT, 130), (os.kill, signal.SIGKILL, -9)],
)
def test_a_worker_saves_its_step_and_ends_with_its_command(send, how, status):
    model = "seq,steps=1000000,epochs=100000,checkpoint_seconds=999"
    command = f"{RUN} --preset smoke --model {model} --executor parallel,workers=1"
    arguments = [sys.executable, "-m", "harness", *command.split()]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, process_group=0) as process:
        assert any("training on" in line for line in process.stderr)
        family = psutil.Process(process.pid).children()
        try:
            worker = max(family, key=lambda each: each.memory_info().rss)
            # It is in its loop once it catches SIGTERM.
            while not _catches(worker.pid, signal.SIGTERM):
                time.sleep(0.05)
            send(process.pid, how)
            shown = process.communicate(timeout=60)[1]  # the worker holds this pipe open too
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == status
    assert how == signal.SIGKILL or "Traceback" not in shown
    assert list(Path("runs").glob("work/*/scratch/step-*"))


def _catches(pid, number):
    mask = Path(f"/proc/{pid}/status").read_text().split("SigCgt:")[1].split()[0]
    return int(mask, 16) >> (number - 1) & 1


@pytest.mark.parametrize("terminal", [False, True])
def test_a_followed_log_shows_new_lines_and_on_a_terminal_redraws_bars(monkeypatch, terminal):
    screen, log = io.StringIO(), Path("log")
    monkeypatch.setattr(screen, "isatty", lambda: terminal)
    monkeypatch.setattr(sys, "stderr", screen)
    log.write_text("earlier\n")
    followed = FollowedLog(log, "seq")
    bar = "training:   5% █ 50/1,000 steps, 02:00 left"
    with log.open("a", encoding="utf-8") as file:
        file.write(f"  resuming at step 3\n  {bar}\n")
    followed.close()
    shown = screen.getvalue()
    assert "earlier" not in shown
    assert "  seq: resuming at step 3\n" in shown
    assert bar in shown
    assert (f"{bar}\n" in shown) is not terminal
