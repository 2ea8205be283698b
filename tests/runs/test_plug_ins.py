import sys
from pathlib import Path

import pytest

import harness
from harness import usercode
from harness.metrics import own
from harness.metrics.catalog import METRICS
from harness.suites.catalog import SUITES
from harness.systems.selection import SYSTEMS
from tests.support import to_run, values, write_code, write_rows

PLUGS = """
import dataclasses, torch
from harness.suites.demo import DEMO

class Hello:
    '''Says hello.'''
    def generate(self, contexts):
        return ["hello"] * len(contexts)

def letters(prediction, example):
    return len(prediction)

def crashes(prediction, example):
    return 1 / 0

SMALL = dataclasses.replace(DEMO, split="valid", metrics=("f1",))
"""
POINTS = """
[harness.models]
hello = plugs:Hello
exits = exits:Model
[harness.metrics]
letters = plugs:letters
crashes = plugs:crashes
lost = plugs:absent
[harness.suites]
small = plugs:SMALL
wrong = plugs:Hello
"""


@pytest.fixture
def installed(monkeypatch):
    folder = Path("site-packages/plugs-1.dist-info").absolute()
    folder.mkdir(parents=True)
    (folder / "METADATA").write_text("Name: plugs\nVersion: 1\n")
    (folder / "entry_points.txt").write_text(POINTS)
    write_code("site-packages/plugs.py", PLUGS + "import neighbour\n")
    write_code("site-packages/neighbour.py", "")
    write_code("site-packages/exits.py", "raise SystemExit('no licence')")
    monkeypatch.syspath_prepend(folder.parent)

    def forget():
        for registry in (SYSTEMS, METRICS, SUITES):
            vars(registry).pop("_entry_points", None)
        sys.modules.pop("plugs", None)

    forget()
    yield
    forget()


def test_entry_points_may_be_plain_classes_and_functions(installed):
    result = harness.run("small", models="hello", metrics=["letters", "f1"], floors=False)
    assert (result.split, values(result["hello"])["letters"]) == ("valid", 5)
    options = {"models": "hello", "metrics": "letters", "floors": False, "dry_run": True}
    write_code("site-packages/neighbour.py", "VERSION = 2")
    assert to_run(harness.run("small", **options)) == {"hello": []}
    write_code("site-packages/plugs.py", PLUGS.replace('"hello"', '"hi"'))
    assert to_run(harness.run("small", **options)) == {"hello": ["generate", "score"]}


def test_a_broken_plug_in_names_itself_and_stops_no_other(cli, installed):
    listed = cli("list").out
    assert "Says hello." in listed
    for name in (
        "model 'exits' (exits:Model)",
        "metric 'lost' (plugs:absent)",
        "suite 'wrong' (plugs:Hello)",
    ):
        assert f"BROKEN: the plug-in {name}" in listed
    assert "no licence" in cli("run --suite demo --model exits").mistake
    outcome = cli("run --suite small --model hello --metric crashes --metric letters")
    assert outcome.status == 1
    assert "the metric crashes failed: ZeroDivisionError" in outcome.err
    assert ["hello", "5.00"] in map(str.split, outcome.out.splitlines())


def test_a_suite_and_a_metric_from_a_file(cli):
    Path("code").mkdir()
    write_code("code/Mine.py", PLUGS)
    options = {"models": "code/Mine.py:Hello", "metrics": "code/Mine.py:letters", "floors": False}
    result = harness.run("code/Mine.py:SMALL", **options)
    assert (result.suite, values(result["Hello"])) == ("Mine.py:SMALL", {"Mine.py:letters": 5})
    write_code("code/Mine.py", PLUGS.replace("len(prediction)", "7"))
    assert "score" in to_run(harness.run("code/Mine.py:SMALL", dry_run=True, **options))["Hello"]
    assert "not a harness.Suite" in cli("run --suite code/Mine.py:Hello").mistake
    assert (
        "must be a function"
        in cli("run --suite demo --model echo --metric code/Mine.py:Hello").mistake
    )


def test_a_report_shows_a_functions_values_without_running_its_file():
    write_code("mine.py", PLUGS)
    harness.run("demo", models="mine.py:Hello", metrics="mine.py:letters", floors=False)
    own._loaded.clear()
    write_code("mine.py", "raise SystemExit")
    assert "| Hello | 5.00 " in harness.write_report(output="t.md").read_text()


def test_score_finishes_the_other_metrics(cli):
    write_code("mine.py", PLUGS)
    write_rows("a.jsonl", [{"prediction": "cat", "reference": "cat"}])
    outcome = cli("score a.jsonl --metric mine.py:crashes --metric f1")
    assert (outcome.status, "100.00" in outcome.out) == (1, True)


def test_an_adapter_can_ask_for_retrieved_passages():
    write_code(
        "top.py",
        """
        from harness import Prediction

        class Top:
            uses_retriever = True
            def generate(self, contexts):
                return [Prediction(c.retrieved[0].passage.text, grounding="fee") for c in contexts]
        """,
    )
    models = [
        "top.py:Top",
        "gold=top.py:Top,oracle=passage",
        "dense=top.py:Top,retriever=dpr",
        "bm25",
    ]
    result = harness.run(
        "demo_multidoc",
        models=models,
        preset="smoke",
        metrics=["recall@1", "knowledge-f1", "grounding-f1"],
    )
    assert values(result["Top"])["recall@1"] == values(result["bm25"])["recall@1"]
    assert (result["gold"].oracle, values(result["gold"])["knowledge-f1"]) == ("passage", 100)
    assert values(result["Top"])["grounding-f1"] > 0
    assert result["dense"].preset == "smoke"


def test_a_library_that_is_named_by_mistake_is_not_watched(cli):
    assert "must be a class" in cli("run --suite demo --model json:JSONDecoder").mistake
    assert usercode.code_of("json").watch.files() == {}
