"""A remote system is asked again by each new command."""

import re
from pathlib import Path

import pytest

from tests.endpoints import completion, mock_endpoint, rows
from tests.support import stage_folders, write_code

RUN = "run --suite demo --limit 90 --metric f1 --no-floors --json"
FEW = "run --suite demo --limit 9 --metric f1 --no-floors --json"
BOT = "openai:bot,retries=0,concurrency=1"
DATE = r"answers of \d{4}-\d\d-\d\d \d\d:\d\d UTC"
CALLER = """
    import json, urllib.request

    class Caller:
        def __init__(self, url):
            self.url = url

        def generate(self, contexts):
            body = json.dumps({"messages": []}).encode()
            with urllib.request.urlopen(self.url, body) as reply:
                return [json.load(reply)["choices"][0]["message"]["content"]] * len(contexts)
"""


@pytest.fixture
def server(monkeypatch):
    with mock_endpoint(monkeypatch) as mock:
        yield mock


def say(server, text):
    server.fault = lambda request, tries: (200, completion(text))


def said(outcome):
    return {row["prediction"] for row in rows(outcome)}


def test_a_bot_that_has_died_fails_the_gate(cli, server):
    say(server, "It is the planet that has a day of hours.")
    assert cli(RUN, "--model", "main=openai:bot").status == 0
    say(server, "Internal error")
    branch = cli(RUN, "--model", "branch=openai:bot")
    assert said(branch) == {"Internal error"}
    assert "runs again: it calls a service" in branch.err
    assert cli("compare main branch --fail-on-drop").status == 1


def test_reuse_keeps_each_systems_own_answers_and_gives_their_date(cli, server):
    for name in ("main", "branch"):
        say(server, name)
        cli(FEW, "--model", f"{name}={BOT}")
    server.requests.clear()
    kept = cli(FEW, "--model", f"main={BOT}", "--reuse")
    assert (said(kept), server.requests) == ({"main"}, [])
    assert re.search(DATE, kept.err)
    assert re.search(DATE, kept.json["notes"][-1])
    assert "<dt>Answered</dt>" in Path("runs/report.html").read_text()
    say(server, "again")
    assert said(cli(FEW, "--model", f"main={BOT}", "--reuse", "--redo", "main")) == {"again"}
    assert len(stage_folders(kind="generate")) == 3


def test_only_the_same_command_resumes(cli, server):
    def answer_four(text):
        server.requests.clear()
        server.fault = lambda *_: (200, completion(text)) if len(server.requests) <= 4 else 500

    answer_four("old")
    assert cli(FEW, "--model", f"main={BOT}").status == 1
    say(server, "new")
    resumed = cli(FEW, "--model", f"main={BOT}")
    assert [row["prediction"] for row in rows(resumed)] == ["old"] * 4 + ["new"] * 5
    assert "unfinished run" in resumed.json["notes"][-1]
    answer_four("paid for")
    assert cli(FEW, "--model", f"main={BOT}").status == 1
    say(server, "newer")
    assert said(cli(FEW, "--model", f"branch={BOT}")) == {"newer"}
    (journal,) = Path("runs/set-aside").rglob("answers.jsonl")
    assert journal.read_text().count("paid for") == 4


def test_a_system_that_finished_is_not_asked_again_when_another_failed(cli, server):
    models = "--model", BOT, "--model", "other.py:Other"
    write_code("other.py", "class Other:\n def generate(self, contexts): 1 / 0")
    assert cli(FEW, *models).status == 1
    write_code("other.py", "class Other:\n def generate(self, c): return ['a'] * len(c)")
    assert "resuming an unfinished command" in cli(FEW, *models).json["notes"][-1]
    assert len(server.requests) == 9
    assert cli(FEW, *models).status == 0
    assert len(server.requests) == 18


def test_an_adapter_that_calls_a_service_or_a_program_is_remote_too(cli, server):
    write_code("caller.py", CALLER)
    model = "--model", f"caller.py:Caller,url={server.url}"
    for text in ("alive", "dead"):
        say(server, text)
        assert said(cli(FEW, *model)) == {text}
    say(server, "unasked")
    assert said(cli(FEW, *model, "--reuse")) == {"dead"}
    write_code(
        "shell.py",
        """
        import subprocess

        class Shell:
            def generate(self, contexts):
                return [subprocess.check_output(["cat", "reply"], text=True)] * len(contexts)
        """,
    )
    for text in ("one", "two"):
        Path("reply").write_text(text)
        assert said(cli(FEW, "--model", "shell.py:Shell")) == {text}


def test_workers_ask_once_a_command(cli, server):
    for text in ("one", "two"):
        say(server, text)
        assert said(cli(FEW, "--model", BOT, "--executor", "parallel,workers=1")) == {text}
    assert len(server.requests) == 18


def test_each_seed_of_a_sampling_model_is_asked(cli, server):
    outcome = cli(FEW, "--model", f"{BOT},temperature=1", "--seed", "1", "--seed", "2")
    assert (outcome.json["systems"][0]["seeds"], len(server.requests)) == ([1, 2], 18)


def test_systems_that_differ_only_in_their_key_are_each_asked(cli, server, monkeypatch):
    for name in "AB":
        monkeypatch.setenv(name, name)
    assert cli(FEW, *(f"--model={BOT},key_variable={name}" for name in "AB")).status == 0
    assert [key for _, key in server.requests] == ["Bearer A"] * 9 + ["Bearer B"] * 9
