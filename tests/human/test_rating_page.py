"""The rating page in a real browser."""

from pathlib import Path

import harness
from tests.studies import CRITERIA, add_systems, good_and_bad, means, read_sheet

PAGE = "sheets/annotator-1.html"
AWKWARD = ["<unk> & <b>", "</script>", "50% & $5_a", "= very exciting", 'wasn’t "amélie", no']


def saved(page, name="saved/annotator-1.csv"):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    assert download.value.suggested_filename == "annotator-1.csv"
    download.value.save_as(name)
    return Path(name)


def test_rating_by_keyboard_across_a_reload(open_page):
    good_and_bad()
    harness.export_sheets("sheets", items=3, annotators=1)
    page = open_page(PAGE)
    for number in range(6):
        if number == 4:
            page.reload()
            assert page.inner_text("#done") == "4 of 6 rated"
        assert page.inner_text("#position").startswith(f"Item {number + 1} of 6")
        page.keyboard.type("x7" + ("221" if "good" in page.inner_text("#responses") else "100"))
    assert page.is_visible("#finished")
    assert means(harness.import_sheets(saved(page))) == {"alpha": [2, 2, 1], "beta": [1, 0, 0]}


def test_correcting_a_rating(open_page):
    good_and_bad()
    harness.export_sheets("sheets", items=3, annotators=1)
    page = open_page(PAGE)
    for key in ("2", "2", "2", "Backspace", "0", "1", "ArrowLeft", "ArrowDown", "1"):
        page.keyboard.press(key)
    assert page.locator("[aria-pressed=true]").evaluate_all("all => all.map(b => b.value)") == [
        "2",
        "1",
        "0",
    ]
    page.click("#unrated")
    page.locator("fieldset").nth(2).locator("button").nth(2).click()
    rows = [[row[name] for name in CRITERIA] for row in read_sheet(saved(page))]
    assert rows[:3] == [["2", "1", "0"], ["1", "", "2"], ["", "", ""]]


def test_text_is_literal_and_the_file_is_the_sheet_to_the_byte(open_page):
    add_systems(alpha=lambda n, e: AWKWARD[n % 9 % 5])
    harness.export_sheets("sheets", items=9, annotators=1)
    page, shown = open_page(PAGE), []
    for _ in AWKWARD:
        shown.append(page.inner_text("#responses"))
        page.keyboard.press("ArrowRight")
    assert shown == AWKWARD
    assert saved(page).read_bytes() == Path("sheets/annotator-1.csv").read_bytes()
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_pairs_and_each_annotators_own_progress(open_page):
    good_and_bad()
    harness.export_sheets("sheets", items=3, pairs=True)
    page = open_page(PAGE)
    assert page.locator("#responses b").all_inner_texts() == ["A", "B"]
    page.keyboard.type("aTb")
    assert [read_sheet(saved(page))[0][name] for name in CRITERIA] == ["a", "tie", "b"]
    assert open_page("sheets/annotator-2.html").inner_text("#done") == "0 of 3 rated"
