"""A user's code is run again when anything that it imported or opened has changed."""

import json
import shutil
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest

from harness.store.outputs import read_predictions
from tests.support import write_rows

RUN = "run --suite demo --limit 9 --metric f1 --no-floors --json"
MINE = f"{RUN} --model adapters/mine.py:Mine"


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))


def adapter(answer, top="", folder="adapters"):
    write(
        f"{folder}/mine.py",
        f"""
        import importlib, multiprocessing, os, sqlite3, sys
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path

        HERE = Path(__file__).parent
        sys.path.insert(0, str(HERE.parent))
        {top}

        def in_a_process(how, work):
            with multiprocessing.get_context(how).Pool(1) as pool:
                return pool.apply(work)

        class Mine:
            def generate(self, contexts):
                return [str({answer}) for _ in contexts]
        """,
    )


def said(result):
    folders = (Path(each["folders"]["predictions"]) for each in result["systems"])
    return [read_predictions(folder)[0]["prediction"] for folder in folders]


def to_run(result):
    return result["plan"][0]["to_run"]


@pytest.mark.parametrize(
    ("file", "content", "top", "answer"),
    [
        ("mylib/core.py", "TEXT = '{}'", "from mylib import core", "core.TEXT"),
        ("mylib/core.py", "TEXT = '{}'", "", "importlib.import_module('mylib.core').TEXT"),
        ("adapters/reply", "{}", "TEXT = (HERE / 'reply').read_text()", "TEXT"),
        ("adapters/reply", "{}", "", "(HERE / 'reply').read_text()"),
        ("data/reply", "{}", "", "open('data/reply').read()"),
        ("reply", "{}", "", "ThreadPoolExecutor().submit(Path('reply').read_text).result()"),
        ("reply", "{}", "", "in_a_process('fork', Path('reply').read_text)"),
        ("kb/{}", "", "", "max(os.listdir('kb'))"),
        ("kb/{}.faq", "", "", "max(each.stem for each in Path().rglob('*.faq'))"),
    ],
)
def test_an_edit_is_redone(cli, file, content, top, answer):
    adapter(answer, top)
    for text in ("one", "two"):
        write(file.format(text), content.format(text))
        outcome = cli(MINE)
        assert said(outcome.json) == [text]
        assert to_run(cli(MINE).json) == []
    assert f"{Path(file.partition('{')[0]).name} has changed" in outcome.err


def test_in_new_processes_and_in_a_copy_of_the_project():
    def run(folder):
        command = [sys.executable, "-m", "harness", *MINE.split(), "--out", Path("runs").absolute()]
        return json.loads(subprocess.check_output(command, cwd=folder, stderr=subprocess.DEVNULL))

    adapter("core.TEXT", "from mylib import core", "first/adapters")
    write("first/mylib/core.py", "TEXT = 'one'")
    assert said(run("first")) == ["one"]
    shutil.copytree("first", "second")
    assert to_run(run("second")) == []
    write("second/mylib/core.py", "TEXT = 'two'")
    assert said(run("second")) == ["two"]


def test_what_raises_no_event_is_found_in_the_source(cli, monkeypatch):
    top = "size = os.stat(HERE / 'weights' / 'v1' / 'w.onnx').st_size"
    adapter("(os.path.exists(HERE / 'extra.txt'), os.getenv('MOOD'), size)", top)
    write("adapters/weights/v1/w.onnx", "a")
    assert said(cli(MINE).json) == ["(False, None, 1)"]
    write("adapters/extra.txt", "")
    assert said(cli(MINE).json) == ["(True, None, 1)"]
    monkeypatch.setenv("MOOD", "sad")
    assert said(cli(MINE).json) == ["(True, 'sad', 1)"]
    write("adapters/weights/v1/w.onnx", "ab")
    assert said(cli(MINE).json) == ["(True, 'sad', 2)"]


def test_a_link_that_is_pointed_elsewhere(cli):
    adapter("(Path('latest').resolve() / 'reply').read_text()")
    for version in ("one", "two"):
        write(f"{version}/reply", version)
        Path("latest").unlink(missing_ok=True)
        Path("latest").symlink_to(version)
        assert said(cli(MINE).json) == [version]


def test_a_spawned_process_cannot_be_watched_and_so_is_asked_again(cli):
    adapter("TEXT", "")
    source = Path("adapters/mine.py").read_text()
    write("adapters/mine.py", source + "TEXT = in_a_process('spawn', os.getcwd)")
    assert cli(MINE).status == 0
    assert "runs another program" in cli(MINE, "--dry-run").json["plan"][0]["notes"][0]


def test_a_database(cli):
    adapter("sqlite3.connect('kb').execute('pragma user_version').fetchone()[0]")
    for version in (1, 2):
        with closing(sqlite3.connect("kb")) as database:
            database.execute(f"pragma user_version = {version}")
        assert said(cli(MINE).json) == [str(version)]


def test_what_it_only_writes_or_never_reads_changes_nothing(cli):
    adapter("Path('log.txt').write_text('asked')")
    cli(MINE)
    write("log.txt", "cleared")
    write("adapters/unused.py", "")
    assert to_run(cli(MINE).json) == []


def test_a_file_that_it_made_and_then_read(cli):
    adapter("Path('made').read_text()", "os.path.exists('made') or Path('made').write_text('one')")
    assert said(cli(MINE).json) == ["one"]
    assert to_run(cli(MINE).json) == []
    write("made", "two")
    assert said(cli(MINE).json) == ["two"]


def test_two_copies_of_a_project_keep_their_own_modules(cli):
    for name in ("old", "new"):
        answer = "core.TEXT + importlib.import_module('beside').TEXT"
        adapter(answer, "from mylib import core", f"{name}/adapters")
        write(f"{name}/mylib/core.py", f"TEXT = '{name}'")
        write(f"{name}/adapters/beside.py", f"TEXT = '{name}'")
    models = [f"--model={name}={name}/adapters/mine.py:Mine" for name in ("old", "new")]
    assert said(cli(RUN, *models).json) == ["oldold", "newnew"]


def test_a_module_that_was_already_imported(cli, monkeypatch):
    write("lib/shared_words.py", "TEXT = 'one'")
    monkeypatch.syspath_prepend("lib")
    __import__("shared_words")
    adapter("TEXT", "from shared_words import TEXT")
    assert said(cli(MINE).json) == ["one"]
    write("lib/shared_words.py", "TEXT = 'two'")
    assert said(cli(MINE).json) == ["two"]
    del sys.modules["shared_words"]


def test_rows_from_before_an_edit_are_not_resumed(cli):
    adapter("Path('reply').read_text() if len(_.turns) < 4 else Path('late').read_text()")
    write("reply", "one")
    assert cli(MINE).status == 1
    write("reply", "two")
    write("late", "two")
    folder = Path(cli(MINE).json["systems"][0]["folders"]["predictions"])
    assert {row["prediction"] for row in read_predictions(folder)} == {"two"}


def test_a_training_is_redone_and_its_old_seeds_leave_the_row(cli):
    write(
        "learner.py",
        """
        class Learner:
            def fit(self, training):
                self.text = open("extra").read()
            def save(self, folder):
                (folder / "text").write_text(self.text)
            def load(self, folder):
                self.text = (folder / "text").read_text()
            def generate(self, contexts):
                return [self.text] * len(contexts)
        """,
    )
    write("extra", "the planet")
    cli(RUN, "--model=learner.py:Learner", "--seed=1", "--seed=2")
    assert "2 seeds" in Path(cli("report -o t.md").out.strip()).read_text()
    write("extra", "other")
    assert "extra has changed since" in cli("chat Learner --document Jupiter").mistake
    assert said(cli(RUN, "--model=learner.py:Learner", "--seed=1").json) == ["other"]
    assert "2 seeds" not in Path(cli("report -o t.md").out.strip()).read_text()


def test_redo_covers_the_rest(cli):
    adapter("os.urandom(9).hex()")
    first = said(cli(MINE).json)
    again = cli(MINE, "--redo", "Mine")
    assert "--redo names it" in again.err
    assert first != said(again.json) == said(cli(MINE).json)
    assert to_run(cli(MINE, "--redo", "f1").json) == ["score"]
    assert "did you mean 'Mine'" in cli(MINE, "--redo", "Mien").mistake


def test_a_metric_is_watched_too(cli):
    write_rows("a.jsonl", [{"prediction": "a", "reference": "a"}])
    write("m.py", "def f(prediction, example): return int(open('value').read())")
    found = []
    for value in "12":
        write("value", value)
        found.append(cli("score a.jsonl --metric m.py:f --json").json["systems"][0]["scores"])
    assert [each["m.py:f"]["value"] for each in found] == [1, 2]
    assert found[0]["m.py:f"]["signature"] != found[1]["m.py:f"]["signature"]
