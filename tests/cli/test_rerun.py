"""`store export --rerun`: a reader gets the same scores, and nothing that is private."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import harness
from harness.commands.rerun.screening import line_of_folder, line_of_secret
from tests.endpoints import KEY, completion, mock_endpoint
from tests.studies import demo_examples
from tests.support import values, write_code, write_rows

BOT = """
    import random
    from pathlib import Path

    from helper import last_words

    class Bot:
        def __init__(self, size=2, extra=(), opening="prompts/opening.txt", note=None):
            self.size, self.extra, self.note = size, list(extra), note
            self.opening = Path(opening).read_text()
            self.closing = (Path(__file__).parent / "closing.toml").read_text().split('"')[1]

        def fit(self, training):
            self.word = random.Random(training.seed).choice(["the", "is", "of", "moons"])

        def generate(self, contexts):
            fixed = [self.opening, self.word, *self.extra, self.closing, "it " * self.note]
            return [" ".join([*fixed, *last_words(each, self.size)]) for each in contexts]
"""
READER = """
    from pathlib import Path

    class Reader:
        def __init__(self, token=""):
            self.text = "".join(Path(name).read_text() for name in NAMES)

        def generate(self, contexts):
            return [self.text] * len(contexts)
"""
RUN = "run --suite demo --metric f1 --limit 30 --no-floors"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def reader_of(**files):
    for name, text in files.items():
        write(name, text)
    write_code("reader.py", f"{READER}\n    NAMES = {list(files)}\n")


@pytest.fixture(autouse=True)
def _project(tmp_path, monkeypatch, _own_folder):
    (tmp_path / "private-project").mkdir()
    monkeypatch.chdir(tmp_path / "private-project")


@pytest.fixture
def export(cli):
    """Gives the listing, and the texts under `rerun/` by name."""

    def call(*more):
        outcome = cli("store export -o ../export.zip --rerun", *more)
        assert outcome.status == 0, outcome.err
        with zipfile.ZipFile("../export.zip") as packed:
            names = [each for each in packed.namelist() if each.startswith("rerun/")]
            files = {each.removeprefix("rerun/"): packed.read(each).decode() for each in names}
        assert "private-project" not in str(files)
        return outcome.err, files

    return call


def rerun_elsewhere(monkeypatch):
    """With the project gone. Gives the script's outcome."""
    project = Path.cwd()
    shutil.unpack_archive("../export.zip", "../reader")
    monkeypatch.chdir("../reader")
    shutil.rmtree(project)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path}
    return subprocess.run(["sh", "rerun/run.sh"], env=environment, capture_output=True, text=True)


def scores(store):
    return {each.name: values(each) for each in harness.load_comparison(store).systems}


def test_a_reader_gets_the_same_scores_in_an_empty_folder(cli, export, monkeypatch):
    write("models/helper.py", "def last_words(c, n):\n    return c.turns[-1].text.split()[-n:]\n")
    write("models/closing.toml", 'text = "a planet"')
    write("prompts/opening.txt", "it has")
    write_code("models/bot.py", BOT)
    write("../lib/asks.py", "def long(prediction, example):\n    return len(prediction)\n")
    write("run.toml", 'suite = "demo"\nseeds = [3, 4]\n[set]\nextra = ["two", "km"]\nnote = 2\n')
    bot, metric = Path("models/bot.py").resolve(), Path("../lib/asks.py").resolve()
    options = f"--model {bot}:Bot,size=3 --metric f1 --metric {metric}:long --limit 60"
    assert cli(f"run --config run.toml {options}").status == 0
    before = scores("runs")
    listing, files = export()
    included = ["models/bot.py", "models/helper.py", "models/closing.toml", "prompts/opening.txt"]
    for name in [*included, "outside-1/asks.py", "run.toml"]:
        assert f"project/{name}" in files
        assert f"  {name}\n" in listing
        assert f"- {name}\n" in files["README.md"]
    assert "Left out" not in listing
    shutil.rmtree("../lib")
    done = rerun_elsewhere(monkeypatch)
    assert done.returncode == 0, done.stderr
    assert scores("rerun/project/runs") == scores(".") == before
    assert len(before) == 5
    assert before["Bot,size=3"]["f1"] > 0


def test_a_sweep_is_repeated_with_every_file_of_its_grid(cli, export):
    write("a/prompt.txt", "it is the")
    write("../b/prompt.txt", "no")
    source = "class Bot:\n    def __init__(self, prompt=''): self.text = open(prompt).read()\n"
    write("bot.py", source + "    def generate(self, each): return [self.text] * len(each)")
    grid = f"prompt={Path('a/prompt.txt').resolve()},{Path('../b/prompt.txt').resolve()}"
    assert cli(RUN, "--model", "bot.py:Bot", "--sweep", grid, "--select", "f1").status == 0
    _, files = export()
    assert "--sweep prompt=a/prompt.txt,outside-1/prompt.txt --select f1 " in files["run.sh"]
    assert files["project/outside-1/prompt.txt"] == "no"


def test_an_export_without_the_option_is_as_before_and_a_merge_takes_both(cli, export):
    reader_of()
    cli(RUN, "--model", "reader.py:Reader")
    export()
    assert cli("store export -o ../plain.zip").err == ""
    plain, full = (set(zipfile.ZipFile(f"../{n}.zip").namelist()) for n in ("plain", "export"))
    assert {each.partition("/")[0] for each in plain} == {"store.json", "results", "stages"}
    assert {each.partition("/")[0] for each in full ^ plain} == {"rerun"}
    assert [harness.merge_results(f"../{n}.zip", "../all") for n in ("export", "plain")] == [1, 0]
    assert not list(Path("../all").rglob("*.py"))
    assert "give both" in cli("store export -o a.zip --include reader.py").mistake


def test_versions_are_those_of_the_run(cli, export, monkeypatch):
    write("reader.py", "import bs4\nclass Bot:\n    def generate(self, c): return ['a'] * len(c)")
    with monkeypatch.context() as patch:
        patch.setattr("platform.python_version", lambda: "3.11.0")
        cli(RUN, "--model", "reader.py:Bot")
    _, files = export()
    assert "# python 3.11.0\n" in files["requirements.txt"]
    assert "\nbeautifulsoup4==" in files["requirements.txt"]
    assert "harness==" not in files["requirements.txt"]
    assert {e["versions"]["python"] for e in json.loads(files["stages.json"]).values()} == {
        "3.11.0"
    }


def test_code_that_has_changed_is_left_out_and_not_run_in_its_place(cli, export, monkeypatch):
    reader_of(**{"prompt.txt": "the moon"})
    cli(RUN, "--model", "old=reader.py:Reader")
    write("prompt.txt", "it is a planet")
    cli(RUN, "--model", "new=reader.py:Reader")
    before = scores("runs")
    listing, files = export("--include", "prompt.txt")
    assert files["project/prompt.txt"] == "it is a planet"
    assert "command 1: prompt.txt is left out, as it has changed" in listing
    assert rerun_elsewhere(monkeypatch).returncode == 1
    assert scores("rerun/project/runs") == {"new": before["new"]}


def test_secrets_data_and_folders_go_only_when_asked_for(cli, export):
    quote = max((each.references[0] for each in demo_examples()), key=len)
    private = {
        ".env": "A=private-1",
        "config.yaml": "db:\n  password:\n    private-2",
        "secrets.toml": "a = 'private-3'",
        "faq.txt": "private-4",
        "paths.toml": "cache = '/home/me/private-5'",
        "prompt.j2": f"As in: {quote} private-6",
    }
    reader_of(**private)
    cli("run --suite demo --metric f1 --no-floors --model reader.py:Reader")
    cli(RUN, "--model", "keyed=reader.py:Reader,token=private-7")
    listing, files = export()
    assert "private-" not in listing + str(files)
    assert all(f"  {name}: " in listing for name in private)
    assert "a secret among its settings is hidden" in listing
    assert "[ -e faq.txt ]" in files["run.sh"]
    _, files = export("--include", ".")
    assert {n for n in private if f"project/{n}" in files} == {"faq.txt", "prompt.j2"}
    _, files = export("--include", ".env")
    assert files["project/.env"] == "A=private-1"


def test_a_folder_of_data_and_scored_files_go_when_asked_for(cli, export, monkeypatch):
    write("desk/documents/fees.md", "The fee is ten pounds.")
    write("desk/.env", "A=1")
    write(
        "desk/questions.csv", "id,question,answer\na,The fee?,Ten pounds\nb,How much?,It is ten\n"
    )
    write("ids.csv", "id\na\n")
    write_rows("-mine.jsonl", [{"id": "a", "prediction": "Ten euros"}])
    harness.run(Path("desk").resolve(), models="extract", metrics="f1", ids="ids.csv")
    harness.score("-mine.jsonl", suite="desk", metrics="f1", ids="ids.csv")
    before = scores("runs")
    listing, files = export()
    assert "pounds" not in str(files)
    assert "command 1 needs desk, ids.csv" in listing
    listing, files = export("--include", "desk", "--include", "ids.csv", "--include=./-mine.jsonl")
    assert "desk/ (2 files)" in listing
    assert "project/desk/.env" not in files
    done = rerun_elsewhere(monkeypatch)
    assert done.returncode == 0, done.stderr
    assert scores("rerun/project/runs") == before


def test_a_prompt_and_a_rubric_go_and_neither_key_nor_address(cli, export, monkeypatch):
    write("ask.txt", "Answer from: {{ document }}")
    write("tone.toml", '[criteria.tone]\nquestion = "Kind?"\nscale = [1, 2]\n')
    replies = {"small": "Hello.", "big": '{"reason": "It is.", "answer": 2}'}
    with mock_endpoint(monkeypatch) as server:
        server.fault = lambda request, tries: (200, completion(replies[request["model"]]))
        judge = f"judge,model=openai:big,rubric=tone.toml,base_url={server.url}"
        model = 'openai:small,prompt=ask.txt,request.stop=["a"]'
        first = cli("run --suite demo --limit 9 --no-floors", "--model", model, "--metric", judge)
        assert first.status == 0, first.err
        asked = sorted(json.dumps(request) for request, _ in server.requests)
        server.requests.clear()
        listing, files = export()
        assert {"project/ask.txt", "project/tone.toml"} <= files.keys()
        assert not [text for text in files.values() if KEY in text or "127.0.0.1" in text]
        assert "needs $OPENAI_BASE_URL" in listing
        done = rerun_elsewhere(monkeypatch)
    assert done.returncode == 0, done.stderr
    assert sorted(json.dumps(request) for request, _ in server.requests) == asked


def test_a_released_store_has_commands_too(export):
    shutil.unpack_archive(Path(__file__).parents[1] / "stores" / "0.2.0.zip")
    _, files = export()
    assert "--preset smoke --seed 1" in files["run.sh"]
    assert "# harness 0.2.0" in files["requirements.txt"]


@pytest.mark.parametrize(
    ("source", "secret"),
    [
        ('API_KEY = "hunter2"', True),
        ('self.password: str = "hunter2"', True),
        ('def f(a, token="hunter2", b=1): pass', True),
        ('Client(api_key="hunter2")', True),
        ('headers = {"Authorization": "Basic abc"}', True),
        ('os.environ["HF_TOKEN"] = "hunter2"', True),
        ('os.getenv("DB_PASSWORD", "hunter2")', True),
        ('token = given or "hunter2"', True),
        ('connect("postgres://me:hunter2@db/x")', True),
        ('Client("a1b2c3d4e5f6a7b8c9d0e1f2a3b4")', True),
        ("# password: hunter2", True),
        ('api_key = os.environ["OPENAI_API_KEY"]', False),
        ('Client(token=token, max_tokens=50, eos_token="</s>")', False),
        ('sorted(rows, key=len); headers = {"Authorization": f"Bearer {key}"}', False),
        ('load("a/B-135M", revision="a1b2c3d4e5f6a7b8c9d0e1f2a3b4")', False),
    ],
)
def test_what_is_taken_for_a_secret_in_code(source, secret):
    assert line_of_secret(f"import os\n{source}", is_python=True) == (2 if secret else None)


def test_what_is_taken_for_a_folder(tmp_path):
    named = [f'open("{tmp_path}/a")', "sqlite:////home/me/a.db", r"C:\\Users\\me\\a"]
    others = ["#!/usr/bin/env python", "https://a.test/home/page", 'post("/v1/chat")', "a/home/b"]
    assert [line_of_folder(each) for each in named + others] == [1] * 3 + [None] * 4
