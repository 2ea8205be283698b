"""Keys and tokens in a model's settings are never stored or shown."""

from pathlib import Path

import pytest
from hypothesis import given, strategies as st

from harness.credentials import hidden
from tests.endpoints import rows
from tests.support import write_code

BOT = """
    class Bot:
        def __init__(
            self, api_key="s3cret-a", token="", url="", fails=False,
            headers={"Authorization": "Basic s3cret-b", "Accept": "text"},
        ):
            self.text, self.fails = f"{len(api_key)} {len(token)} {len(url)}", fails and url

        def generate(self, contexts):
            if self.fails:
                raise OSError(f"no route to {self.fails}")
            return [self.text] * len(contexts)
"""
URL = "https://me:s3cret-c@bot.test/hook/s3cret-d-123456?t=s3cret-e#s3cret-f"
RUN = "run --suite demo --metric f1 --no-floors --json"


def test_no_secret_is_in_any_output_or_file(cli):
    write_code("bot.py", BOT)
    outcome = cli(RUN, "--model", "bot.py:Bot,token=s3cret-g", "--set", f"url={URL}")
    assert rows(outcome)[0]["prediction"] == f"8 8 {len(URL)}"
    assert "may be secret: api_key, token, url, headers" in outcome.json["plan"][0]["notes"][0]
    others = [
        cli(RUN, "--model", f"bot.py:Bot,fails=true,url={URL}"),
        cli(RUN, "--model", "bot.py:Bot,token=s3cret-g,fails=maybe"),
        cli("report --no-text -o public.html"),
        cli("report -o table.csv"),
        cli("leaderboard add runs"),
        cli("leaderboard build"),
    ]
    assert [each.status for each in others] == [1, 2, 0, 0, 0, 0]
    files = [path for path in Path().rglob("*") if path.is_file() and path.name != "bot.py"]
    everything = [each.out + each.err for each in (outcome, *others)]
    everything += [str(path) + path.read_text(errors="replace") for path in files]
    assert [text[:200] for text in everything if "s3cret" in text] == []


def test_another_secret_is_another_run(cli):
    write_code("bot.py", BOT)
    for token in ("ab", "abc"):
        outcome = cli(RUN, "--limit=9", "--model", f"bot.py:Bot,token={token}")
        assert rows(outcome)[0]["prediction"] == f"8 {len(token)} 0"


def test_a_secret_is_not_handed_to_slurm(cli):
    write_code("bot.py", BOT)
    outcome = cli(RUN, "--model", "bot.py:Bot,token=s3cret", "--executor", "slurm")
    assert "from the environment" in outcome.mistake


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, "hunter2") for name in ("password", "apiKey", "hf_token", "X-Api-Key", "auth")),
        *((name, "hunter2") for name in ("client_secret", "key", "openai_key", "retriever.token")),
        ("anything", "sk-hunter2hunter2hunter2"),
        ("anything", "Bearer hunter2hunter2"),
        ("anything", "from-the-environment-hunter2"),
        ("headers", '{"x-api-key": "hunter2"}'),
        ("dsn", "postgres://me:hunter2@db/main"),
        ("dsn", "host=db password=hunter2"),
        ("url", "bot.test/ask?token=hunter2"),
        ("urls", ["https://bot.test/?hunter2"]),
    ],
)
def test_what_is_hidden(name, value, monkeypatch):
    monkeypatch.setenv("BOT_TOKEN", "from-the-environment-hunter2")
    shown = hidden(name, value)
    assert "hunter2" not in str(shown)
    assert hidden(name, shown) == shown


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("max_tokens", "100"),
        ("output_tokens", "100"),
        ("eos_token", "</s>"),
        ("tokenizer", "13a"),
        ("sort_key", "title"),
        ("key_variable", "MY_KEY"),
        ("backbone", "google/flan-t5-base@7bcac572ce56db69c1ea7c8af255c5d7c9672fc2"),
        ("base_url", "http://127.0.0.1:8000/openai/v1"),
    ],
)
def test_what_is_not(name, value):
    assert hidden(name, value) == value


@given(
    st.lists(st.sampled_from([*"/?#&=@:,'\" ", "http://", "token", "A1b2C3d4E5f6G7"])).map("".join)
)
def test_hiding_twice_changes_nothing(text):
    once = hidden("url", text)
    assert hidden("url", once) == once
