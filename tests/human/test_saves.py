"""Several files for one annotator, and one file for several."""

import os
import re
import shutil
from pathlib import Path

import pytest

import harness
from tests.studies import CRITERIA, add_logs, fill, means, read_sheet, write_sheet
from tests.support import write_rows

FIRST, SECOND = Path("sheets/annotator-1.csv"), Path("sheets/annotator-1 (1).csv")
KNOWN = {"alpha": [1.5], "beta": [0.5]}


@pytest.fixture(autouse=True)
def filled():
    add_logs(alpha=[("хорошо", [])] * 3, beta=[("плохо", [])] * 3)
    harness.export_sheets("sheets", annotators=2)
    fill(lambda number, row: {"fluency": number - 1 + (row["response"] == "хорошо")})


def together(*names):
    return [
        row | {"Annotator": name}
        for number, name in enumerate(names, 1)
        for row in read_sheet(f"sheets/annotator-{number}.csv")
    ]


@pytest.mark.parametrize("later", ["annotator-1 (1).csv", "annotator-1(1).csv"])
def test_of_saves_without_a_time_the_browsers_number_decides(later):
    harness.import_sheets("sheets")
    rows = read_sheet(FIRST)
    write_sheet(FIRST.with_name(later), [rows[0] | {"fluency": ""}, *rows[1:]])
    found = harness.import_sheets("sheets")
    assert found.annotators[0].ratings == 5
    assert found.notes[0].startswith(f"annotator-1's latest save counts: '{later}' (by the number")


def test_a_number_that_the_rest_belies_is_not_believed(cli):
    rows = read_sheet(FIRST)
    write_sheet(SECOND, [rows[0] | {"fluency": ""}, *rows[1:]])
    os.utime(SECOND, (0, 0))
    assert "annotator-1.csv was changed after it" in cli("human import sheets").mistake
    write_sheet(SECOND, [row | {"fluency": "", "coherence": 1} for row in rows])
    assert "has 6 ratings that it lacks" in cli("human import sheets").mistake


def test_a_save_that_was_filled_in_further_is_not_lost_to_a_later_one(cli):
    add_logs(**{name: [(name, [])] * 3 for name in "cd"})
    harness.export_sheets("more", annotators=1)
    rows = read_sheet("more/annotator-1.csv")
    stamps = [{"saved (utc)": f"2027-01-0{day} 10:00:00.000 in browser abc"} for day in (1, 2)]
    given = dict.fromkeys(CRITERIA, 1)
    write_sheet("more/by hand.csv", [row | given | stamps[0] for row in rows])
    write_sheet("more/page.csv", [row | {"fluency": 1} | stamps[1] for row in rows])
    assert "by hand.csv has 24 ratings that it lacks" in cli("human import more").mistake


def test_files_in_no_order_are_joined_with_a_note():
    rows = read_sheet(FIRST)
    write_sheet("sheets/annotator-1 final.csv", [rows[0] | {"fluency": ""}, *rows[1:]])
    found = harness.import_sheets("sheets")
    assert (means(found), "are joined" in found.notes[0]) == (KNOWN, True)


@pytest.mark.parametrize("names", [("annotator-1", "Annotator 2"), ("1", "2.0"), ("Ann", "Bo")])
def test_one_file_with_an_annotator_column(cli, names):
    write_sheet("all.csv", together(*names))
    write_rows("all.jsonl", together(*names))
    # As when the others' rows are pasted under the first sheet.
    shutil.copy("all.csv", "annotator-1.csv")
    for file in ("all.csv", "all.jsonl", "annotator-1.csv"):
        found = harness.import_sheets(file)
        assert means(found) == KNOWN
        assert [each.ratings for each in found.annotators] == [6, 6]
    assert cli("report --table annotators -o people.md").status == 0


@pytest.mark.parametrize(
    ("names", "said"),
    [
        (("1", ""), "row 8: the annotator is blank"),
        (("1", "3"), "there is no annotator-3"),
        (("Ann", " ANN"), "contradicts"),
        (("Ann", "2"), "may be one person"),
    ],
)
def test_an_annotator_column_that_would_miscount(cli, names, said):
    write_sheet("all.csv", together(*names))
    assert said in cli("human import all.csv").mistake
    assert not Path("runs/ratings").exists()


def test_nobody_counts_twice_unnoticed(cli):
    write_sheet("all.csv", together("Ann", "Bo"))
    harness.import_sheets("all.csv")
    assert "may be one person" in cli("human import sheets").mistake
    write_sheet("all.csv", together("Ann K", "Bo"))
    assert "more ratings than were planned" in harness.import_sheets("all.csv").notes[0]


def test_a_files_name_against_its_column(cli):
    write_sheet(FIRST, together("Ann"))
    assert [each.ratings for each in harness.import_sheets("sheets").annotators] == [6, 6]
    write_sheet(FIRST, together("annotator-2"))
    assert "annotator-2's by its annotator column" in cli("human import sheets").mistake


def test_a_partial_sort_is_noticed_in_any_script(cli):
    rows = read_sheet(FIRST)
    rows[0]["item"], rows[1]["item"] = rows[1]["item"], rows[0]["item"]
    write_sheet(FIRST, rows)
    assert "only some columns are sorted" in cli("human import sheets").mistake


def test_filled_is_by_criterion(cli):
    printed = cli("human import sheets").out
    assert re.findall(r"annotator-1 +\w+ +(\d+%)", printed) == ["100%", "0%", "0%"]


def test_scales_and_pairs_each_name_their_study_and_scale(cli, open_page):
    scales = harness.import_sheets("sheets").study
    pairs = harness.export_sheets("pairs", pairs=True).study
    fill(lambda _, row: {"fluency": "a"}, "pairs")
    assert f"Study {pairs}: percentage of wins" in cli("human import pairs").out
    assert cli("report -o report.html").status == 0
    page = open_page("report.html")
    assert set(page.locator("#answer th", has_text="fluency").all_inner_texts()) == {
        f"human-rated fluency\nPeople's mean rating of fluency (study {scales}, 0 to 2)",
        f"human-rated fluency\nHow often people preferred it for fluency (study {pairs}, % wins)",
    }
    assert f"Study {scales}: mean rating on a scale of 0 to 2" in page.inner_text("#human")
