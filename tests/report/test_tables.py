import csv
from pathlib import Path

import pytest

import harness
from harness.metrics.overlap import WordF1
from harness.report.contents import TABLES
from tests.studies import by_quality, fill, good_and_bad
from tests.support import write_code, write_rows

SAYS = "class Says:\n def __init__(self, text='hi'): self.text = text\n"
SAYS += " def generate(self, contexts): return [self.text] * len(contexts)"


def scored(*names):
    rows = [{"prediction": text, "reference": "a cat"} for text in ("cat", "dog")]
    return harness.score([write_rows(f"{name}.jsonl", rows) for name in names], metrics=["f1"])


def written(name, **options):
    return harness.write_report(output=name, **options).read_text("utf-8-sig")


def rows(**options):
    table = csv.DictReader(written("t.csv", **options).splitlines())
    return [(row["system"], row["examples"], row["metric"]) for row in table]


def run(model, **options):
    return harness.run("demo", models=[model], **{"metrics": ["f1"], "floors": False} | options)


def test_names_stay_text():
    scored("<unk> & <b>", "50% & $5_a", "=1+1", "a|b")
    assert r"\textless{}unk\textgreater{} \& \textless{}b\textgreater{} &" in written("t.tex")
    assert r"50\% \& \$5\_a &" in written("t.tex")
    assert r"| \<unk\> \& \<b\> | **50.00** [0.00, 100.00] |" in written("t.md", intervals=True)
    assert r"| a\|b |" in written("t.md")
    assert ("'=1+1", "2", "f1") in rows()


def test_a_report_gathers_earlier_commands_and_prefers_the_whole_split():
    run("echo")
    run("generic")
    run("echo", metrics=["em"])
    run("lookup", limit=9)
    assert rows() == [("echo", "360", "f1"), ("echo", "360", "em"), ("generic", "360", "f1")]
    assert rows(limit=9) == [("lookup", "9", "f1")]


def test_other_settings_get_a_row_and_newer_code_replaces_older():
    write_code("says.py", SAYS)
    run("says.py:Says")
    run("says.py:Says", settings={"text": "no"})
    write_code("says.py", SAYS.replace("[self.text]", "['It is about']"))
    newest = run("says.py:Says").systems[0].scores["f1"].value
    assert [name for name, *_ in rows()] == ["Says", "Says (text=no)"]
    assert f"| Says | **{newest:.2f}** " in written("t.md")
    assert len(rows(models=["Says (text=no)"])) == 1


def test_scores_with_different_signatures_are_not_ranked_together(monkeypatch):
    scored("old")
    monkeypatch.setattr(WordF1, "definition", "v2")
    scored("new")
    page = written("report.html")
    assert "different signatures are not compared" in page
    assert '<td class="leads"' not in page
    assert '<td class="leads"' in written("report.html", metrics=["f1"])


def test_mistakes(cli):
    run("echo")
    assert "end it with one of" in cli("report -o a.doc").mistake
    assert "it has --suite demo --split test" in cli("report --suite cmu_dog").mistake
    assert "did you mean 'echo'" in cli("report --model eco").mistake
    next(Path("runs/results").iterdir()).write_text("{")
    assert "is damaged" in cli("report").mistake


@pytest.mark.parametrize("table", sorted(TABLES.keys() - {"published", "brevity", "sweep"}))
def test_every_table_in_every_form(table):
    good_and_bad()
    harness.export_sheets("sheets", items=18)
    fill(by_quality)
    harness.import_sheets("sheets")
    harness.correct_with("f1", criterion="fluency")
    markdown, latex = (written(name, table=table) for name in ("t.md", "t.tex"))
    rules = markdown.count("\n|:--")
    assert 0 < markdown.count("\n| ") - rules <= latex.count(" \\\\") - latex.count("\\toprule")
    header, *records = csv.reader(written("t.csv", table=table).splitlines())
    assert {len(record) for record in records} == {len(header)}


def test_a_table_that_these_results_lack(cli):
    run("echo")
    assert "have no human table" in cli("report --table human -o t.md").mistake
    assert "did you mean 'slices'" in cli("report --table slice -o t.md").mistake
