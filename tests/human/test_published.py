import csv
from pathlib import Path

import pytest

from tests.mtrag import rated, write_rated

RUN = "run --suite mtrag_rated --data rated.json --metric rouge-l"


def table(cli, name, store="runs"):
    assert cli(f"report {store} --table {name} -o table.csv").status == 0
    return list(csv.DictReader(Path("table.csv").read_text("utf-8-sig").splitlines()))


def test_a_run_reports_the_rated_systems_and_their_ratings(cli):
    write_rated(rated())
    systems = cli(f"{RUN} --no-floors --json").json["systems"]
    assert [each["name"] for each in systems] == ["reference", "good", "bad"]
    page = Path("runs/report.html").read_text()
    assert "These ratings come with the data." in page
    assert "harness score" not in page
    assert cli(f"{RUN} --model echo --redo echo").status == 0
    cli("store export runs -o runs.zip")
    cli("store merge runs.zip --out merged")
    for store in ("runs", "merged"):
        means = [(row["system"], float(row["value"])) for row in table(cli, "human", store)]
        assert means == [("reference", 4), ("good", 3.75), ("bad", 1.25)]
    (correlation,) = table(cli, "correlations")
    assert (correlation["metric"], correlation["responses"]) == ("rouge-l", "24")
    assert float(correlation["by_response"]) > 0.8


def test_a_limited_run_has_only_the_ratings_of_its_examples(cli):
    write_rated(rated())
    cli(f"{RUN} --no-floors --limit 4")
    assert {row["examples"] for row in table(cli, "human")} == {"4"}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda file: file["evaluations"].pop(), "answered by bad"),
        (lambda file: file["evaluations"].append(file["evaluations"][0]), "the model and the task"),
        (lambda file: file["documents"].pop(0), "'d0-0' is not among the documents"),
        (lambda file: file["metrics"][1]["values"].pop(), "4 is not on the scale 1, 2, 3"),
        (lambda file: file.pop("evaluations"), "tasks alone are for mtrag_un"),
    ],
)
def test_a_faulty_file_is_refused(cli, damage, message):
    damage(content := rated())
    write_rated(content)
    assert message in cli(RUN).mistake


def test_the_references_never_lead_however_few_they_are(cli):
    write_rated(rated())
    assert "reference (not ranked)" in cli(f"{RUN} --no-floors").out
