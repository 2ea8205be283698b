"""Stages in other processes give the results of one process, whatever happens to those."""

import json
import os
import shutil
import sys
from contextlib import closing
from pathlib import Path

import pytest

import harness
from harness.runs.executor import Executor
from harness.runs.options import RunOptions
from harness.runs.parallel import machine, slurm, workers
from harness.runs.parallel.tasks import TaskBoard
from harness.runs.planning import plan_run
from harness.store.store import Store
from tests.isolation import isolated
from tests.support import stage_folders, write_code

MODELS = """
import os, pathlib, time

def answer(contexts):
    return [each.turns[-1].text for each in contexts]

class Meets:
    def __init__(self, me: str, other: str):
        self.me, self.other = pathlib.Path(me + ".flag"), pathlib.Path(other + ".flag")

    def generate(self, contexts):
        self.me.touch()
        deadline = time.monotonic() + 60
        while not self.other.exists():
            assert time.monotonic() < deadline, "the other never ran beside this one"
            time.sleep(0.05)
        return answer(contexts)

class Dies:
    def __init__(self, times: int):
        self.times = times

    def generate(self, contexts):
        lives = pathlib.Path(f"lives-{self.times}")
        with lives.open("a") as file:
            file.write("x")
        if 1 < len(lives.read_text()) <= 1 + self.times:
            os.kill(os.getpid(), 9)
        return answer(contexts)

class Fails:
    def generate(self, contexts):
        raise ValueError("no answer")
"""
two_cores = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")


def names(store):
    return [each.name for each in stage_folders(store)]


def test_shared_stages_are_one_task_and_come_before_those_that_need_them():
    models = ["g4_base", "g4_aug", "fid", "fid,beams=2"]
    options = RunOptions(suite="demo_multidoc", models=models, preset="smoke", device="cpu")
    tasks = TaskBoard(plan_run(options, "standard"), options, Executor(Store(options.out))).open
    titles = [task.title.partition(": ")[2] for task in tasks]
    assert [titles.count(each) for each in ("train retriever", "train reader", "train")] == [
        1,
        1,
        3,
    ]
    assert all(task.needs <= set(tasks[:place]) for place, task in enumerate(tasks))
    assert all(task.needs for task, title in zip(tasks, titles, strict=True) if title == "train")


@two_cores
def test_independent_systems_run_at_once():
    write_code("own.py", MODELS)
    models = ["a=own.py:Meets,me=a,other=b", "b=own.py:Meets,me=b,other=a"]
    result = harness.run("demo", models=models, metrics=["f1"], executor="parallel,workers=2")
    assert result["a"].scores["f1"].value == result["b"].scores["f1"].value > 0


@two_cores
def test_a_killed_worker_goes_on_and_a_failure_stops_only_its_system():
    write_code("own.py", MODELS)
    models = ["echo", "once=own.py:Dies,times=1", "always=own.py:Dies,times=99", "own.py:Fails"]
    with pytest.raises(harness.SystemsFailed) as raised:
        harness.run("demo", models=models, metrics=["f1"], executor="parallel", floors=False)
    result = raised.value.comparison
    assert result["once"].scores["f1"].value == result["echo"].scores["f1"].value
    assert set(result.failures) == {"always", "Fails"}
    assert "ended 5 times" in result.failures["always"]
    assert "ValueError: no answer" in result.failures["Fails"]


@two_cores
def test_a_pipeline_in_workers_has_the_stages_of_one_process(monkeypatch):
    monkeypatch.setattr(machine, "cpu_count", lambda: 2)  # one thread each, as here
    for out in ("local", "parallel"):
        options = {"preset": "smoke", "limit": 20, "floors": False, "metrics": ["f1"]}
        harness.run("demo_multidoc", models=["seq", "echo"], executor=out, out=out, **options)
    assert names("local") == names("parallel")


@pytest.fixture
def cards(monkeypatch):
    sizes = [80 << 30, 24 << 30, 40 << 30]
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    monkeypatch.setattr("harness.engine.memory.card_bytes", lambda device: sizes[device.index])
    monkeypatch.setattr(machine, "cpu_count", lambda: 28)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,GPU-ab,7")


def test_a_larger_card_gets_more_workers(cards):
    def gpus(*given):
        return [each.environment["CUDA_VISIBLE_DEVICES"] for each in machine.places(*given)]

    assert gpus("cuda") == ["4", "GPU-ab", "7", "4", "7", "4", "4"]
    assert gpus("cuda", 4) == ["4", "GPU-ab", "7", "4"]
    assert gpus("cuda", 0, 1) == ["4"] * 4
    assert gpus("cuda:2") == ["7"] * 2


def test_small_models_share_a_card_and_a_pretrained_one_has_its_own(cards, monkeypatch):
    started = []

    class Pool:
        def __init__(self, *_, env, **__):
            self.gpu = env["CUDA_VISIBLE_DEVICES"]

        def submit(self, _, order, log):
            started.append((order.label.split()[0].rstrip(","), self.gpu))
            return object()

        def shutdown(self):
            pass

    monkeypatch.setattr(workers, "ProcessPoolExecutor", Pool)
    models = ["a=t5", "b=seq", "c=seqs", "d=t5,steps=2", "e=d3g", "f=itdd"]
    options = RunOptions(suite="demo", models=models, preset="smoke", device="cpu", floors=False)
    plan, store = plan_run(options, "standard"), Store(Path("runs"))
    store.create()
    board = TaskBoard(plan, options, Executor(store))
    with closing(workers.Workers(board, machine.places("cuda"))) as pool:
        pool.wait_for(None)
    assert started == [("a", "4"), ("b", "GPU-ab"), ("c", "7"), ("e", "7")]


@pytest.mark.parametrize(
    ("executor", "cause"),
    [
        ("slrum", "did you mean 'slurm'"),
        ("parallel,workers=0", "whole number"),
        ("parallel,partition=a", "option of the parallel executor"),
        ("slurm,time=4:00:00", "of minutes"),
        ("slurm,dependency=5", "cannot pass"),
        ("slurm,comment=a\nrm", "cannot pass"),
    ],
)
def test_a_mistaken_executor_is_named(cli, executor, cause):
    assert cause in cli("run --suite demo --executor", executor).mistake


def test_a_users_own_request_replaces_the_default_one():
    asked = slurm._asked({"gres": "gpu:a100:1", "mem-per-cpu": "4G", "cpus-per-task": ""}, gpu=True)
    assert asked == {"time": "240", "gres": "gpu:a100:1", "mem-per-cpu": "4G"}
    assert slurm._asked({}, gpu=True).keys() - slurm._asked({}, gpu=False) == {"gpus-per-node"}


def test_a_login_node_without_a_gpu_plans_for_one():
    options = RunOptions(suite="demo", models=["transformer"], executor="slurm")
    plan = plan_run(options, "standard")
    assert (plan.device, plan.preset) == ("cuda", "standard")


@pytest.mark.skipif(not shutil.which("slurmctld") or os.getuid(), reason="needs Slurm, and root")
def test_a_sweep_through_real_slurm_survives_a_kill_and_a_preemption(cli):
    sweep = (
        "--suite demo --model transformer,steps=700,checkpoint_seconds=0.2 --seed 1 --seed 2 "
        "--preset smoke --device cpu --no-floors --metric f1 --json"
    )
    executor = "--executor=slurm,cpus-per-task=1"
    ended = isolated(sys.executable, "-m", "tests.slurm_sweep", *sweep.split(), executor)
    assert ended.returncode == 0, ended.stderr
    logs = "".join(each.read_text() for each in Path("runs/logs").glob("*_log.*"))
    assert ended.stderr.count("its process was ended") == logs.count("Requeued job") == 1
    assert logs.count("resuming at step") == 2
    clean = cli(f"run {sweep} --out clean").json
    assert json.loads(ended.stdout)["systems"][0]["scores"] == clean["systems"][0]["scores"]
    assert names("runs") == names("clean")
