"""What longer rounds of fuzzing have found, which the short one would not meet."""

import json
from pathlib import Path

import openpyxl
import pytest

from harness.client.replies import token_counts
from tests.endpoints import Raw, ServiceHandler, completion, mock_endpoint

RUN = "run --suite demo --metric f1 --limit 1 --no-floors --set retries=0 --model"


@pytest.mark.parametrize("status", [200, 400])
def test_a_reply_that_is_nested_too_deep(cli, monkeypatch, status):
    with mock_endpoint(monkeypatch, ServiceHandler) as server:
        server.reply = lambda body: Raw("[" * 5000, status=status)
        outcome = cli(RUN, server.url, "--model", "openai:m")
    assert (outcome.status, "traceback" in outcome.err) == (1, False)


def test_what_cannot_be_counts_of_tokens_gives_no_total(cli, monkeypatch):
    found = [token_counts(each, 2) for each in (3, "3", -1, 10**30, float("inf"), "many")]
    assert found == [(3, 2), (3, 2), None, None, None, None]
    with mock_endpoint(monkeypatch, ServiceHandler) as server:
        server.reply = lambda body: completion("Hi.") | {"usage": {"prompt_tokens": 10**30}}
        assert cli(RUN, "openai:m", "--json").json["systems"][0]["tokens"] is None


def test_a_request_that_json_cannot_carry(cli, monkeypatch):
    Path("body.json").write_text(json.dumps({"q": "{{question}}", "k": "\ud83d"}))
    with mock_endpoint(monkeypatch, ServiceHandler) as server:
        assert "cannot be sent as JSON" in cli(RUN, f"{server.url},template=body.json").mistake


def test_a_stray_cell_far_from_the_rest(cli, monkeypatch):
    monkeypatch.setattr("harness.userfiles.workbooks.MAX_CELLS", 1000)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["Z900"] = "prediction", "x"
    book.save("p.xlsx")
    assert "reaches row 900 and column 26" in cli("score p.xlsx").mistake


def test_an_argument_that_is_not_utf_8(cli):
    Path("caf\udce9.jsonl").write_text('{"prediction": "a", "reference": "a"}')
    assert "'caf?.jsonl' is not UTF-8" in cli("score caf\udce9.jsonl --metric f1").mistake
