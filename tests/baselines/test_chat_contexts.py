"""A chat model's `contexts` are what was in its prompt, and it is credited with no other."""

from pathlib import Path

import pytest

from baselines.chat.prompts import Material, Prompt
from harness.records import Chunk, Context, Turn
from harness.systems.selection import choose
from tests.endpoints import completion, mock_endpoint, rows

CHUNKS = tuple(Chunk(f"Fact {word} " * 5 + "ends.", word) for word in ("a", "b", "c", "d", "e"))
SEARCH = "run --suite demo_multidoc --limit 6 --metric f1 --metric recall@1 --no-floors --json"


@pytest.fixture
def server(monkeypatch):
    with mock_endpoint(monkeypatch) as mock:
        yield mock


def asked(chunks):
    return Context("1", (Turn("user", "What?"),), "agent", chunks=chunks)


def answer(spec, chunks):
    (variant,) = choose([spec], {})[0].variants(None, [1], "cpu")
    return variant.build().generate([asked(chunks)])[0]


def test_all_of_a_suites_chunks_are_read_or_none(server):
    assert answer("openai:m", CHUNKS).contexts == list(CHUNKS)
    assert f"[5] {CHUNKS[4].text}" in server.requests[0][0]["messages"][0]["content"]
    assert answer("openai:m", ()).contexts == []
    assert "no passages" in server.requests[1][0]["messages"][0]["content"]


def test_with_nothing_to_read_there_is_no_prompt(server):
    assert answer("openai:m", None).contexts is None
    assert server.requests[0][0]["messages"] == [{"role": "user", "content": "What?"}]


def test_what_was_cut_is_not_among_the_contexts(server, tiny_chat_model):
    too_long = 400, {"error": {"code": "context_length_exceeded"}}
    server.fault = lambda request, _: too_long if "Fact d" in str(request) else None
    found = answer("openai:m", CHUNKS)
    prompt = server.requests[-1][0]["messages"][0]["content"]
    assert found.contexts == [each for each in CHUNKS if each.text in prompt] != []
    long = Chunk("word " * 5000, "long")
    (read,) = answer(f"hf:{tiny_chat_model},output_tokens=2", (long, *CHUNKS)).contexts
    assert (read.id, read.text) == ("long", long.text[: len(read.text)])
    assert 0 < len(read.text) < len(long.text)


@pytest.mark.parametrize(
    ("source", "read"),
    [
        ("{{ passages[1].text | upper }}", [CHUNKS[1]]),
        ("{{ passages[0].text[:6] }}", [Chunk("Fact a", "a")]),
        ("{{ passages | map(attribute='document') | join }}", []),
        ("Be brief.", []),
    ],
)
def test_nor_is_what_the_prompt_does_not_show(source, read):
    Path("p.jinja").write_text(source)
    prompt = Prompt(Path("p.jinja"))
    assert prompt.contexts(prompt.fitted(Material.of(asked(CHUNKS), 3), lambda _: True)) == read


def test_a_service_that_is_shown_no_passages_gets_no_credit_for_ours(cli, server):
    ours = cli(SEARCH, "--model", "openai:m")
    assert "recall@1" in ours.json["systems"][0]["scores"]
    assert {len(row["contexts"]) for row in rows(ours)} == {3}
    Path("p.jinja").write_text("Be brief.")
    for prompt, first in (("p.jinja", "system"), ("none", "user")):
        own = cli(SEARCH, "--model", f"openai:m,prompt={prompt}")
        assert list(own.json["systems"][0]["scores"]) == ["f1"]
        assert server.requests[-1][0]["messages"][0]["role"] == first
        assert not any({"contexts", "passages"} & row.keys() for row in rows(own))
    named = cli(SEARCH, "--model", "openai:m,prompt=none,retriever=bm25")
    assert "no retriever of ours" in named.err
    assert list(named.json["systems"][0]["scores"]) == ["f1"]
    assert "prompt=none" in cli(SEARCH, "--model", "openai:m,retriever=none").mistake


def test_such_a_service_may_name_its_own(cli, server):
    server.fault = lambda *_: (200, completion("a") | {"citations": [{"content": "Own."}]})
    outcome = cli(SEARCH, "--model", "openai:m,prompt=none,contexts=citations")
    assert rows(outcome)[0]["contexts"] == [{"text": "Own.", "id": None}]
