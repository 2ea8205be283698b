import csv
from pathlib import Path

from tests.support import write_code, write_rows

METRIC = """
    import harness

    class Length(harness.Statistic):
        def rows(self, outputs):
            for text in outputs.predictions:
                yield {"skip": None, "fail": harness.Failed("no")}.get(text, (len(text), 1))

    length = harness.Metric("Characters", (Length(),), harness.ratio)
"""


def rows_of(cli):
    assert cli("report --table examples -o each.csv").status == 0
    return list(csv.reader(Path("each.csv").read_text("utf-8-sig").splitlines()))


def test_a_cell_is_blank_where_its_metric_has_no_value_and_ids_stay_text(cli):
    said = {"/home/faq/a": "red", "007": "skip", "=1+1": "fail"} | {f"x{n}": "a" for n in range(30)}
    write_rows(
        "bot.jsonl", [{"id": n, "prediction": t, "reference": "red"} for n, t in said.items()]
    )
    write_code("own.py", METRIC)
    cli("score bot.jsonl --metric em --metric distinct-1 --metric own.py:length")
    assert rows_of(cli)[:4] == [
        ["id", "system", "em", "distinct-1", "own.py:length", "failed"],
        ["/home/faq/a", "bot", "100.0", "", "3.0", ""],
        ["'007", "bot", "0.0", "", "", ""],
        ["'=1+1", "bot", "0.0", "", "", "own.py:length"],
    ]
    assert "--no-text" in cli("report --table examples --no-text -o each.csv").mistake


def test_each_seed_has_its_own_rows(cli):
    write_code(
        "own.py",
        """
        class Seeded:
            def fit(self, training):
                self.seed = training.seed

            def generate(self, contexts):
                return ["word " * self.seed] * len(contexts)
        """,
    )
    run = "run --suite demo --limit 9 --no-floors --metric avg-len --model"
    cli(f"{run} echo")
    assert rows_of(cli)[0] == ["id", "system", "avg-len"]
    cli(f"{run} own.py:Seeded --seed 1 --seed 2")
    header, *rows = rows_of(cli)
    assert header == ["id", "system", "seed", "avg-len"]
    assert {tuple(row[2:]) for row in rows if row[1] == "Seeded"} == {("1", "1.0"), ("2", "2.0")}
    assert [row[2] for row in rows if row[1] == "echo"] == [""] * 9
