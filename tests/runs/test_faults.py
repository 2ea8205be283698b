"""Kills, failures, full disks and two commands at once."""

import errno
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import harness
from harness.store.store import StoredStage
from tests.support import stage_folders, write_code

COUNTER = """
    import os, signal, time
    from pathlib import Path

    class Counter:
        def generate(self, contexts):
            if Path("kill").exists() and len(contexts[0].turns) > 3:
                os.kill(os.getpid(), signal.SIGKILL)
            time.sleep(0.2 * Path("slow").exists())
            with open("asked", "a") as log:
                log.writelines(context.id + "\\n" for context in contexts)
            return [context.turns[-1].text for context in contexts]
"""
COUNT = "run --suite demo --model counter.py:Counter --metric f1 --no-floors --json"
TRAIN = "run --suite demo --model transformer --preset smoke --metric ppl --no-floors --device cpu"


def start(command):
    arguments = [sys.executable, "-m", "harness", *command.split()]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def asked():
    return Path("asked").read_text().split()


def scores(result):
    return [system["scores"] for system in result["systems"]]


def test_a_kill_during_generation_redoes_only_the_missing_rows(cli):
    write_code("counter.py", COUNTER)
    Path("kill").touch()
    with start(COUNT) as process:
        assert process.wait() == -signal.SIGKILL
    (journal,) = Path("runs/work").glob("*/scratch/predictions.jsonl")
    journal.write_bytes(journal.read_bytes()[:-9])
    before = asked()
    assert len(before) == 120
    Path("kill").unlink()
    Path("asked").unlink()
    resumed = cli(COUNT).json
    ids = [each.id for each in harness.load_suite("demo").split("test").examples]
    assert sorted(before[:-1] + asked()) == sorted(ids)
    assert scores(resumed) == scores(cli(COUNT, "--out", "clean").json)


@pytest.mark.parametrize(("how", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stop_during_training_resumes_to_the_same_weights(cli, how, status):
    command = f"{TRAIN} --set steps=150 --set checkpoint_seconds=0.1 --limit 20"
    with start(command) as process:
        while process.poll() is None and not list(Path("runs").glob("work/*/scratch/step-*")):
            time.sleep(0.01)
        process.send_signal(how)
        assert "Traceback" not in process.communicate()[1]
        assert process.returncode == status
    assert "resuming at step" in cli(command).err
    assert cli(command, "--out", "clean").status == 0
    # A folder's name holds the hash of its content.
    assert [each.name for each in stage_folders()] == [each.name for each in stage_folders("clean")]


def test_two_commands_on_one_store_do_the_work_once():
    write_code("counter.py", COUNTER)
    Path("slow").touch()
    with start(COUNT) as first, start(COUNT) as second:
        results = [json.loads(each.communicate()[0]) for each in (first, second)]
    assert scores(results[0]) == scores(results[1])
    assert len(asked()) == 360
    assert [StoredStage.check(folder).has_model for folder in stage_folders()] == [True] * 3


@pytest.mark.parametrize("room", range(0, 22, 2))
def test_a_full_disk_corrupts_nothing(cli, monkeypatch, room):
    command, writes = f"{TRAIN} --limit 20 --json", iter(range(999))

    def fsync(descriptor):
        if next(writes) >= room:
            os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        outcome = cli(command)
    assert outcome.status == 1
    assert "No space left" in outcome.err.splitlines()[-1]
    assert not list(Path("runs").rglob("*.tmp"))
    assert scores(cli(command).json) == scores(cli(command, "--out", "clean").json)
    assert not Path("runs/set-aside").exists()


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("return ['a'] * (len(contexts) - 1)", "gave 39 results for 40 contexts"),
        ("return [None] * len(contexts)", "must be text, not NoneType"),
        ("return 'a' * len(contexts)", "returned str"),
    ],
)
def test_one_of_five_models_fails(cli, body, cause):
    write_code("bad.py", f"class Bad:\n def generate(self, contexts): {body}")
    models = "--model echo --model bad.py:Bad --model generic --model lookup --model extract"
    outcome = cli(f"run --suite demo --metric f1 --json {models}")
    result = json.loads(outcome.out)
    assert outcome.status == 1
    assert [each["name"] for each in result["systems"]] == ["echo", "generic", "lookup", "extract"]
    assert cause in result["failures"]["Bad"]
    assert cause in outcome.err.splitlines()[-1]
    assert "Traceback" not in outcome.err
    assert "extract" in Path("runs/report.html").read_text()


def test_a_loss_of_nan_gives_no_score(cli):
    outcome = cli(f"{TRAIN} --set learning_rate=1e30 --set checkpoint_seconds=0")
    assert (outcome.status, outcome.out) == (1, "")
    assert "diverged" in outcome.err
    assert list(Path("runs/work").glob("*/scratch/step-*.safetensors"))
    assert not stage_folders(kind="score")
