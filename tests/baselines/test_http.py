"""`http:` against mock assistants on the loopback interface."""

import json
import time
from collections import defaultdict
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from harness.client.events import joined
from harness.client.templates import Template
from tests.endpoints import Raw, ServiceHandler, mock_endpoint, rows

RUN = "run --suite demo --limit 9 --metric f1 --no-floors --json --set backoff=0 --model"
SOURCES = [{"id": "a", "text": "We open at nine."}, {"id": 7, "text": "Closed on Sunday."}]
STORED = [{"id": "a", "text": "We open at nine."}, {"id": "7", "text": "Closed on Sunday."}]
SECRET = "made-up-0123456789"


@pytest.fixture
def bot(monkeypatch):
    with mock_endpoint(monkeypatch, ServiceHandler) as mock:
        mock.reply = lambda body: {"answer": "At nine.", "contexts": SOURCES}
        yield mock


def said(outcome):
    found = {json.dumps([row["prediction"], row.get("contexts")]) for row in rows(outcome)}
    (only,) = map(json.loads, found)
    return tuple(only)


def failure(outcome):
    assert outcome.status == 1
    assert not Path("runs/results").exists()
    return outcome.err.splitlines()[-1]


def events(*each):
    return Raw("".join(f"{event}\n\n" for event in each), "text/event-stream")


def test_a_bot_with_the_usual_fields_needs_no_setting(cli, bot):
    outcome = cli(RUN, bot.url)
    assert said(outcome) == ("At nine.", STORED)
    assert outcome.json["systems"][0]["name"] == bot.url
    longest = max(bot.requests, key=lambda body: len(body["messages"]))
    assert longest["messages"][-1] == {"role": "user", "content": longest["question"]}
    assert [each["role"] for each in longest["messages"]] == ["user", "assistant"] * 4 + ["user"]
    assert "Authorization" not in bot.headers[0]
    assert f"--model {bot.url}" in Path("runs/report.html").read_text()


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("http:localhost:1/chat", "http://localhost:1/chat"),
        ("http:https://localhost/chat,answer=a.b", "https://localhost/chat"),
        ("https://localhost/chat,request.k=3", "https://localhost/chat,request.k=3"),
        ("main=http://localhost/chat?v=2", "main"),
        ('http://localhost/c,template={"a":1,"b":"{{question}}"}', "http://localhost/c"),
    ],
)
def test_spellings(cli, typed, name):
    assert cli(RUN, typed, "--dry-run").json["plan"][0]["name"] == name


def test_a_template_and_paths(cli, bot):
    turns = "{{ history[].{who: role, said: content}}}"
    Path("t.json").write_text(json.dumps({"in": {"q": "Q: {{question}}", "past": turns}}))
    hits = [{"body": each["text"], "meta": {"file": each["id"]}} for each in SOURCES]
    bot.reply = lambda body: {"out": [{"say": "<think>Hm</think>At nine."}], "hits": hits}
    paths = "answer=out[0].say,contexts=hits,context_text=body,context_id=meta.file"
    outcome = cli(RUN, f"{bot.url},template=t.json,request.in.k=3,{paths}", "--set=concurrency=1")
    assert said(outcome) == ("At nine.", STORED)
    first, _, second = (each["in"] for each in bot.requests[:3])
    assert (first["past"], first["k"]) == ([], 3)
    assert second["past"][0] == {"who": "user", "said": first["q"].removeprefix("Q: ")}


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.sampled_from([*'"\\{},:&/#\né', "{{env.KEY}}", "{{question}}"])).map("".join))
def test_users_text_stays_text(text):
    sample, values = {"question": "?"}, {"question": text}
    body = Template({"q": "{{question}}", "p": ["<{{ question }}>"]}, sample, str).filled(values)
    assert body == {"q": text, "p": [f"<{text}>"]}
    address = Template("http://h/?q={{question}}", sample, str).filled_address(values)
    assert not set("&/#\n") & set(address.removeprefix("http://h/?q="))


def test_get_and_plain_text(cli, bot):
    bot.reply = lambda body: Raw("42", "text/plain")
    outcome = cli(RUN, f"{bot.url}?v=2,method=GET,request.q={{{{question}}}}")
    assert said(outcome) == ("42", None)
    assert bot.headers[0]["path"].startswith("/v1?v=2&q=")
    assert outcome.json["systems"][0]["counts"]["no-history"] == 8
    assert "set contexts=PATH" in outcome.err


STREAMS = {
    "answer=delta": events(
        'data: {"delta": "At"}',
        ": ping",
        'data: {"delta": " [1]."}',
        *[f"data: {json.dumps({'contexts': SOURCES})}"] * 2,
        "data: [DONE]",
    ),
    "contexts=sources": events(
        f"event: sources\ndata: {json.dumps(SOURCES)}", "data: At ", "data: [1]", "data: ."
    ),
    "retries=0": events("data: At [1]", "data: .", f"data: {json.dumps({'contexts': SOURCES})}"),
    "answer=t": Raw(
        "\n".join(map(json.dumps, [{"t": "At "}, {"t": "[1].", "contexts": SOURCES}])),
        "application/x-ndjson",
    ),
}


@pytest.mark.parametrize("setting", STREAMS)
def test_streams(cli, bot, setting):
    bot.reply = lambda body: STREAMS[setting]
    assert said(cli(RUN, f"{bot.url},{setting}")) == ("At [1].", STORED)


def test_a_stream_that_repeats_itself_is_read_once():
    assert joined(["At", "At ni", "At nine."]) == joined(["At ", "nine.", "At nine."]) == "At nine."
    assert joined(["1", "1"]) == "11"


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("answer=text", "answer=text finds no text"),
        ("answer=contexts", "answer=contexts finds no text"),
        ("answer=error", "answer=error is empty in every reply"),
        ("answer=contexts[].txt", "is empty in every reply"),
        ("contexts=sources", "contexts=sources finds nothing"),
        ("contexts=contexts[].txt", "finds nothing in any reply"),
        ("context_text=body", "context_text=PATH"),
        ("context_id=name", "finds no id"),
        ("tokens_read=a,tokens_written=b", "tokens_read=a finds nothing"),
    ],
)
def test_a_wrong_path_shows_the_replys_shape_and_does_so_again(cli, bot, setting, named):
    bot.reply = lambda body: {"answer": "At nine.", "error": "", "contexts": SOURCES}
    for _ in range(2):
        message = failure(cli(RUN, f"{bot.url},{setting}"))
        assert named in message
        assert '{answer: text, error: "", contexts: [{id: text, text: text}]}' in message


def test_a_reply_without_contexts_read_nothing_if_others_have_some(cli, bot):
    bot.reply = lambda body: {"answer": "a"} | ({"s": ["x"]} if len(body["messages"]) > 8 else {})
    found = [len(row["contexts"]) for row in rows(cli(RUN, f"{bot.url},contexts=s"))]
    assert found == [0] * 7 + [1] * 2
    bot.reply = lambda body: {"answer": "a", "s": []}
    assert said(cli(RUN, f"{bot.url},contexts=s")) == ("a", [])


@pytest.mark.parametrize(
    "fault",
    [
        Raw("busy", status=503),
        Raw('{"answer": "At'),
        Raw(""),
        {"error": "overloaded"},
        events('data: {"answer": "At"}', "event: error\ndata: overloaded"),
    ],
)
def test_a_fault_is_never_scored_and_a_repeat_sends_only_what_is_missing(cli, bot, fault):
    good = bot.reply
    bot.reply = lambda body: fault if len(bot.requests) > 4 else good(body)
    model = f"{bot.url},retries=1,concurrency=1,contexts=contexts"
    assert "in 2 tries" in failure(cli(RUN, model))
    bot.reply, bot.requests = good, []
    outcome = cli(RUN, f"{model},response_price=2")
    assert (said(outcome), len(bot.requests)) == (("At nine.", STORED), 5)
    assert outcome.json["systems"][0]["latency"]["responses"] == 9


@pytest.mark.parametrize(
    ("reply", "named"),
    [
        (Raw("<html>Sign in</html>", "text/html"), "text/html"),
        (Raw('{"detail": [{"loc": ["query"], "msg": "required"}]}', status=422), "query"),
        (Raw("", status=302, headers=[("Location", "/login")]), "HTTP 302"),
        (Raw("no", status=401), "key_variable=NAME"),
    ],
)
def test_what_cannot_pass_is_not_tried_again(cli, bot, reply, named):
    bot.reply = lambda body: reply
    assert named in failure(cli(RUN, f"{bot.url},concurrency=1"))
    assert len(bot.requests) == 1


@pytest.mark.parametrize("given_by_the_bot", [False, True])
def test_a_bot_that_keeps_the_history_hears_each_question_once_and_in_order(
    cli, bot, given_by_the_bot
):
    cli(RUN, bot.url)
    longest = max((e["messages"] for e in bot.requests), key=lambda m: (len(m), m[0]["content"]))
    heard = defaultdict(list)

    def remember(body):
        with bot.lock:
            session = body["session"] or str(len(heard))
            heard[session].append(body["q"])
        return {"answer": str(len(heard[session])), "session": session}

    bot.reply = remember
    model = f"{bot.url},request.q={{{{question}}}},request.session={{{{conversation}}}}"
    found = rows(cli(RUN, model + (",conversation=session" if given_by_the_bot else "")))
    # The two speakers of a conversation respond in turn, and each has a session.
    assert [row["prediction"] for row in found] == list("112233445")
    assert [each["content"] for each in longest[::2]] in heard.values()


def test_secrets_are_sent_and_never_kept(cli, bot, monkeypatch):
    for name in ("A", "B", "C"):
        monkeypatch.setenv(name, f"{name}-{SECRET}")
    monkeypatch.setenv("TENANT", "production")
    text = f"production A-{SECRET} B-{SECRET} C-{SECRET}"
    bot.reply = lambda body: Raw(
        json.dumps({"answer": text, "contexts": [text]}), headers=[("Set-Cookie", "s=1")]
    )
    model = f"{bot.url}?code={SECRET},key_variable=A,header.X-Api-Key=B,header.X-Tenant=TENANT"
    model += ",request.api_key={{env.C}}"
    outcomes = [cli(RUN, model)]
    assert said(outcomes[0])[0] == "production [key] [key] [key]"
    sent = bot.headers[-1]
    assert (sent["Authorization"], sent["X-Api-Key"]) == (f"Bearer A-{SECRET}", f"B-{SECRET}")
    assert (sent["path"], bot.requests[0]["api_key"]) == (f"/v1?code={SECRET}", f"C-{SECRET}")
    assert "Cookie" not in sent
    bot.reply = lambda body: Raw(text, status=400)
    outcomes += [cli(RUN, model), cli(RUN, f"{bot.url},header.X-Key={SECRET}")]
    outcomes.append(cli(RUN, bot.url.replace("//", f"//me:{SECRET}@")))
    assert [each.status for each in outcomes] == [0, 1, 2, 2]
    everything = [each.out + each.err for each in outcomes]
    everything += [f"{p}{p.read_bytes()}" for p in Path().rglob("*") if p.is_file()]
    assert [text[:200] for text in everything if SECRET in text] == []


def test_a_redirect_is_followed_only_within_the_host(cli, bot, monkeypatch):
    good = bot.reply
    moved = Raw("", status=307, headers=[("Location", "/v1/")])
    bot.reply = lambda body: moved if bot.headers[-1]["path"] == "/v1" else good(body)
    assert said(cli(RUN, f"{bot.url},concurrency=1", "--out=other"))[0] == "At nine."
    with mock_endpoint(monkeypatch, ServiceHandler) as other:
        bot.reply = lambda body: Raw("", status=307, headers=[("Location", other.url)])
        for model in (bot.url, f"openai:bot,base_url={bot.url}"):
            assert "nothing is sent on" in failure(cli(RUN, model))
        assert other.requests == []


def test_latency_leaves_out_the_queue_and_the_tries_that_failed(cli, bot):
    def reply(body):
        if len(bot.requests) == 1:
            return Raw("", status=429, headers=[("Retry-After", "0.5")])
        time.sleep(0.01)
        return {"answer": "a"}

    bot.reply = reply
    seconds = [row["seconds"] for row in rows(cli(RUN, f"{bot.url},concurrency=1"))]
    assert min(seconds) >= 0.01
    assert seconds[0] < 0.5


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ("request.q={{qestion}}", "did you mean 'question'"),
        ("request.q={{messages[].txt}}", "finds nothing"),
        ('template={"q": {{question}}}', "within quotes"),
        ('template={"q": "question"}', "has no {{question}}"),
        ("template=missing.json", "cannot read"),
        ("answer=a..b", "not a JMESPath"),
        ("header.X-Key=NOT_SET", "variable NOT_SET"),
        ("retriever=bm25", "unknown setting"),
        ("input_price=1", "give both"),
    ],
)
def test_mistakes_send_nothing(cli, bot, setting, named):
    assert named in cli(RUN, f"{bot.url},{setting}").mistake
    assert bot.requests == []
