"""Files as people save them give the clean file's scores, or a line that names the cause."""

import csv
import io
import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, strategies as st

import harness
from harness.errors import InputError
from harness.userfiles.predictions import PredictionFile
from harness.userfiles.row import MAX_TEXT_CHARACTERS
from tests.support import values, write_rows

TEXTS = ["NA", "null", "None", "007", "8.6/10", "wasn’t Amélie", 'say "hi", then; go', "a\nb", ""]
ROWS = [
    {"id": f"0{number}", "prediction": text, "reference": f"{text} ok"}
    for number, text in enumerate(TEXTS)
]


def delimited(delimiter=",", rows=ROWS, header=("id", "prediction", "reference")):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([header, *(row.values() for row in rows)])
    return text.getvalue()


def read(name, content):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    sheet = PredictionFile.read(Path(name), "prediction")
    return {name: row.text("prediction") for name, row in sheet.rows.items()}


FORMS = {
    "plain.csv": delimited(),
    "semicolons.csv": delimited(";"),
    "tabs.tsv": delimited("\t"),
    "bom.csv": delimited().encode("utf-8-sig"),
    "wide.txt": delimited("\t").encode("utf-16"),
    "windows.csv": delimited().encode("cp1252"),
    "titled.csv": "My predictions, run 3\n\n,,\n" + delimited() + "\n,,\n",
    "CAPITALS.CSV": delimited(header=[" ID", "Prediction ", "REFERENCE"]),
    "resorted.csv": delimited(rows=ROWS[::-1]),
    "list.json": json.dumps(ROWS, indent=2),
    "lines.json": "\r\n\r\n".join(json.dumps(row, ensure_ascii=False) for row in ROWS),
    "bom.jsonl": "\n".join(map(json.dumps, ROWS)).encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_keeps_the_text(name):
    assert read(name, FORMS[name]) == {row["id"]: row["prediction"] for row in ROWS}


@pytest.mark.parametrize("first", ['"Hello" he said', '"Hello'])
def test_quotes_in_an_unquoted_tsv_are_text(first):
    content = f'id\tprediction\n1\t{first}\n2\tbye"\n'
    assert read("raw.tsv", content) == {"1": first, "2": 'bye"'}


@pytest.mark.parametrize("separator", ["\n", "\r\n", "\u2028", "\x85"])
def test_a_line_break_inside_an_output_is_one_row_and_a_space(separator):
    row = {"id": "1", "prediction": f"good-{separator}film{separator}", "reference": "good- film"}
    Path("a.jsonl").write_text(json.dumps(row, ensure_ascii=False))
    Path("b.csv").write_bytes(delimited(rows=[row]).encode())
    for system in harness.score(["a.jsonl", "b.csv"], metrics=["bleu-2", "em"]).systems:
        assert (system.examples, values(system)) == (1, {"bleu-2": 100, "em": 100})


def test_rows_join_by_id():
    def scores(predictions, references):
        given = write_rows(
            "p.jsonl", [{k: r[k] for k in ("id", "prediction")} for r in predictions]
        )
        key = write_rows("r.jsonl", [{k: r[k] for k in ("id", "reference")} for r in references])
        return harness.score(given, references=key).systems[0].scores

    expected = harness.score(write_rows("own.jsonl", ROWS)).systems[0].scores
    assert scores(ROWS[::-1], ROWS) == scores(ROWS, ROWS[::-1]) == expected


def test_an_export_with_predictions_added_scores_as_the_model_does(cli):
    rows = [json.loads(line) for line in cli("data export --suite demo").out.splitlines()]
    write_rows("mine.jsonl", [r | {"prediction": r["history"][-1]["text"]} for r in rows[::-1]])
    Path("lines.txt").write_text("".join(row["history"][-1]["text"] + "\n" for row in rows))
    echo = harness.run("demo", models=["echo"]).systems[0]
    mine, lines = harness.score(["mine.jsonl", "lines.txt"], suite="demo").systems
    assert mine.scores == lines.scores == echo.scores
    assert "ppl" not in mine.scores
    assert harness.score("mine.jsonl").systems[0].scores["f1"] == echo.scores["f1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[1:], "lacks ids of demo's test split: 'test-000_1'"),
        (lambda rows: [*rows, rows[0]], "line 361 repeats the id 'test-000_1'"),
        (lambda rows: [*rows, {"id": "x", "prediction": ""}], "not in demo's test split: 'x'"),
        (lambda rows: [{"prediction": ""}] * 5, "has 5 rows without ids, for the 360"),
    ],
)
def test_a_missing_repeated_or_unknown_id_is_named(cli, change, message):
    examples = harness.load_suite("demo").split("test").examples
    write_rows("a.jsonl", change([{"id": each.id, "prediction": "hi"} for each in examples]))
    assert message in cli("score a.jsonl --suite demo").mistake
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "a.csv is empty"),
        ("a.csv", "id,prediction\n", "has no rows"),
        ("a.csv", "id,output\n1,x\n", "no header row with an id and a column named prediction"),
        ("a.csv", "id,prediction\n1,x\n", "has no references"),
        ("a.csv", "id,prediction,reference\n1,yes, sir,x\n", "line 2 has 4 cells"),
        ("a.csv", "id,prediction,reference\n1,yes\n", "line 2 has 2 cells"),
        ("a.csv", 'id,prediction,reference\n1,a,b\n2,"c,d\n', "line 3: unbalanced quotes"),
        ("a.csv", "id,prediction,Prediction\n1,a,b\n", "two columns have the same name"),
        ("a.csv", "id,prediction,reference\n,a,b\n", "line 2: the id is blank"),
        ("a.csv", "id,prediction,reference\n1,a, \n", "line 2: the reference is blank"),
        ("a.xlsx", "PK\3\4\0\0", "as a spreadsheet"),
        ("a.jsonl", '{"id": 1}\n{"id": 2,', "line 2: not valid JSON"),
        ("a.jsonl", '\n{"id": 1, "reference": "a"}', "line 2 has no prediction"),
        ("a.jsonl", '{"id": 1, "reference": "a", "prediction": null}', "prediction is null"),
        ("a.jsonl", '{"id": 1, "reference": "a", "prediction": NaN}', "must be text"),
        ("a.jsonl", r'{"id": 1, "reference": "a", "prediction": "\ud83d"}', "half of a"),
        ("a.jsonl", '{"id": 1, "ID": 2}', "same key twice"),
        ("a.json", "[[]]", "item 1: expected an object"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(
            "a.csv",
            f"prediction,reference\n{'a' * (MAX_TEXT_CHARACTERS + 1)},b",
            "over the limit",
            id="long",
        ),
    ],
)
def test_a_bad_file_gets_one_line(cli, name, content, message):
    Path(name).write_text(content)
    assert message in cli("score", name).mistake


def test_a_file_over_the_limit_is_refused(cli):
    with open("a.jsonl", "wb") as file:
        file.truncate((512 << 20) + 1)
    assert "over the limit of 512 MiB" in cli("score a.jsonl").mistake


def test_files_must_agree_on_their_references(cli):
    write_rows("a.jsonl", ROWS)
    write_rows("b.jsonl", [*ROWS[:-1], ROWS[-1] | {"reference": "other"}])
    assert "differ in the reference of '08'" in cli("score a.jsonl b.jsonl").mistake


FRAGMENTS = ["id", "prediction", "reference", "null", *',;\t"\n\r[]{}: 1é']


@given(st.lists(st.sampled_from(FRAGMENTS)).map("".join), st.sampled_from(["", "id,prediction\n"]))
def test_any_text_is_read_or_refused(body, header):
    with TemporaryDirectory() as folder:
        try:
            found = read(f"{folder}/a.csv", header + body)
        except InputError as error:
            found = {"refused": str(error)}
    assert all(isinstance(text, str) for text in found.values())


def test_several_references_in_each_form(cli):
    pairs = [("a cat", "dog", "cat"), ("fish", "fish", "")]
    write_rows("list.jsonl", [{"prediction": p, "references": rest} for p, *rest in pairs])
    Path("columns.csv").write_text(
        "Prediction;Reference 1;reference_2\n" + "\n".join(map(";".join, pairs))
    )
    Path("strings.json").write_text('["a cat", "fish"]')
    Path("first.txt").write_text("dog\nfish\n")
    Path("second.txt").write_text("cat\n\n")
    for files in (
        "list.jsonl",
        "columns.csv",
        "strings.json --references first.txt --references second.txt",
    ):
        assert (
            cli(f"score {files} --metric f1 --json").json["systems"][0]["scores"]["f1"]["value"]
            == 100
        )
    Path("second.txt").write_text("cat\n")
    assert (
        "only one of"
        in cli("score strings.json --references first.txt --references second.txt").mistake
    )


def test_rows_with_their_own_references_are_in_no_doubt_of_their_order():
    rows = [{"prediction": f"word{n}", "reference": f"word{n} too"} for n in range(12)]
    found = harness.score(write_rows("a.jsonl", rows), metrics="f1")
    assert not [note for note in found.notes if "order" in note]
