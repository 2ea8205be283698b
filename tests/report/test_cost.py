"""Latency and money, in each form of report."""

import csv
from pathlib import Path

import pytest

from tests.endpoints import completion, mock_endpoint
from tests.support import write_rows

RUN = "run --suite demo --limit 9 --metric f1 --no-floors --json --model"
PRICED = "openai:m,input_price=3,output_price=15"


@pytest.fixture
def server(monkeypatch):
    with mock_endpoint(monkeypatch) as mock:
        yield mock


def test_a_price_asks_nothing_again(cli, server):
    assert cli(RUN, "openai:m").json["systems"][0]["money"] is None
    (system,) = cli(RUN, PRICED, "--reuse").json["systems"]
    assert system["money"]["total"] == pytest.approx(9 * (10 * 3 + 2 * 15) / 1e6)
    assert (system["name"], system["latency"]["responses"]) == ("openai:m", 9)
    assert "cost 0.00054 at" in cli(RUN.replace("--json", "--reuse"), PRICED).out
    assert len(server.requests) == 9


def test_tokens_that_were_not_counted_are_not_free(cli, server):
    uncounted = 200, completion("a") | {"usage": None}
    server.fault = lambda request, _: uncounted if len(request["messages"]) == 2 else None
    money = cli(RUN, PRICED).json["systems"][0]["money"]
    assert (money["total"], money["note"]) == (None, "1 of its responses have no count of tokens")


def test_logged_latencies_and_a_price_given_to_the_report(cli):
    row = {"question": "Why?", "response": "So.", "prompt_tokens": 500, "completion_tokens": 100}
    write_rows("a.jsonl", [row | {"id": n, "latency_ms": 10 * n} for n in range(1, 101)])
    write_rows("b.jsonl", [row | {"id": n} for n in range(1, 101)])
    printed = cli("score a.jsonl b.jsonl --metric avg-len").out
    assert "latency p50 0.500 s, p90 0.900 s, p95 0.950 s, p99 0.990 s" in printed
    prices = "--price b:input_price=4 --price input_price=2 --price output_price=10"
    assert cli(f"report --table cost -o cost.csv {prices}").status == 0
    a, b = csv.DictReader(Path("cost.csv").read_text("utf-8-sig").splitlines())
    assert (float(a["latency_p95"]), b["latency_p95"]) == (pytest.approx(0.95), "")
    assert [float(each["money_per_thousand"]) for each in (a, b)] == pytest.approx([2, 3])
    assert cli(f"report {prices}").status == 0
    assert "0.950 s" in Path("runs/report.html").read_text()
    assert "give both" in cli("report --price input_price=2").mistake
