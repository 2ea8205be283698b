"""Different things never share a name in a store, and one thing never has two."""

import csv
from pathlib import Path

import pytest

from tests.support import write_code, write_rows

FACTORY = """
    from functools import partial
    from harness import Metric
    from harness.metrics.metric import Statistic, ratio

    def over(size):
        return lambda prediction, example: len(prediction) > size

    def longer(size, prediction, example):
        return len(prediction) > size

    class Over(Statistic):
        name, columns, definition = "over", ("value", "examples"), "v1"
        def __init__(self, size):
            self.size = size
        def rows(self, outputs):
            return [(len(each) > self.size, 1) for each in outputs.predictions]

    over1, over999 = {}
"""


def scores(outcome):
    return {name: each["value"] for name, each in outcome.json["systems"][0]["scores"].items()}


def reported(cli):
    assert cli("report -o table.csv").status == 0
    with open("table.csv", encoding="utf-8-sig") as file:
        return {(row["system"], row["metric"]): float(row["value"]) for row in csv.DictReader(file)}


def predict(name, text="cat"):
    write_rows(name, [{"id": "a", "prediction": text, "reference": "cat"}])


@pytest.mark.parametrize(
    "made",
    [
        "over(1), over(999)",
        "partial(longer, 1), partial(longer, 999)",
        "(Metric('', (Over(n),), ratio) for n in (1, 999))",
    ],
)
def test_two_metrics_from_one_factory(cli, made):
    predict("a.jsonl")
    write_code("m.py", FACTORY.format(made))
    outcome = cli("score a.jsonl --metric m.py:over1 --metric m.py:over999 --json")
    assert scores(outcome) == {"m.py:over1": 1, "m.py:over999": 0}


@pytest.fixture
def namesakes():
    predict("p.jsonl")
    for folder, value in (("a", 1), ("b", 2)):
        Path(folder).mkdir()
        write_code(f"{folder}/m.py", "from size import N\ndef f(prediction, example): return N")
        write_code(f"{folder}/size.py", f"N = {value}")


def test_metrics_in_two_files_of_one_name(cli, namesakes):
    outcome = cli("score p.jsonl --metric a/m.py:f --metric b/m.py:f --metric ./a/m.py:f --json")
    assert scores(outcome) == {"a/m.py:f": 1, "b/m.py:f": 2}


def test_such_metrics_in_two_commands(cli, namesakes):
    assert scores(cli("score p.jsonl --metric a/m.py:f --json")) == {"m.py:f": 1}
    for _ in range(2):
        assert scores(cli("score p.jsonl --metric b/m.py:f --json")) == {"b/m.py:f": 2}
    assert reported(cli) == {("p", "m.py:f"): 1, ("p", "b/m.py:f"): 2}


def test_files_of_one_name_are_two_systems(cli, monkeypatch):
    predict("run1/pred.jsonl")
    predict("run2/pred.jsonl", "dog")
    cli("score run1/pred.jsonl --metric em")
    with monkeypatch.context() as inside:
        inside.chdir("run2")
        cli("score pred.jsonl --metric em --out ../runs")
    expected = {("pred (run1/pred.jsonl)", "em"): 100, ("pred (run2/pred.jsonl)", "em"): 0}
    assert reported(cli) == expected


def test_one_file_under_several_spellings_is_one_system(cli):
    predict("run1/pred.jsonl", "dog")
    Path("latest").symlink_to("run1")
    spellings = ["run1/pred.jsonl", "latest/pred.jsonl", Path("run1/../run1/pred.jsonl").absolute()]
    together = cli("score --metric em --json", *spellings).json
    assert (len(together["systems"]), "are one file" in together["notes"][-1]) == (1, True)
    predict("run1/pred.jsonl")
    for spelling in spellings:
        cli("score --metric em", spelling)
    assert reported(cli) == {("pred", "em"): 100}


def test_the_same_holds_for_adapters(cli, monkeypatch):
    run = "run --suite demo --limit 9 --metric avg-len --no-floors --model"
    for folder, text in (("a", "x"), ("b", "x y")):
        Path(folder).mkdir()
        write_code(f"{folder}/m.py", f"class M:\n def generate(s, c): return ['{text}'] * len(c)")
        with monkeypatch.context() as inside:
            inside.chdir(folder)
            cli(run, "m.py:M", "--out", "../runs")
    cli(run, f"{Path.cwd()}/a/m.py:M")
    assert reported(cli) == {("M (a/m.py:M)", "avg-len"): 1, ("M (b/m.py:M)", "avg-len"): 2}


def test_a_metric_of_one_report_is_in_no_later_one(cli):
    cli("run --suite demo --limit 18 --model echo --model lookup")
    first = Path(cli("report").out.strip()).read_text()
    assert "distinct-2" in Path(cli("report --metric distinct-2").out.strip()).read_text()
    assert cli("compare echo lookup --metric em").status == 0
    assert Path(cli("report").out.strip()).read_text() == first
