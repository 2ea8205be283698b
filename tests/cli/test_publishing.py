"""What is written for publishing has nothing of the user's data, and none of their folders."""

import base64
import gzip
import re
from pathlib import Path

import pytest

from harness.store.selection import StoredResults
from tests.support import write_code, write_rows

BOT = """
    class Bot:
        def __init__(self, weights="", extras=()):
            self.text = open(weights).read()

        def generate(self, contexts):
            return [self.text] * len(contexts)
"""


@pytest.fixture
def private(cli):
    home = Path("home_of_jane doe").absolute()
    (home / "desk/documents").mkdir(parents=True)
    (home / "desk/documents/acme-logo.png").write_bytes(b"")
    dialogues = []
    for n in range(6):
        (home / f"desk/documents/acme-{n % 2}.md").write_text(f"# Acme deal {n % 2}\n\nAt nine.")
        turns = [
            {"role": "user", "content": f"When {n}?"},
            {"role": "assistant", "content": "Nine."},
        ]
        labels = {"customer": f"{n % 2}@example.test", "topic": f"acme {n % 3}"}
        dialogues.append({"messages": turns, "document": f"acme-{n % 2}", "labels": labels})
    write_rows(home / "desk/test.jsonl", dialogues)
    write_code(home / "bot.py", BOT)
    Path("run.toml").write_text(f"[set]\nextras = ['{home}/extra.bin']")
    for name in "ab":
        write_rows(home / name / "pred.jsonl", [{"prediction": name}] * 6)
        (home / name / "weights").write_text(name)
    files = [home / name / "pred.jsonl" for name in "ab"]
    models = [f"--model={home}/bot.py:Bot,weights={home}/{name}/weights" for name in "abc"]
    suite = "--metric=f1", "--suite", home / "desk"
    assert cli("run --config run.toml --out", Path("runs").absolute(), *suite, *models).status == 1
    assert cli("score", *files, *suite).status == 0


def leaks(path):
    text = f"{path}\n{Path(path).read_text()}"
    packed = re.findall(r'"(H4sI[^"]+)', text)  # a page's downloads and large tables
    text += "".join(gzip.decompress(base64.b64decode(each)).decode() for each in packed)
    return re.findall(r".{0,60}(?:jane|example\.test|acme|pytest).{0,30}", text, re.IGNORECASE)


def test_pages_and_tables(cli, private):
    outcome = cli("report --no-text -o public.html")
    assert "--text keeps them" in outcome.err
    assert leaks("public.html") == []
    page = Path("public.html").read_text()
    assert all(each in page for each in ("a/weights", "b/weights", "a/pred.jsonl", "b/pred.jsonl"))
    for table in ("scores", "pairs", "cost"):
        for form in ("md", "tex", "csv"):
            assert cli(f"report --table {table} -o t.{form}").status == 0
            assert leaks(f"t.{form}") == []
    baseline = next(name for name in StoredResults.open("runs").rows if "jane" in name)
    for name in ("t.tex", "t.svg"):
        outcome = cli(f"report -o {name} --baseline", baseline)
        assert (outcome.status, leaks(name), "jane" in outcome.err) == (0, [], False)
    assert "--text keeps them" in cli("report --table slices -o s.csv").err
    assert not Path("s.csv").exists() or leaks("s.csv") == []
    assert cli("report --table slices -o s.csv --text").status == 0
    assert "0@example.test" in Path("s.csv").read_text()


def test_leaderboard_entries(cli, private):
    assert cli("leaderboard add runs").status == cli("leaderboard build").status == 0
    files = [path for path in Path("leaderboards").rglob("*") if path.is_file()]
    assert len(files) >= 6
    assert [each for path in files for each in leaks(path)] == []


def test_a_public_data_sets_labels_stay(cli):
    cli("run --suite demo --model echo --metric f1")
    assert cli("report --table slices -o s.csv").status == 0
    assert "Mars" in Path("s.csv").read_text()
