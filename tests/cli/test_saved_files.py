"""Encodings, and cells that hold more than text."""

import csv
from pathlib import Path

import openpyxl
import pytest

from harness.notes import collected_notes, note, without_names
from tests.suites.folders import exchange, exported, notes, scores, write, write_suite
from tests.support import write_rows


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ("café fermé\nà bientôt\n".encode() + b"tr\xc3\n", 3),
        ("café\n".encode("utf-8-sig") + b"b\ntr\xc3\n", 3),
        ("café\n".encode() + "fermé\nbientôt\n".encode("cp1252"), 2),
        ("a\nb\ncafé tr".encode() + b"\xc3", 3),
        ("a\nb\n九時です。".encode("shift-jis"), 3),
    ],
)
def test_a_damaged_line_is_named(cli, content, line):
    write("a.txt", content)
    write("key.txt", "café fermé\nà bientôt\ntrès\n")
    refusal = cli("score a.txt --references key.txt").mistake
    assert f"a.txt, line {line} is not valid UTF-8" in refusal


def test_windows_1252_is_read_and_said_to_be(cli):
    write_suite({"a.md": "„Gruß“ vom Café".encode("cp1252")}, [exchange("a", "?", "Café")])
    said = notes(cli, "run --suite mine --model echo --metric em")
    assert "read as Windows-1252" in said
    assert "'a.md'" in said


@pytest.mark.parametrize(("text", "encoding"), [("九点开门", "gbk"), ("dziewiątej", "cp1250")])
@pytest.mark.parametrize("name", ["a.csv", "key.csv"])
def test_another_encoding_is_named_with_its_file(cli, text, encoding, name):
    for file, column in (("a.csv", "prediction"), ("key.csv", "reference")):
        write(file, f"id,{column}\n1,{text}\n", encoding if file == name else "utf-8")
    said = notes(cli, "score a.csv --references key.csv")
    assert "read as Windows-1252" in said
    assert f"saved as UTF-8: '{name}'" in said


def test_what_a_file_has_beyond_what_is_scored_is_named(cli):
    row = {"id": "1", "prediction": "ten", "reference": "ten", "answer_2": "10", "passages": [0]}
    write_rows("a.jsonl", [row | {"conversation": "c"}])
    write_rows("key.jsonl", [{"id": "1", "reference": "nine"}])
    said = notes(cli, "score a.jsonl --references key.jsonl")
    for part in (
        "'answer_2 in a.jsonl'",
        "no gold passages",
        "1 rows have other",
        "conversation is",
    ):
        assert part in said


def test_an_export_with_predictions_added_needs_no_note(cli):
    write_suite({"a.md": "At nine."}, [exchange("a", "When?", "Nine.", grounding="At nine.")])
    write_rows("a.jsonl", [row | {"prediction": "Nine."} for row in exported(cli)])
    assert "a.jsonl" not in notes(cli, "score a.jsonl --suite mine")


def test_a_spreadsheets_fractions_are_said_to_have_lost_their_format(cli):
    write_cell("a.xlsx", "50%", prediction=0.5)
    assert "as 0.5 for 50%" in notes(cli, "score a.xlsx")


def test_rows_without_ids_beside_a_stored_file_go_by_number_or_are_refused(cli):
    for name in ("key.txt", "old.txt", "new.txt"):
        write(name, "".join(f"word{n}\n" for n in range(12)))
    assert cli("score old.txt --references key.txt --metric em").status == 0
    compared = cli("compare old new.txt --json").json
    assert [each["scores"]["em"]["value"] for each in compared["systems"]] == [100, 100]
    rows = [{"id": f"q{n}", "prediction": "a", "reference": "a"} for n in range(12)]
    assert cli("score", write_rows("named.jsonl", rows)).status == 0
    assert "add an id column" in cli("compare named new.txt").err


def test_files_that_were_joined_lose_their_inner_marks(cli):
    write("a.txt", "nine\n".encode("utf-8-sig") + "ten\n".encode("utf-8-sig"))
    write("key.txt", "nine\nten\n")
    assert scores(cli, "score a.txt --references key.txt", "em") == {"em": 100}


def test_blank_lines_at_the_end_are_no_rows_unless_that_is_in_doubt(cli):
    write("key.txt", "nine\nten\n")
    write("a.txt", "nine\nten\n\n \n")
    assert scores(cli, "score a.txt --references key.txt", "em") == {"em": 100}
    write("a.txt", "nine\n\n\n")
    assert "a.txt, line 2 is blank" in cli("score a.txt --references key.txt").mistake


def test_ids_join_however_their_accents_are_spelled(cli):
    write_rows("a.jsonl", [{"id": "cafe\u0301", "prediction": "nine"}])
    write_rows("key.jsonl", [{"id": "caf\u00e9", "reference": "nine"}])
    assert scores(cli, "score a.jsonl --references key.jsonl", "em") == {"em": 100}


def write_cell(name, cell, column="reference", prediction="at nine"):
    rows = [["id", "prediction", column], ["1", prediction, cell]]
    if name.endswith(".xlsx"):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(name)
    else:
        with open(name, "w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter="," if name.endswith(".csv") else "\t").writerows(rows)


@pytest.mark.parametrize(
    ("name", "cell", "column"),
    [
        ("a.csv", '["at nine", "from 9 am"]', "reference"),
        ("a.tsv", """["it's 9", 'at nine']""", "references"),
        ("a.csv", "['from 9 am'\n 'at nine']", "reference_1"),
        ("a.csv", r'["at\u0020nine"]', "reference"),
        ("a.xlsx", "[“from 9 am”, “at nine”]", "reference"),
    ],
)
def test_a_list_in_a_cell_is_several_references(cli, name, cell, column):
    write_cell(name, cell, column)
    assert scores(cli, f"score {name}", "em") == {"em": 100}


@pytest.mark.parametrize("text", ["[1] At nine [2]", "[laughs]", "[1, 2]"])
def test_other_brackets_are_text(cli, text):
    write_cell("a.csv", text, prediction=text)
    assert scores(cli, "score a.csv", "em") == {"em": 100}


def test_a_broken_list_is_refused(cli):
    write_cell("a.csv", '["at nine", from 9 am]')
    assert "line 2" in cli("score a.csv").mistake


def test_reference_and_references_both_count(cli):
    write_rows("a.jsonl", [{"prediction": "ten", "reference": "nine", "references": ["ten"]}])
    assert scores(cli, "score a.jsonl", "em") == {"em": 100}


def test_rows_without_ids_whose_references_are_of_other_examples_are_refused(cli):
    write("a.csv", "prediction,reference\nx,ten\ny,nine\n")
    write("key.txt", "nine\nten\n")
    assert "in another order" in cli("score a.csv --references key.txt").mistake


def test_notes_gather_their_names_and_can_lose_them():
    with collected_notes() as found:
        note("Not read", ["a's.md"])
        note("Not read", ["b.md"])
    assert found == ["""Not read: "a's.md", 'b.md'."""]
    assert without_names(found[0]) == "Not read."


def test_brackets_that_are_the_answer_are_not_citations(cli):
    Path("a.csv").write_text("question,reference,response\nWhich?,It is [1],It is [3]")
    assert scores(cli, "score a.csv", "em") == {"em": 0}
