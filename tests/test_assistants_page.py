"""The newcomer's page, followed as it is printed."""

import json
import re
import shlex
from pathlib import Path

import pytest

from tests.endpoints import ServiceHandler, mock_endpoint
from tests.stand_ins import stand_in_for_the_default_models
from tests.support import write_rows
from tests.test_docs import blocks, shell


@pytest.fixture
def follow(cli, monkeypatch):
    """harness runs in this process, which has the stand-ins for its models."""
    stand_in_for_the_default_models(monkeypatch)

    def run(script):
        printed = []
        for part in re.split(r"^(harness .*)", script.replace("\\\n", ""), flags=re.M):
            if not part.startswith("harness "):
                shell(part)
                continue
            outcome = cli("", *shlex.split(part, comments=True)[1:])
            assert outcome.status == int(part.partition("# exits with ")[2] or 0), outcome.err
            printed.append(outcome.out)
        return printed

    return run


def rows_of(name):
    return list(map(json.loads, Path(name).read_text().splitlines()))


def test_from_a_log_to_a_report_a_gate_and_an_endpoint(follow, monkeypatch):
    *on_logs, usual, other = blocks("assistants.md", "sh")
    scores = follow("".join(on_logs))[0]
    assert all(name in scores for name in ("faithfulness", "answerability", "relevance", "paste"))
    assert "It covers water damage." in Path("runs/report.html").read_text("utf-8")
    assert "\nwarranty,main," in Path("examples.csv").read_text("utf-8")

    known = {row["question"]: row for row in rows_of("main.jsonl")}

    def reply(body):
        row = known[body.get("query") or body["question"]]
        if "query" in body:
            return {"data": {"text": row["response"], "sources": row["contexts"]}}
        return {"answer": row["response"], "contexts": row["contexts"]}

    with mock_endpoint(monkeypatch, ServiceHandler) as bot:
        bot.reply = reply
        # A busy machine must not miss the page's latency.
        script = (usual + other).replace("latency-p95=2", "latency-p95=200")
        asked = follow(script.replace("http://localhost:8000", bot.url))
    assert len(bot.requests) == 10
    assert all("faithfulness" in each for each in asked)


def test_the_ci_job_fails_the_change_on_enough_rows_and_passes_none(follow):
    sample, _, change, *_ = blocks("assistants.md", "sh")
    follow(sample.partition("harness")[0] + change.partition("harness")[0])
    for name in ("main.jsonl", "branch.jsonl"):
        write_rows(name, [row | {"id": f"{n}"} for n, row in enumerate(rows_of(name) * 20)])
    (workflow,) = blocks("assistants.md", "yaml")
    gate = workflow.rpartition("- run: ")[2].strip()
    follow(f"{gate} # exits with 1")
    Path("branch.jsonl").write_bytes(Path("main.jsonl").read_bytes())
    follow(gate)
