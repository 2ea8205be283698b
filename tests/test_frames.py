"""Results in Python: pandas frames, and a table in a notebook."""

import dataclasses
import json
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import harness
from tests.studies import add_systems, backwards, demo_examples
from tests.support import write_code, write_rows
from tests.test_docs import blocks

DICE = """
    import random

    class Dice:
        samples = True

        def generate(self, contexts):
            return [" ".join(random.sample(c.document.text.split(), 5)) for c in contexts]
"""
PICKY = """
    from harness import Failed, Metric, Statistic, ratio

    class Picky(Statistic):
        def rows(self, outputs):
            for place, _ in enumerate(outputs.predictions):
                yield Failed("no") if place == 3 else None if place % 2 else (1 / 3, 1)

    picky = Metric("Every other example", (Picky(),), ratio)
"""
HOSTILE = "<img src=x onerror=alert(1)> $x$ &amp;"


@pytest.fixture
def result():
    write_code("dice.py", DICE)
    write_code("picky.py", PICKY)
    metrics = ["f1", "bleu-2", "distinct-1", "ppl", "picky.py:picky"]
    models = ["dice.py:Dice", "echo"]
    return harness.run(
        "demo", models=models, seeds=[1, 2**62 + 1], metrics=metrics, floors=False, limit=90
    )


@pytest.mark.parametrize("table", ["scores", "pairs", "slices", "examples"])
def test_a_frame_has_the_numbers_of_the_csv(result, table):
    harness.write_report(output="table.csv", table=table, text=True)
    stored = harness.load_comparison().frame(table)
    text = {name: "str" for name in stored if stored[name].dtype == "str"}
    saved = pd.read_csv("table.csv", dtype=text | {"seed": "Int64"})
    for name in text.keys() & saved.keys():  # a spreadsheet is told which cells are text
        saved[name] = saved[name].str.removeprefix("'")
    assert len(saved) > 3
    pd.testing.assert_frame_equal(stored[saved.columns], saved, check_exact=True)
    if table != "pairs":  # whose sides follow the order of the systems
        shutil.rmtree("runs")
        own = result.frame(table).sort_values("system", kind="stable", ignore_index=True)
        pd.testing.assert_frame_equal(
            own, stored.sort_values("system", kind="stable", ignore_index=True)
        )


def test_the_frames_agree_with_the_json_and_each_other(result):
    printed = json.loads(Path("runs/scores.json").read_text())
    assert printed == json.loads(json.dumps(result.to_dict()))
    assert "comparers" not in {*printed, *dataclasses.asdict(result)}
    scores = result.frame().set_index(["system", "metric"])
    assert scores["value"].to_dict() == {
        (system["name"], metric): score["value"]
        for system in printed["systems"]
        for metric, score in system["scores"].items()
    }
    assert result.frame("pairs")["delta"].tolist() == [g["delta"] for g in printed["comparisons"]]
    seeds = result.frame("seeds").query("metric == 'f1'")
    assert seeds["seed"].tolist() == [1, 2**62 + 1, pd.NA]
    examples = result.frame("examples")
    means = examples.groupby(["system", "seed"], dropna=False)["f1"].mean()
    assert means.tolist() == pytest.approx(seeds["value"].tolist())
    assert examples[["distinct-1", "ppl"]].isna().all(axis=None)
    assert examples["picky.py:picky"].tolist()[:2] == [
        1 / 3,
        pytest.approx(float("nan"), nan_ok=True),
    ]
    assert examples["failed"].dropna().tolist() == ["picky.py:picky"] * 3


def test_types_do_not_depend_on_what_is_missing():
    rows = [{"id": "007", "prediction": "a", "reference": "b"}]
    result = harness.score(write_rows("1.jsonl", rows), metrics="total")
    scores, pairs = result.frame(), result.frame("pairs")
    assert set(scores[["value", "low", "high", "sd"]].dtypes.astype(str)) == {"float64"}
    assert set(scores[["system", "suite", "preset", "oracle"]].dtypes.astype(str)) == {"str"}
    assert (pairs.empty, pairs["p"].dtype, pairs["significant"].dtype) == (True, float, bool)
    assert result.frame("examples")[["id", "system"]].to_numpy().tolist() == [["007", "1"]]
    assert result.frame("slices").empty
    assert result.frame("checks").empty
    assert result.frame("cost")["system"].tolist() == ["1"]
    with pytest.raises(harness.InputError, match="did you mean 'pairs'"):
        result.frame("pair")


def test_a_store_is_read_without_a_change_and_a_copy_says_what_it_lacks(result):
    before = {path: path.stat().st_mtime_ns for path in Path("runs").rglob("*")}
    Path("dice.py").unlink()
    assert set(harness.load_comparison(models="Dice").frame("examples")["system"]) == {
        "Dice",
        "echo",
    }
    assert before == {path: path.stat().st_mtime_ns for path in Path("runs").rglob("*")}
    copy = pickle.loads(pickle.dumps(result))
    assert copy.frame().equals(result.frame())
    with pytest.raises(harness.InputError, match="load_comparison"):
        copy.frame("examples")


def test_a_plan_and_a_failed_run_have_frames_too():
    plan = harness.run("demo", models="echo", metrics="f1", dry_run=True)
    assert all(plan.frame(name).empty for name in ("scores", "pairs", "slices", "examples"))
    assert "generate" in plan._repr_html_()
    write_code(
        "bad.py", "class Bad:\n    def generate(self, contexts):\n        raise OSError('<i>')"
    )
    with pytest.raises(harness.SystemsFailed) as failed:
        harness.run("demo", models=["echo", "bad.py:Bad"], metrics="f1", floors=False, limit=9)
    assert failed.value.comparison.frame()["system"].tolist() == ["echo"]
    assert "Bad failed" in failed.value.comparison._repr_html_()
    assert "<i>" not in failed.value.comparison._repr_html_()


def test_a_gate_has_frames_of_just_the_listed_examples(open_page):
    add_systems(old=lambda n, e: backwards(e), new=lambda n, e: "" if n == 100 else "no")
    ids = [each.id for each in demo_examples()[100:300]]
    Path("ids.csv").write_text("\n".join(["id", *ids]))
    changes = harness.compare_systems("old", "new.jsonl", ids="ids.csv", at_least={"f1": 50})
    assert "scored" not in changes.to_dict()
    examples = changes.frame("examples")
    assert examples["id"].tolist() == ids * 2
    means = examples.groupby("system")["f1"].mean()
    (pair,) = changes.frame("pairs").query("metric == 'f1'").itertuples()
    assert (pair.delta, pair.drop) == (pytest.approx(means["new"] - means["old"]), True)
    assert changes.frame()["partial"].all()
    assert changes.frame("slices").empty
    assert changes.frame("thresholds")["met"].tolist() == [False]
    Path("cell.html").write_text(changes._repr_html_(), "utf-8")
    text = open_page("cell.html").inner_text("body")
    assert (text.count("DROP"), text.count("MISSED")) == (2, 1)
    whole = harness.compare_systems("old.jsonl", "new.jsonl", suite="demo", metrics="f1")
    assert set(whole.frame("slices")["system"]) == {"old", "new"}


def test_a_notebook_shows_users_text_as_text(open_page):
    result = add_systems(**{HOSTILE: lambda n, e: backwards(e), "weak": lambda n, e: "no"})
    Path("cell.html").write_text(f"<meta charset=utf-8>{result._repr_html_()}", "utf-8")
    page = open_page("cell.html")
    name, f1, _ = page.locator(".mathjax_ignore tbody tr").first.locator("td").all_inner_texts()
    assert (name, f1[:7]) == (HOSTILE, "*100.00")
    assert not page.locator("img, script, style").count()


def test_the_manuals_examples_run(capsys):
    exec("".join(blocks("python.md", "python")), {})
    assert "bleu-4" in capsys.readouterr().out


def test_pandas_is_imported_only_for_a_frame():
    code = (
        "import sys, harness; r = harness.run('demo', models='echo', metrics='f1', limit=9); "
        "r._repr_html_(); assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
