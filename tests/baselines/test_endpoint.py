"""`openai:` against a mock server on the loopback interface."""

import json
import re
import threading
import time
from pathlib import Path

import pytest

from harness.client.reasoning import split_reasoning
from tests.endpoints import KEY, completion, mock_endpoint, rows

RUN = "run --suite demo --model openai:mock/model:7b --limit 9 --metric f1 --no-floors"
RUN += " --set backoff=0"


@pytest.fixture
def server(monkeypatch):
    with mock_endpoint(monkeypatch) as mock:
        yield mock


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


def error(status, code=None, message="no", **more):
    return status, {"error": {"message": message, "code": code, **more}}


def texts(outcome):
    return {(row["prediction"], *row["flags"]) for row in rows(outcome)}


def test_the_openai_key_goes_only_where_it_was_meant_to(cli, server, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: private\nauthorization: Bearer private")
    monkeypatch.setenv("OTHER", "another-key")
    outcome = cli(RUN, "--set", f"base_url={server.url}", "--json")
    assert KEY not in str(server.headers)
    assert "private" not in str(server.headers)
    assert f"sends no key to {server.url}" in outcome.err
    assert "sends no key" in outcome.json["plan"][0]["notes"][0]
    named = cli(RUN, "--set", f"base_url={server.url}", "--set", "key_variable=OTHER")
    assert f"sends the key in OTHER to {server.url}" in named.err
    assert server.requests[-1][1] == "Bearer another-key"
    server.fault = lambda request, tries: 401
    assert "no key was sent" in cli(RUN, "--set", f"base_url={server.url}").err


@pytest.mark.parametrize(
    ("url", "gets_it"),
    [
        ("https://api.openai.com/v1", True),
        ("https://eu.api.openai.com/v1", True),
        ("https://Gateway.test:443/team/v1/", True),
        ("https://gateway.test/other/v1", False),
        ("http://gateway.test/team/v1", False),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com:8443/v1", False),
        ("https://api.openai.com.example.test/v1", False),
        ("https://notapi.openai.com/v1", False),
    ],
)
def test_the_plan_says_which_key_goes_where(cli, monkeypatch, url, gets_it):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.test/team/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    plan = cli(RUN, "--set", f"base_url={url}", "--dry-run").out
    assert ("sends the key in OPENAI_API_KEY" in plan) == gets_it


@pytest.mark.parametrize(
    "content",
    [
        "<think>Hours?\nNine.</think> We open at nine.",
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": "Hours?"}]},
            {"type": "reasoning", "text": "Nine."},
            {"type": "text", "text": "We open "},
            {"type": "text", "text": "at nine."},
        ],
    ],
)
def test_only_the_answer_is_scored(cli, server, content):
    server.fault = lambda request, tries: (200, completion(content))
    assert texts(cli(RUN, "--json")) == {("We open at nine.", "reasoning")}


@pytest.mark.parametrize(
    ("text", "answer", "reasoned"),
    [
        ("Hours? </think>\n\nNine.", "Nine.", True),
        ("\n<THINKING>a</THINKING><think>b</think>Nine.", "Nine.", True),
        ("[THINK]a[/THINK]Nine.", "Nine.", True),
        ("<think>a</think><answer>Nine.</answer>", "Nine.", True),
        ("<|channel|>analysis<|message|>a<|end|><|channel|>final<|message|>Nine.", "Nine.", True),
        ("<think>\n\n</think>\n\nNine.", "Nine.", False),
        ("<think>and it never ends", "", True),
        ("Write <think>a</think> first.", "Write <think>a</think> first.", False),
        ("I think so.", "I think so.", False),
    ],
)
def test_the_forms_of_reasoning(text, answer, reasoned):
    assert split_reasoning(text) == (answer, reasoned)


@pytest.mark.parametrize(
    "filtered",
    [
        error(400, "content_filter"),
        error(400, "content_policy_violation"),
        error(400, innererror={"code": "ResponsibleAIPolicyViolation"}),
        error(403, 403, "Your input was flagged for violence"),
        (200, completion(None, "content_filter")),
        (200, {"choices": [{"finish_reason": "content_filter"}]}),
    ],
)
def test_a_filtered_example_is_an_empty_counted_output(cli, server, filtered):
    server.fault = lambda request, tries: filtered if len(request["messages"]) == 2 else None
    counts = cli(RUN, "--json").json["systems"][0]["counts"]
    assert (counts["filtered"], counts["empty"], len(server.requests)) == (1, 1, 9)


def test_fields_that_the_endpoint_refuses_give_way(cli, server):
    def refuse(*fields):
        def fault(request, tries):
            for name in filter(request.__contains__, fields):
                return error(400, "unsupported_parameter", param=name)

        server.fault = fault

    refuse("max_tokens", "temperature")
    outcome = cli(RUN, "--set", "output_tokens=70", "--set", "concurrency=1", "--json")
    assert outcome.json["systems"][0]["counts"]["no-temperature"] == 9
    assert (server.requests[-1][0]["max_completion_tokens"], len(server.requests)) == (70, 11)
    refuse("max_tokens", "max_completion_tokens")
    assert cli(RUN, "--set", "output_tokens=70", "--json").json["systems"][0]["counts"]["no-limit"]
    server.fault = lambda request, tries: error(400, message="temperature must be at most 2")
    assert "at most 2" in cli(RUN, "--set", "temperature=9").err


def test_any_field_of_the_request_can_be_set(cli, server):
    Path("run.toml").write_text("[set]\nrequest.min_p = 0.1")
    fields = "reasoning_effort=none", 'stop=["a", "b"]', "request.template.enable_thinking=false"
    outcome = cli(RUN, *(f"--set={each}" for each in fields), "--config", "run.toml", "--json")
    sent = {"reasoning_effort": "none", "stop": ["a", "b"], "template": {"enable_thinking": False}}
    assert (sent | {"min_p": 0.1}).items() <= server.requests[0][0].items()
    assert outcome.json["systems"][0]["overrides"]["request.reasoning_effort"] == "none"
    assert "generate" in cli(RUN, "--set", "reasoning_effort=low", "--reuse", "--dry-run").out
    assert "read whole" in cli(RUN, "--set", "request.stream=true").mistake
    assert "did you mean 'concurrency'" in cli(RUN, "--set", "concurency=2").mistake


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        (error(429, "insufficient_quota"), "out of quota"),
        (error(429, type="insufficient_quota"), "out of quota"),
        (error(200, "insufficient_quota"), "out of quota"),
        (error(402), "out of quota"),
        (error(403, "model_not_found"), "has access to that model"),
        (error(403), "has access to that model"),
        (error(404, "model_not_found"), "check the name mock/model:7b"),
    ],
)
def test_an_errors_code_gives_its_remedy_at_once(cli, server, fault, remedy):
    server.fault = lambda request, tries: fault
    outcome = cli(RUN)
    assert (outcome.status, set(server.tries.values())) == (1, {1})
    assert remedy in outcome.err
    assert "check the key" not in outcome.err


@pytest.mark.parametrize(
    "fault", [error(400, "context_length_exceeded"), error(500, type="exceed_context_size_error")]
)
def test_a_prompt_is_too_long_by_the_errors_code_alone(cli, server, fault):
    server.fault = lambda request, tries: fault if len(request["messages"]) > 6 else None
    assert cli(RUN, "--json").json["systems"][0]["counts"]["dropped-turns"] == 4


def test_the_default_limit_cuts_no_answer_and_no_prompt(cli, server):
    def write(text, tokens):
        def fault(request, tries):
            whole = request.get("max_tokens", tokens) >= tokens
            return 200, completion(text, "stop") if whole else completion(text[:9], "length")

        server.fault = fault

    write("A long answer.", 1500)
    assert texts(cli(RUN, "--json")) == {("A long answer.",)}
    write("<think>At great length.</think>Nine.", 9000)
    assert texts(cli(RUN, "--json")) == {("Nine.", "reasoning")}
    small_window = error(400, "context_length_exceeded")
    server.fault = lambda request, tries: small_window if "max_tokens" in request else None
    assert not any(row["flags"] for row in rows(cli(RUN, "--json")))


def test_the_terminal_and_the_gate_count_outputs_that_were_cut(cli, server):
    cli(RUN.replace("openai:", "whole=openai:"))
    server.fault = lambda request, tries: (200, completion("turn", "length"))
    for printed in (cli(RUN.replace("openai:", "cut=openai:")).out, cli("compare whole cut").out):
        assert re.search(r"9 outputs[^.]*(cut|output_tokens)", printed)


@pytest.mark.parametrize(("text", "reason"), [("<think>a</think>", "stop"), ("<think>a", "length")])
def test_reasoning_without_an_answer_is_an_empty_output(cli, server, text, reason):
    reply = 200, completion(text, reason)
    server.fault = lambda request, tries: reply if len(request["messages"]) == 2 else None
    counts = cli(RUN, "--json").json["systems"][0]["counts"]
    assert (counts["empty"], counts["reasoning"]) == (1, 1)
