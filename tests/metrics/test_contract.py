"""A metric with settings, explanations and examples that it skips, written in one file."""

import pytest

from tests.support import write_code, write_rows

NUMBERS = """
    import re
    from dataclasses import dataclass

    from harness import Explained, Failed, Metric, Statistic, percentage


    @dataclass(frozen=True)
    class Numbers(Statistic):
        digits: int = 1

        def rows(self, outputs):
            for said, example in zip(outputs.predictions, outputs.examples):
                pattern = rf"[0-9]{{{self.digits},}}"
                wanted = set(re.findall(pattern, example.references[0]))
                missed = sorted(wanted - set(re.findall(pattern, said)))
                if said == "timeout":
                    yield Failed("no answer")
                elif wanted:
                    yield Explained([not missed, 1], f"missed {missed}")
                else:
                    yield None


    numbers = Metric("Responses with the reference's numbers", (Numbers(),), percentage)
"""
METRIC = "numbers_kept.py:numbers"
# 8 references with a short number, 12 with a long one, and 10 with none.
REFERENCES = ["gate 4"] * 8 + ["room 217"] * 12 + ["upstairs"] * 10


@pytest.fixture(autouse=True)
def _metric_file():
    write_code("numbers_kept.py", NUMBERS)


def write_system(name, said):
    rows = enumerate(zip(said, REFERENCES, strict=True))
    write_rows(f"{name}.jsonl", [{"id": n, "prediction": p, "reference": r} for n, (p, r) in rows])


def test_settings_are_typed_and_skipped_examples_leave_the_score(cli):
    write_system("a", ["gate 4"] * 8 + ["room 217"] * 3 + ["room 9"] * 19)
    found = cli(f"score a.jsonl --metric {METRIC} --metric {METRIC},digits=2 --json").json
    every, long = found["systems"][0]["scores"].values()
    assert (every["value"], every["examples"]) == (pytest.approx(55), 20)
    assert (long["value"], long["examples"]) == (25, 12)
    assert every["signature"] != long["signature"]
    assert "n=20" in cli(f"score a.jsonl --metric {METRIC}").out
    assert "digits cannot be 'two'" in cli(f"score a.jsonl --metric {METRIC},digits=two").mistake
    assert "did you mean 'digits'" in cli(f"score a.jsonl --metric {METRIC},digit=2").mistake


def test_a_pair_is_compared_where_neither_failed(cli):
    write_system("a", ["timeout"] * 2 + REFERENCES[2:])
    write_system("b", ["no"] * 2 + REFERENCES[2:])
    found = cli(f"score a.jsonl b.jsonl --metric {METRIC} --json").json
    a, b = (each["scores"][METRIC] for each in found["systems"])
    assert (a["value"], a["examples"], a["failed"], b["value"]) == (100, 18, 2, 90)
    assert [(gap["delta"], gap["examples"]) for gap in found["comparisons"]] == [(0, 18)]


def test_many_failures_leave_no_score(cli):
    write_system("a", ["timeout"] * 4 + REFERENCES[4:])
    outcome = cli(f"score a.jsonl --metric {METRIC} --metric f1")
    assert outcome.status == 1
    assert "4 of 30 examples failed, such as: no answer" in outcome.err
    assert "f1" in outcome.out


def test_the_report_has_the_explanations(cli, open_page):
    write_system("a", ["gate 5"] * 30)
    cli(f"score a.jsonl --metric {METRIC}")
    assert cli(f"report --metric {METRIC}").status == 0
    assert "missed ['4']" in open_page("runs/report.html").locator("#examples").inner_text()
