import datetime
import os
import random
import shutil
import subprocess
from pathlib import Path

import openpyxl
import pytest

import harness
from tests.human.test_agreement import OBSERVERS
from tests.studies import (
    CRITERIA,
    KNOWN_MEANS,
    add_systems,
    by_quality,
    fill,
    good_and_bad,
    means,
    read_sheet,
    write_sheet,
)

FIRST = Path("sheets/annotator-1.csv")
KNOWN = {name: pytest.approx(values) for name, values in KNOWN_MEANS.items()}


@pytest.fixture
def filled():
    good_and_bad()
    harness.export_sheets("sheets", items=45)
    fill(by_quality)


def test_means_tests_agreement_and_correlations(cli, filled):
    found = cli("human import sheets --json").json
    assert (found["suite"], found["split"]) == ("demo", "test")
    alpha = found["systems"][0]
    assert (alpha["name"], alpha["examples"]) == ("alpha", 45)
    assert alpha["scores"]["coherence"]["value"] == pytest.approx(5 / 3)
    assert "scores the same" in alpha["scores"]["coherence"]["note"]
    gaps = found["comparisons"]
    # All of the five conversations favour alpha.
    assert [(gap["metric"], round(gap["delta"], 3), gap["p"]) for gap in gaps] == [
        ("fluency", 1, 2 / 2**5), ("coherence", 1.333, 2 / 2**5), ("diversity", 1, 2 / 2**5),
    ]  # fmt: skip
    assert found["agreement"]["fluency"]["alpha"] == 1 > found["agreement"]["coherence"]["alpha"]
    assert [each["agreement"]["coherence"]["exact"] for each in found["annotators"]] == [50, 50, 0]
    f1 = found["correlations"][0]
    assert (f1["metric"], f1["responses"], f1["by_system"]) == ("f1", 90, None)
    assert f1["by_response"] > 0.9
    assert "Krippendorff's alpha" in cli("human import sheets").out


def test_importing_again_updates_and_never_counts_twice(filled):
    first = harness.import_sheets("sheets")
    shutil.copy(FIRST, "sheets/Copy of Annotator 1 (final).csv")
    assert harness.import_sheets("sheets") == first
    write_sheet(FIRST, [row | {"fluency": 0} for row in read_sheet(FIRST)])
    with pytest.raises(harness.InputError, match="column fluency contradicts"):
        harness.import_sheets("sheets")
    updated = harness.import_sheets(FIRST)
    assert updated["alpha"].scores["fluency"].value == pytest.approx(4 / 3)
    assert [each.ratings for each in updated.annotators] == [270] * 3


def test_a_blank_is_missing_and_erases_nothing_unless_asked(filled):
    harness.import_sheets("sheets")
    fill(lambda annotator, row: {"coherence": " "} if annotator == 3 else {})
    kept = harness.import_sheets("sheets")
    assert means(kept) == KNOWN
    assert "90 ratings from an earlier import" in kept.notes[0]
    replaced = harness.import_sheets("sheets", replace_all=True)
    assert means(replaced) == {"alpha": [2, 2, 1], "beta": [1, 0, 0]}
    assert replaced.notes == [
        "Of the ratings from earlier imports, this one changed 0 and dropped 90.",
        "Partly filled: 720 of the 810 ratings are in.",
    ]


def test_sheets_without_ratings_are_no_success(cli):
    good_and_bad()
    harness.export_sheets("sheets", items=9)
    assert "has no ratings" in cli("human import sheets").mistake
    fill(
        lambda annotator, row: (
            {"fluency": 2} if annotator == 1 and "good" in row["response"] else {}
        )
    )
    found = cli("human import sheets --json").json
    assert "annotator-2.csv has no ratings." in found["notes"]
    assert [list(each["scores"]) for each in found["systems"]] == [["fluency"], []]
    assert "n/a" in cli("human import sheets").out
    assert cli("report").status == 0


def _with_commas(rows):
    return [row | {name: f"{row[name]},0" for name in CRITERIA} for row in rows]


FORMS = {
    "semicolons": lambda path, rows: write_sheet(path, _with_commas(rows), "cp1252", delimiter=";"),
    "tabs": lambda path, rows: write_sheet(
        path.with_suffix(".txt"), rows, "utf-16", delimiter="\t"
    ),
    "no mark": lambda path, rows: write_sheet(
        path, _with_commas(rows), "utf-8", lineterminator="\n"
    ),
    "a title": lambda path, rows: write_sheet(path, rows, above="My ratings,,,\n\n,,,\n"),
    "capitals": lambda path, rows: write_sheet(
        path,
        [r | {"item": r["item"].upper()} for r in rows],
        header=[f" {name.upper()}" for name in rows[0]],
    ),
    "empty rows": lambda path, rows: write_sheet(
        path, [x for r in rows for x in (r, dict.fromkeys(r, ""))]
    ),
    "re-sorted": lambda path, rows: write_sheet(path, random.Random(0).sample(rows, len(rows))),
    "other columns": lambda path, rows: write_sheet(
        path, [{"notes": "hm"} | {n: r[n] for n in ("item", *CRITERIA[::-1])} for r in rows]
    ),
    "Google's name": lambda path, rows: write_sheet(
        path.with_stem(f"{path.stem} - {path.stem}"), rows
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_sheets_as_people_save_them(filled, form):
    for path in sorted(Path("sheets").glob("*.csv")):
        rows = read_sheet(path)
        path.unlink()
        FORMS[form](path, rows)
    assert means(harness.import_sheets("sheets")) == KNOWN


def test_excel_may_leave_out_a_rows_last_empty_cells(filled):
    fill(lambda annotator, row: {"diversity": ""})
    FIRST.write_bytes(FIRST.read_bytes().replace(b",\r\n", b"\r\n"))
    assert means(harness.import_sheets("sheets"))["alpha"] == pytest.approx([2, 5 / 3])


def test_a_workbook_beside_its_blank_sheet_and_a_lock_file():
    good_and_bad()
    harness.export_sheets("sheets", items=9, annotators=1)
    book = openpyxl.Workbook()
    rows = [row | by_quality(1, row) for row in read_sheet(FIRST)]
    for cells in (["Ratings"], [], list(rows[0]), *(list(row.values()) for row in rows)):
        book.active.append(cells)
    book.create_sheet("notes").append(["nothing", "here"])
    book.save("sheets/annotator-1.xlsx")
    Path("sheets/~$annotator-1.xlsx").write_bytes(b"\0lock")
    assert means(harness.import_sheets("sheets")) == {"alpha": [2, 2, 1], "beta": [1, 0, 0]}
    book.active["F5"] = 2.5
    book.save("sheets/annotator-1.xlsx")
    with pytest.raises(harness.InputError, match=r"xlsx, row 5, column coherence: '2\.5'"):
        harness.import_sheets("sheets")
    book.active["F5"] = datetime.date(2026, 2, 1)
    book.save("sheets/annotator-1.xlsx")
    with pytest.raises(harness.InputError, match="row 5, column coherence: the spreadsheet made"):
        harness.import_sheets("sheets")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"coherence": "3"}, "annotator-1.csv, row 4, column coherence: '3' is not 0, 1 or 2"),
        ({"diversity": "1-Feb"}, "annotator-1.csv, row 4, column diversity: '1-Feb' is not"),
        ({"item": "oops"}, "row 4, column item: 'oops' is not an item"),
        ({"item": ""}, "row 4, column item: '' is not an item"),
    ],
)
def test_a_bad_cell_is_named_and_nothing_is_imported(cli, filled, change, said):
    rows = read_sheet(FIRST)
    rows[2] |= change
    write_sheet(FIRST, rows)
    assert said in cli("human import sheets").mistake
    assert not Path("runs/ratings").exists()


def test_sorting_only_some_columns_is_noticed(cli, filled):
    rows = read_sheet(FIRST)
    write_sheet(
        FIRST,
        [
            row | {"item": item}
            for row, item in zip(rows, sorted(r["item"] for r in rows), strict=True)
        ],
    )
    assert "only some columns are sorted" in cli("human import sheets").mistake


def test_files_that_cannot_be_placed(cli, filled):
    harness.export_sheets("other", seed=2)
    shutil.copy("other/annotator-1.csv", "sheets/annotator-1-other.csv")
    assert "different studies" in cli("human import sheets").mistake
    Path("sheets/annotator-1-other.csv").rename("sheets/annotator-1.numbers")
    assert "save it as .csv or .xlsx" in cli("human import sheets").mistake
    Path("sheets/annotator-1.numbers").rename("sheets/annotator-1.xlsx")
    assert "as a spreadsheet" in cli("human import sheets").mistake
    Path("sheets/annotator-1.xlsx").unlink()
    FIRST.rename("sheets/mine.csv")
    assert "cannot tell whose sheet" in cli("human import sheets").mistake
    shutil.rmtree("runs/studies")
    assert "pass the store that it was exported from" in cli("human import sheets").mistake


AWKWARD = [
    "wasn’t Amélie",
    "= very exciting",
    "- great film",
    "=1+1",
    "8/10",
    "007",
    "may 5",
    "TRUE",
    'a "b", c',
]


@pytest.fixture
def convert(tmp_path_factory):
    if not shutil.which("soffice") and not os.environ.get("CI"):
        pytest.skip("needs LibreOffice on PATH")

    def run(source, form, target, *more):
        profile = f"-env:UserInstallation={(tmp_path_factory.getbasetemp() / 'office').as_uri()}"
        files = sorted(Path().glob(source))
        command = [
            "soffice",
            profile,
            "--headless",
            *more,
            "--convert-to",
            form,
            "--outdir",
            target,
        ]
        subprocess.run([*command, *files], check=True, capture_output=True, timeout=120)

    return run


def test_the_published_alpha_from_sheets_saved_by_libreoffice(convert):
    add_systems(only=lambda n, e: f"response {n}")
    Path("rubric.toml").write_text("[criteria.value]\nscale = [1, 2, 3, 4, 5]\n")
    harness.export_sheets(
        "sheets", items=12, annotators=4, ratings_per_item=4, rubric="rubric.toml"
    )
    units = [row["item"] for row in read_sheet(FIRST)]
    fill(lambda number, row: {"value": OBSERVERS[number - 1][units.index(row["item"])].strip(".")})
    convert("sheets/*.csv", "xlsx", "back", "--infilter=CSV:44,34,76")
    assert harness.import_sheets("back").agreement["value"].alpha == pytest.approx(0.815, abs=5e-4)


def test_through_real_libreoffice(convert):
    add_systems(alpha=lambda n, e: f"good {n}", beta=lambda n, e: AWKWARD[n % len(AWKWARD)])
    harness.export_sheets("sheets", items=18)
    fill(by_quality)
    # Opened with the detection of dates and formulas on.
    convert("sheets/*.csv", "xlsx", "xlsx", "--infilter=CSV:44,34,76,1,,1033,false,true")
    convert("xlsx/*", "ods", "ods")
    convert("ods/*", "csv:Text - txt - csv (StarCalc):44,34,76", "utf-8")
    convert("ods/*", "csv:Text - txt - csv (StarCalc):59,34,1", "windows")
    assert read_sheet("utf-8/annotator-1.csv") == read_sheet(FIRST)
    assert {"wasn’t amélie", "'= very exciting", "'- great film"} < {
        row["response"] for row in read_sheet(FIRST)
    }
    for folder in ("xlsx", "ods", "utf-8", "windows"):
        shutil.rmtree("runs/ratings", ignore_errors=True)
        assert means(harness.import_sheets(folder)) == KNOWN


def test_a_rubric_of_ones_own(cli):
    good_and_bad()
    Path("rubric.toml").write_text(
        '[criteria.Helpful]\nscale = [-2, -1, 0, 1, 2]\nlevel = "interval"\n'
    )
    harness.export_sheets("sheets", items=18, rubric="rubric.toml")
    assert "- -2" in Path("sheets/rubric.md").read_text()
    fill(lambda annotator, row: {"helpful": 2 if "good" in row["response"] else -1})
    found = harness.import_sheets("sheets")
    assert means(found) == {"alpha": [2], "beta": [-1]}
    assert "scale:-2-2|rubric:" in found["beta"].scores["helpful"].signature
    fill(lambda annotator, row: {"helpful": 3})
    assert "is not -2, -1, 0, 1 or 2" in cli("human import sheets").mistake


def test_pairs(cli):
    def worse(n, example):
        return f"best {n}" if n % 9 < 3 else f"worst {n}"

    add_systems(alpha=lambda n, e: f"best {n}", beta=lambda n, e: f"fair {n}", gamma=worse)
    handout = harness.export_sheets("sheets", items=36, pairs=True)
    assert handout.items == 12 * 1 + 24 * 3
    assert 25 < sum(row["response_a"] < row["response_b"] for row in read_sheet(FIRST)) < 59
    fill(
        lambda _, row: {
            "fluency": "Tie",
            "coherence": "A" if row["response_a"] < row["response_b"] else "b",
        }
    )
    found = harness.import_sheets("sheets")
    assert means(found) == {
        "alpha": pytest.approx([50, 100 * 11 / 12]),
        "beta": pytest.approx([50, 100 / 3]),
        "gamma": pytest.approx([50, 25]),
    }
    gaps = {(gap.a, gap.b): gap.delta for gap in found.comparisons if gap.metric == "coherence"}
    assert gaps == pytest.approx(
        {("alpha", "beta"): 100, ("alpha", "gamma"): 200 / 3, ("beta", "gamma"): 100 / 3}
    )
    fill(lambda _, row: {"diversity": "2"})
    assert "is not a, b or tie" in cli("human import sheets").mistake


def test_a_study_moves_with_its_store(cli, filled):
    harness.import_sheets(FIRST)
    cli("store export -o results.zip")
    cli("store merge results.zip --out laptop")
    FIRST.unlink()
    assert means(harness.import_sheets("sheets", store="laptop")) == KNOWN


def test_ratings_stay_with_the_outputs_that_were_rated(cli, filled):
    harness.import_sheets("sheets")
    add_systems(beta=lambda n, e: "something new")
    assert cli("report --table human -o human.md").status == 0
    table = Path("human.md").read_text()
    assert "| alpha | 45 | 2.00 |" in table
    assert "| beta" not in table


def test_a_study_fills_the_papers_table_of_ratings():
    options = {
        "suite": "demo",
        "preset": "smoke",
        "models": ["transformer"],
        "limit": 20,
        "floors": False,
    }
    harness.reproduce("triple-channel/5", **options)
    harness.export_sheets("sheets")
    fill(lambda annotator, row: dict(zip(CRITERIA, (2, annotator - 1, 0), strict=True)))
    harness.import_sheets("sheets")
    assert [cell.ours.value for cell in harness.reproduce("triple-channel/5", **options).cells] == [
        2,
        1,
        0,
    ]
