"""`openai:` against a mock server on the loopback interface."""

import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from harness.runs.scoring_stages import read_predictions

KEY = "sk-made-up-0123456789"
RUN = "run --suite demo --model openai:mock/model:7b --limit 9 --metric f1 --no-floors"
RUN += " --set backoff=0"


def completion(text, reason="stop"):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": text},
        "finish_reason": reason,
    }
    return {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append((request, self.headers["Authorization"]))
            server.tries[key := json.dumps(request["messages"])] += 1
            tries = server.tries[key]
        fault = server.fault(request, tries)
        status, body = 200, completion(f"turn {len(request['messages'])}")
        if isinstance(fault, int):
            status, body = fault, {"error": {"message": f"no, {self.headers['Authorization']}"}}
        elif isinstance(fault, tuple):
            status, body = fault
        content = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After", server.retry_after)
        self.send_header("Content-Length", str(20 if fault == "half a body" else len(content)))
        self.end_headers()
        self.wfile.write(content[:20] if fault in ("half a body", "cut off") else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler, bind_and_activate=False) as mock:
        mock.request_queue_size, mock.handle_error = 64, lambda *_: None
        mock.server_bind()
        mock.server_activate()
        mock.requests, mock.tries, mock.lock = [], Counter(), threading.Lock()
        mock.fault, mock.retry_after = lambda request, tries: None, "0"
        threading.Thread(target=mock.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{mock.server_port}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield mock
        mock.shutdown()


def rows(outcome):
    return read_predictions(Path(outcome.json["systems"][0]["folders"]["predictions"]))


def assert_the_key_is_nowhere(outcome):
    stored = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert KEY not in outcome.out + outcome.err + stored.decode(errors="replace")


def test_requests_run_at_once_and_tokens_are_counted(cli, server):
    together = threading.Barrier(3, timeout=20)
    server.fault = lambda request, tries: (together.wait(), None)[1]
    outcome = cli(RUN, "--set", "concurrency=3", "--json")
    (system,) = outcome.json["systems"]
    assert (system["name"], system["tokens"]) == (
        "openai:mock/model:7b",
        {"prompt": 90, "completion": 18},
    )
    assert [row["prediction"] for row in rows(outcome)] == [
        f"turn {n}" for n in (2, 4, 4, 6, 6, 8, 8, 10, 10)
    ]
    request, authorization = server.requests[0]
    assert (request["model"], request["temperature"], request["max_tokens"]) == (
        "mock/model:7b",
        0,
        2048,
    )
    assert authorization == f"Bearer {KEY}"
    assert_the_key_is_nowhere(outcome)
    assert "read 90 tokens and wrote 18" in cli(RUN, "--reuse").out
    assert len(server.requests) == 9


FAULTS = {
    "429": 429,
    "500": 500,
    "cut off": "cut off",
    "half a body": "half a body",
    "empty": (200, completion(" ")),
    "null": (200, completion(None)),
    "no choices": (200, {"choices": []}),
    "an error with 200": (200, {"error": "overloaded"}),
    "aborted": (200, completion("turn", "abort")),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_passing_fault_is_tried_again(cli, server, fault):
    clean = [row["prediction"] for row in rows(cli(RUN, "--out", "clean", "--json"))]
    server.tries.clear()
    server.fault = lambda request, tries: FAULTS[fault] if tries < 3 else None
    assert [row["prediction"] for row in rows(cli(RUN, "--json"))] == clean
    assert set(server.tries.values()) == {3}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_lasting_fault_is_never_scored_and_a_repeat_sends_only_what_is_missing(
    cli, server, fault
):
    last = []

    def break_the_fifth(request, tries):
        if len(server.tries) == 5:
            last[:] = [request["messages"]]
            return FAULTS[fault]

    server.fault = break_the_fifth
    failed = cli(RUN, "--set", "retries=2", "--set", "concurrency=1")
    assert (failed.status, failed.out) == (1, "")
    assert "in 3 tries" in failed.err
    assert not Path("runs/results").exists()
    assert_the_key_is_nowhere(failed)
    server.fault = lambda request, tries: None
    assert len(rows(cli(RUN, "--json"))) == 9
    assert server.tries.pop(json.dumps(last[0])) == 4
    assert list(server.tries.values()) == [1] * 8


def test_time_outs_and_waiting_as_asked(cli, server):
    server.fault = lambda request, tries: time.sleep(3) if tries == 1 else None
    assert cli(RUN, "--set", "timeout=0.5", "--set", "concurrency=9").status == 0
    assert min(server.tries.values()) >= 2
    times = {}
    server.retry_after = "0.3"
    server.tries.clear()
    server.fault = lambda request, tries: (
        times.setdefault(tries, time.monotonic()),
        429 if tries == 1 else None,
    )[1]
    assert cli(RUN, "--out", "other").status == 0
    assert times[2] - times[1] >= 0.3


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (401, "check the key in OPENAI_API_KEY"),
        (404, "HTTP 404"),
        ((200, completion("", "length")), "raise it"),
    ],
)
def test_what_cannot_pass_is_not_tried_again(cli, server, fault, said):
    server.fault = lambda request, tries: fault
    outcome = cli(RUN, "--set", "output_tokens=50")
    assert outcome.status == 1
    assert said in outcome.err
    assert set(server.tries.values()) == {1}
    assert_the_key_is_nowhere(outcome)


def test_a_reply_stopped_by_the_limit_is_kept_and_counted(cli, server):
    server.fault = lambda request, tries: (200, completion(f"it is {KEY}", "length"))
    outcome = cli(RUN, "--json")
    assert outcome.json["systems"][0]["shares"]["hit-limit"] == 100
    assert_the_key_is_nowhere(outcome)


def test_old_turns_are_dropped_until_the_endpoint_accepts_the_prompt(cli, server):
    refusal = 400, {"error": {"message": "This model's maximum context length is 9 tokens"}}
    server.fault = lambda request, tries: refusal if len(request["messages"]) > 6 else None
    found = rows(cli(RUN, "--json"))
    assert ["dropped-turns" in row["flags"] for row in found] == [False] * 5 + [True] * 4
    server.fault = lambda request, tries: refusal
    assert "alone fills the window" in cli(RUN, "--out", "other").err


def test_mistakes_send_nothing(cli, server, monkeypatch):
    address = f"127.0.0.1:{server.server_port}"
    assert KEY not in cli(RUN, "--set", f"base_url=http://me:{KEY}@{address}").mistake
    assert KEY not in cli(RUN, "--set", f"key_variable={KEY}").mistake
    assert KEY not in cli(RUN, "--set", f"api_key={KEY}").mistake
    assert "use an address such as" in cli(RUN, "--set", f"base_url={address}").mistake
    assert "variable OTHER_KEY" in cli(RUN, "--set", "key_variable=OTHER_KEY").mistake
    assert not server.requests
    monkeypatch.delenv("OPENAI_API_KEY")
    assert cli(RUN).status == 0
