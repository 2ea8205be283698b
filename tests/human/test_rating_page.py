"""The rating page in a real browser."""

from pathlib import Path

import pytest

import harness
from tests.studies import CRITERIA, add_logs, means, read_sheet
from tests.support import write_rows

PAGE = "sheets/annotator-1.html"
PHONE = {"viewport": {"width": 375, "height": 553}, "has_touch": True, "is_mobile": True}
AWKWARD = ["<unk> & <b>", "</script>", "50% & $5_a", "= very exciting", 'a "amélie", no']
LONG = "\n".join(f"# Part {n}\n" + "Some words of it. " * 30 for n in range(12))


def export(responses=("good", "bad"), contexts=("It opens at 9.",), rubric=None, **options):
    """Two questions, and a system for each response."""
    rows = {
        f"system{number}": [(text, [f"{each} ({n})" for each in contexts]) for n in range(2)]
        for number, text in enumerate(responses)
    }
    add_logs(**rows)
    if rubric:
        Path("rubric.toml").write_text(rubric)
        options["rubric"] = "rubric.toml"
    return harness.export_sheets("sheets", **{"annotators": 1} | options)


def saved(page, name="saved/annotator-1.csv"):
    with page.expect_download() as download:
        page.keyboard.press("Control+s")
    download.value.save_as(name)
    return Path(name)


def ratings(page):
    return page.evaluate("items.map((item) => ratingsOf(item).map((v) => v || '.').join(''))")


def marked(page):
    return page.locator("[aria-pressed=true]").evaluate_all("all => all.map(b => b.value).join('')")


def choice(page, criterion, value):
    return page.locator("fieldset").nth(criterion).locator(f"button[value='{value}']")


def on_screen(locator):
    """Whether nothing hides its top or its bottom."""
    return locator.evaluate("""(node) => {
      const { left, width, top, bottom } = node.getBoundingClientRect();
      return [top + 2, bottom - 2].every((y) =>
        node.contains(document.elementFromPoint(left + width / 2, y)));
    }""")


def tap(page, locator):
    """Where it is now: a finger does not scroll to it. The pause makes it no double tap."""
    assert on_screen(locator)
    box = locator.bounding_box()
    page.evaluate("if (lastClick) lastClick.timeStamp -= 1000")
    page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def test_rating_by_keyboard_across_a_reload(open_page):
    export()
    page = open_page(PAGE)
    for number in range(4):
        if number == 2:
            page.reload()
            assert page.inner_text("#done") == "2 of 4 rated"
        assert page.inner_text("#position").startswith(f"Item {number + 1} of 4")
        page.keyboard.type("x7" + ("221" if "good" in page.inner_text("#responses") else "100"))
    assert page.is_visible("#finished")
    assert means(harness.import_sheets(saved(page))) == {"system0": [2, 2, 1], "system1": [1, 0, 0]}


def test_the_later_save_counts_whatever_the_files_are_called(open_page):
    export()
    page = open_page(PAGE)
    page.keyboard.type("221")
    harness.import_sheets(saved(page, "saved/annotator-1 (1).csv"))
    page.keyboard.press("Backspace")
    saved(page, "saved/mine.csv")
    found = harness.import_sheets("saved")
    assert found.annotators[0].filled == {"fluency": 25, "coherence": 25, "diversity": 0}
    assert found.notes[0].startswith("annotator-1's latest save counts: 'mine.csv' (saved 2")


def test_a_save_from_a_browser_that_lost_its_progress_erases_nothing(open_page):
    export()
    page = open_page(PAGE)
    page.keyboard.type("221")
    saved(page)
    page.evaluate("localStorage.clear()")
    page.reload()
    page.keyboard.press("ArrowRight")
    page.keyboard.type("100")
    saved(page, "saved/annotator-1 (1).csv")
    assert harness.import_sheets("saved").annotators[0].ratings == 6


def test_without_storage_it_warns_and_still_saves(open_page):
    export()
    page = open_page(PAGE)
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    page.keyboard.type("2211")
    assert on_screen(page.locator("#unkept"))
    assert harness.import_sheets(saved(page)).annotators[0].ratings == 4


def test_a_double_click_or_a_second_enter_rates_nothing_unseen(open_page):
    export()
    page = open_page(PAGE)
    page.keyboard.type("22")
    choice(page, 2, 1).dblclick()
    assert ratings(page) == ["221", "...", "...", "..."]
    page.keyboard.type("00")
    choice(page, 2, 2).focus()
    for _ in range(2):
        page.keyboard.press("Enter")
    assert ratings(page) == ["221", "002", "...", "..."]


def test_on_a_phone_each_response_choice_and_save_is_in_view(open_page):
    export(contexts=[LONG])
    page = open_page(PAGE, **PHONE)
    assert on_screen(page.locator("#task p").first)
    assert not page.is_visible("#criteria")
    tap(page, page.locator("#start"))
    for _ in range(4):
        for criterion in range(3):
            assert on_screen(page.locator(".response"))
            tap(page, choice(page, criterion, 2))
    assert ratings(page) == ["222"] * 4
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    with page.expect_download():
        tap(page, page.locator("#save"))


def test_on_a_phone_no_choice_of_a_wordy_scale_is_hidden(open_page):
    add_logs(only=[("At 9.", ["It opens at 9."])])
    harness.export_sheets("sheets", rubric="faithfulness")
    page = open_page(PAGE, **PHONE)
    page.keyboard.type("4")
    assert ratings(page) == ["."]
    page.keyboard.press("ArrowLeft")
    assert on_screen(page.locator(".choices"))
    assert on_screen(page.locator(".response"))


def test_on_a_phone_a_double_tap_rates_once_and_a_tap_clears(open_page):
    export()
    page = open_page(PAGE, **PHONE)
    page.tap("#start")
    box = choice(page, 0, 1).bounding_box()
    for _ in range(2):
        page.touchscreen.tap(box["x"] + 50, box["y"] + 15)
    assert ratings(page)[0] == "1.."
    page.locator(".clear").first.tap()
    assert ratings(page)[0] == "..."


def test_backspace_undoes_the_last_change_and_touches_no_other_item(open_page):
    export()
    page = open_page(PAGE)
    page.keyboard.type("222111")
    for key in ("ArrowLeft", "ArrowLeft", "ArrowDown", "ArrowDown", "0"):
        page.keyboard.press(key)
    assert (marked(page), ratings(page)[:2]) == ("220", ["220", "111"])
    page.keyboard.press("Backspace")
    assert ratings(page)[:2] == ["222", "111"]
    page.click("#unrated")
    page.keyboard.press("Backspace")
    assert ratings(page)[:2] == ["222", "111"]
    page.keyboard.type("012")
    page.keyboard.press("Backspace")
    assert (marked(page), ratings(page)[2]) == ("01", "01.")


def test_tab_reaches_the_choices_and_the_mouse_clears(open_page):
    export()
    page = open_page(PAGE)
    page.focus("#talk")
    for key in ("Tab", "Tab", "Space"):
        page.keyboard.press(key)
    assert ratings(page)[0] == "1.."
    page.get_by_label("Clear fluency").click()
    assert ratings(page)[0] == "..."


def test_the_task_comes_first_and_a_bare_scale_has_a_direction(open_page):
    export(rubric='instructions = "Be a customer."\n[criteria.help]\nscale = [1, 2, 3, 4, 5]')
    page = open_page(PAGE)
    assert page.inner_text("main").split()[:5] == ["Your", "task", "Be", "a", "customer."]
    assert page.inner_text("#responses h2") == "Response to rate, by assistant"
    assert page.inner_text(".choices").split() == ["1", "worst", "2", "3", "4", "5", "best"]


def test_typing_ten_gives_no_one(open_page):
    export(rubric=f"[criteria.help]\nscale = {list(range(1, 11))}")
    page = open_page(PAGE)
    page.keyboard.type("10")
    assert "0 is not a key of help" in page.inner_text("#warning")
    page.keyboard.type("p")
    assert ratings(page) == ["10", ".", ".", "."]


def test_pairs_have_their_own_wording_file_and_progress(open_page):
    study = export(pairs=True, annotators=2).study
    page = open_page(PAGE)
    assert "compare responses A and B" in page.inner_text("#task")
    assert "Which is better, A or B?" in page.locator("fieldset").first.inner_text()
    assert [each[:10] for each in page.locator("#responses h2").all_inner_texts()] == [
        "Response A",
        "Response B",
    ]
    page.keyboard.type("aTb")
    with page.expect_download() as download:
        page.click("#save")
    assert download.value.suggested_filename == f"annotator-1-pairs-{study}.csv"
    assert [read_sheet(download.value.path())[0][name] for name in CRITERIA] == ["a", "tie", "b"]
    assert open_page("sheets/annotator-2.html").inner_text("#done") == "0 of 2 rated"


def test_a_pair_is_not_rated_before_its_second_response_is_seen(open_page):
    export(responses=[f"a {LONG}", f"b {LONG}"], pairs=True)
    page = open_page(PAGE)
    page.keyboard.type("a")
    assert ratings(page)[0] == "..."
    page.keyboard.type("b")
    assert ratings(page)[0] == "b.."


def test_a_long_document_starts_at_its_top_and_has_its_headings(open_page):
    Path("desk/documents").mkdir(parents=True)
    messages = [{"role": "user", "content": "When?"}, {"role": "assistant", "content": "At 9."}]
    for name in "ab":
        Path(f"desk/documents/{name}.md").write_text(f"{LONG} {name}")
    write_rows("desk/test.jsonl", [{"document": name, "messages": messages} for name in "ab"])
    harness.run("desk", models=["echo"], metrics=["avg-len"], floors=False)
    harness.export_sheets("sheets", models=["echo"])
    page = open_page(PAGE)
    page.evaluate("byId('document').scrollTop = 900")
    assert not on_screen(heading := page.get_by_role("heading", name="Part 0"))
    page.keyboard.type("222")
    assert on_screen(heading)


@pytest.mark.parametrize("screen", [{}, PHONE], ids=["desktop", "phone"])
def test_seven_criteria_follow_the_keys_and_a_citation_shows_its_context(open_page, screen):
    scale = 'question = "Is it?"\nscale = { 0 = "No, not in the very least", 1 = "Yes" }\n'
    rubric = "".join(f"[criteria.c{n}]\n{scale}" for n in range(7))
    export(responses=["At 9 [2]."], contexts=[LONG, "It opens at 9."], rubric=rubric)
    page = open_page(PAGE, **screen)
    page.keyboard.press("ArrowLeft")
    for _ in range(9):
        assert on_screen(page.locator(".current .choices"))
        assert on_screen(page.locator(".response"))
        page.keyboard.type("1")
    page.evaluate("byId('criteria').scrollTop = 9999")
    page.keyboard.type("0")
    assert ratings(page) == ["1111111", "11....."]
    assert on_screen(page.locator(".current .choices"))
    page.click(".response button")
    assert on_screen(page.locator(".cited p:visible", has_text="It opens at 9.").last)


def test_a_second_tab_follows_the_first(open_page):
    export()
    page = open_page(PAGE)
    other = page.context.new_page()
    other.goto(page.url)
    other.keyboard.type("21")
    page.locator("[aria-pressed=true]").nth(1).wait_for()
    page.keyboard.type("0")
    assert ratings(page)[0] == "210"


def test_text_is_literal_and_the_file_is_the_sheet_with_two_more_columns(open_page):
    handout = export(responses=AWKWARD, contexts=["=1+1", "long " * 7000 + "the end"])
    assert "cut in the .csv" in handout.notes[0]
    page, shown = open_page(PAGE), []
    assert "the end" in page.inner_text("#document")
    for _ in AWKWARD:
        shown.append(page.inner_text(".response"))
        page.keyboard.press("ArrowRight")
    assert sorted(shown) == sorted(AWKWARD)
    rows = read_sheet(saved(page))
    assert {(row.pop("annotator"), len(row.pop("saved (utc)"))) for row in rows} == {
        ("annotator-1", 43)
    }
    assert rows == read_sheet("sheets/annotator-1.csv")
