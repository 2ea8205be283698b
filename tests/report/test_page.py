"""The HTML report in a real browser. Its examples have a file of their own."""

import csv
import re
from pathlib import Path

import pytest

import harness
from harness.files import read_json
from harness.report.terminal import render
from tests.multidoc import dialogue, document, write_corpus
from tests.studies import add_systems, backwards, by_quality, fill, good_and_bad
from tests.support import write_code, write_rows

PHONE, LAPTOP = {"width": 390, "height": 700}, {"width": 1280, "height": 800}
FLOOR = "Does a trivial baseline do as well?"
SAYS = """
class Says:
    def __init__(self, text="a"):
        self.text = text

    def generate(self, contexts):
        return [self.text] * len(contexts)
"""
# The names and numbers on the page that are wrapped in the middle of a run of letters or digits.
BROKEN_WORDS = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const broken = [];
  while (walker.nextNode()) {
    const node = walker.currentNode;
    if (node.parentElement.closest("code, script")) continue;
    for (const word of node.data.matchAll(/[a-z0-9]+/gi)) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      if (range.getClientRects().length > 1) broken.push(word[0]);
    }
  }
  return broken;
}"""


def said(page):
    """The answer's parts, by their question."""
    questions, parts = (page.locator(f".opening {tag}").all_inner_texts() for tag in ("dt", "dd"))
    return dict(zip(questions, parts, strict=True))


def names(page):
    return page.locator("#scores > .scroll .row-name").all_inner_texts()


def downloaded(page, section, label):
    with page.expect_download() as download:
        page.locator(f"#{section} > .downloads").get_by_text(label).click()
    return Path(download.value.path()).read_bytes().decode()


def test_the_report_of_a_run(open_page):
    models = ["echo", "lookup", "transformer=transformer,end_penalty=fit"]
    result = harness.run("demo", models=models, preset="smoke")
    page = open_page(result.report)
    bleu = result["echo"].scores["bleu-1"]
    row = page.locator("#scores tbody tr", has_text="echo").first.inner_text()
    assert all(text in row for text in ("floor", f"{bleu.value:.2f}", f"[{bleu.low:.2f}, ", "n/a"))
    assert page.locator("#training polyline").count() == 2
    assert "transformer was trained once at the preset “smoke” (a few" in page.inner_text("#tested")
    fitted = read_json(Path(result["transformer"].folders["length"], "manifest.json"))["facts"]
    stage = page.locator(".stage", has_text="Output length, fitted on validation").text_content()
    assert all(f"{fitted[each]:.2f}" in stage for each in ("end_penalty", "length_ratio"))

    page.select_option("#metric", "f1")
    gap = result["lookup"].scores["f1"].value - result["echo"].scores["f1"].value
    assert page.locator(".metric:visible").count() == 1
    assert f"+{gap:.2f}" in page.locator(".metric:visible .ahead .value").all_inner_texts()


def test_the_terminal_gives_the_pages_answer(open_page, line_up):
    page, printed = open_page(line_up.report), " ".join(render(line_up).split())
    assert page.inner_text(".verdict") in printed
    assert len(said(page)) >= 4
    assert all(f"{question} {text}" in printed for question, text in said(page).items())
    assert not re.search("floor|seed|Holm", page.inner_text("header") + page.inner_text("#answer"))


def test_each_claim_about_the_floors_names_its_metric(open_page):
    # Its words are the reference's and its phrases are not.
    add_systems(mine=lambda n, e: backwards(e))
    harness.run("demo", models=["echo", "lookup"], floors=False, metrics=["f1", "bleu-4"])
    page = open_page(harness.write_report(metrics=["f1", "bleu-4"]))
    assert page.inner_text(".verdict") == "The trivial baseline lookup leads on bleu-4."
    assert said(page)[FLOOR].startswith("Yes, better. On bleu-4, mine is ")
    assert said(page)[FLOOR].endswith("On f1, at least one system does beat every baseline.")

    page = open_page(harness.write_report(metrics=["f1"]))
    assert "ahead of the trivial baseline lookup" in said(page)["Who is ahead?"]
    assert said(page)[FLOOR].startswith("No. On f1, mine is ")


def test_a_large_gap_that_could_be_chance_is_no_win(open_page):
    for name, right in (("a", {0, 1, 2}), ("b", {0, 3})):
        rows = [{"prediction": "yes" if n in right else "no", "reference": "yes"} for n in range(4)]
        write_rows(f"{name}.jsonl", rows)
    harness.score(["a.jsonl", "b.jsonl"], metrics=["f1"])
    page = open_page(harness.write_report())
    assert page.inner_text(".verdict") == "No clear leader on f1."
    assert "25.00 ahead of b" in said(page)["Who is ahead?"]
    assert "is not significant" in said(page)["How sure is that?"]


def test_ties_and_identical_systems_have_no_leader(open_page):
    add_systems(a=lambda n, e: e.context.turns[-1].text, b=lambda n, e: e.context.turns[-1].text)
    page = open_page(harness.write_report(metrics=["f1", "bleu-1", "rouge-l"]))
    assert page.inner_text(".verdict") == "A tie on f1, between a and b."
    assert "the same score on every metric" in said(page)["Who is ahead?"]
    assert "lead" not in page.inner_text("#answer")

    add_systems(b=lambda n, e: " ".join(reversed(e.context.turns[-1].text.split())))
    page = open_page(harness.write_report(metrics=["f1", "bleu-2"]))
    assert page.inner_text(".verdict").startswith("A tie on f1")
    assert "every metric" not in said(page)["Who is ahead?"]


def test_a_metric_of_the_whole_split_gives_its_true_reason(open_page):
    good_and_bad()
    page = open_page(harness.write_report(metrics=["distinct-2"]))
    assert page.inner_text(".verdict") == "No verdict on distinct-2."
    assert "defined only on the whole split" in said(page)["How sure is that?"]
    assert "one conversation" not in page.inner_text("main")


def test_a_row_leads_to_its_provenance_by_stage(open_page, pipeline):
    page = open_page(pipeline.report)
    page.locator("#scores").get_by_role("link", name="reader").click()
    page.wait_for_selector("#provenance details[open]")
    stages = page.locator("#provenance .stage:visible")
    assert stages.locator("h3").all_inner_texts() == ["Retriever: dpr", "Reader"]
    retriever, reader = (each.locator("li").all_inner_texts() for each in stages.all())
    assert all(each.startswith("retriever.") for each in retriever)
    assert "passages=36" in reader
    counts = stages.locator("dt:text-is('Parameters') + dd").all_inner_texts()
    total = sum(int(each.replace(",", "")) for each in counts)
    assert stages.locator("dt:text-is('Training time')").count() == len(counts) == 2
    assert f"{total:,}" in page.inner_text("#cost tbody")
    assert page.locator("#slice-gold-passage tbody th").first.text_content() == "retrieved"


def test_a_sweep_shows_its_grid_and_its_command_repeats_it(cli, open_page):
    write_code("says.py", SAYS)
    run = "run --suite demo --metric f1 --no-floors --model says.py:Says"
    assert cli(run, "--sweep", "text=zz,is", "--select", "f1").status == 0
    page = open_page("runs/report.html")
    rows = [each.split() for each in page.locator("#sweeps tbody tr").all_inner_texts()]
    assert [(row[0], row[-1] == "selected") for row in rows] == [("zz", False), ("is", True)]
    command = page.text_content("#system-1 code")
    assert "--sweep text=zz,is --select f1" in command
    assert "--set" not in command


def test_a_commands_placeholder_is_explained(open_page):
    talk = dialogue("d", ("user", "Well?", [("ferry", 1)]), ("agent", "So.", [("ferry", 1)]))
    data = write_corpus([document("ferry", ("Fares", ["Five dollars. "]))], validation=[talk])
    result = harness.run("multidoc2dial", data=data, models="echo", metrics="f1", floors=False)
    said = open_page(result.report).text_content("#system-1")
    assert re.search("--data DATA.*DATA is the path of your copy", said, re.S)


def test_a_phone_shows_the_verdict_and_the_headline_without_scrolling(open_page, line_up):
    page = open_page(line_up.report, viewport=PHONE)
    verdict = page.locator(".verdict").bounding_box()
    assert verdict["y"] + verdict["height"] < PHONE["height"] / 2
    heading = page.locator("#scores thead th").nth(1)
    assert heading.inner_text().split()[0] == "bleu-4"
    for cell in (heading, page.locator("#answer tbody td").nth(1)):
        box = cell.bounding_box()
        assert box["x"] + box["width"] <= PHONE["width"]
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_hidden_columns_have_a_sign(open_page, pipeline):
    page = open_page(pipeline.report, viewport=LAPTOP)
    sign, last = page.locator("#scores > .more"), page.locator("#scores > .scroll thead th").last
    sign.wait_for()
    assert re.fullmatch(r"\d+ more columns →", sign.inner_text())
    assert last.bounding_box()["x"] > LAPTOP["width"]
    sign.click()
    page.wait_for_selector("#scores > .more:text('First columns')")
    assert last.bounding_box()["x"] < LAPTOP["width"]
    assert not page.is_visible("#cost > .more")


def test_the_first_click_puts_the_best_first_and_absent_values_stay_last(open_page, line_up):
    page = open_page(line_up.report)
    heading = page.locator("#scores th", has=page.locator("button:text-is('ppl')"))
    assert "lower is better" in heading.inner_text()
    assert heading.get_attribute("title") in page.inner_text("#metric-meanings")
    better = line_up.systems[-1].name
    heading.click()
    assert names(page)[:2] == [better, "a"]
    heading.get_by_role("button").press("Enter")
    assert names(page)[:2] == ["a", better]
    page.locator("#scores").get_by_role("button", name="meteor").click()
    column = page.locator("#scores > .scroll td:nth-child(6) .value").all_inner_texts()
    assert column == sorted(column, key=float, reverse=True)
    assert f"{line_up['a'].scores['meteor'].value:.2f}" in column


def test_downloads_follow_the_sort(open_page, line_up):
    page, store = open_page(line_up.report), Path(line_up.report).parent
    forms = {"LaTeX": "t.tex", "Markdown": "t.md", "CSV": "t.csv"}
    unsorted = {label: downloaded(page, "scores", label) for label in forms}
    for label, name in forms.items():
        assert unsorted[label] == harness.write_report(store, output=name).read_bytes().decode()
    before = names(page)
    page.locator("#scores").get_by_role("button", name="meteor").click()
    assert (order := names(page)) != before
    rows = csv.DictReader(downloaded(page, "scores", "CSV").splitlines())
    assert list(dict.fromkeys(row["system"] for row in rows)) == order
    for label in ("LaTeX", "Markdown"):
        lines = downloaded(page, "scores", label).splitlines()
        firsts = (re.match(r"(?:\| )?([\w\\]*)", line)[1].replace("\\", "") for line in lines)
        assert list(dict.fromkeys(name for name in firsts if name in order)) == order
        assert set(lines) <= set(unsorted[label].splitlines())


def test_large_tables_are_packed_and_work_once_shown(open_page, line_up, monkeypatch):
    whole = open_page(line_up.report)
    whole.select_option("#metric", "f1")
    parts = [".metric:visible .matrix", "#slice-document table:visible"]
    expected = [whole.inner_text(each) for each in parts]
    monkeypatch.setattr("harness.report.html._PLAIN_MARKUP_BYTES", 0)
    path = harness.write_report(Path(line_up.report).parent, output="packed.html")
    assert path.stat().st_size < 0.8 * Path(line_up.report).stat().st_size
    page = open_page(path)
    page.select_option("#metric", "f1")
    assert [page.inner_text(each) for each in parts] == expected
    assert page.locator("#slice-document thead button:visible").count() == 8


def test_the_checks_explain_a_gain_and_warn_where_there_is_none(open_page, line_up):
    page = open_page(line_up.report)
    notes = page.locator("#checks .note").all_inner_texts()
    assert "show no sign of using their input" in notes[0]
    assert "show no sign of using their document" in notes[1]
    assert "Above 0, it is grounded in the document" in page.inner_text("#checks dl")
    assert "brevity penalty" in page.text_content("#brevity thead")


def test_slices_follow_the_chosen_metric(open_page):
    result = good_and_bad()
    page = open_page(harness.write_report())
    titles = page.locator("#slices summary").all_inner_texts()
    assert [word in " ".join(titles) for word in ("saw the", "turns", "words", "topic")] == [
        True
    ] * 4
    page.select_option("#slice-metric", "avg-len")
    seen = result["alpha"].slices["document"]["seen"].scores["avg-len"].value
    assert f"{seen:.2f}" in page.locator("#slice-document tbody tr:visible").first.inner_text()
    assert page.input_value("#metric") == "avg-len"


def test_human_ratings_dark_mode_phone_and_print(open_page):
    good_and_bad()
    harness.export_sheets("sheets", items=45, reference=True)
    fill(by_quality)
    harness.import_sheets("sheets")
    page = open_page(harness.write_report())
    assert "1.67" in page.locator("#human tbody tr", has_text="alpha").first.inner_text()
    assert "alpha" in page.locator("#answer tr", has_text="coherence").inner_text()
    page.locator("#human").get_by_role("button", name="fluency").dblclick()
    rows = re.findall(r"^\| (\w+)", downloaded(page, "human", "Markdown"), re.M)
    shown = page.locator("#human > .scroll .row-name").all_inner_texts()
    assert rows == ["system", *shown, "Krippendorff"]

    def background(**media):
        page.emulate_media(**media)
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    assert background(color_scheme="dark") != "rgb(255, 255, 255)" == background(media="print")
    assert not page.is_visible("#search")
    page.emulate_media(media="screen")
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("suite", ["demo", "demo_multidoc"])
def test_a_report_without_the_data_sets_text(cli, open_page, suite):
    harness.run(suite, models=["echo", "extract"])
    cli("report --no-text -o public.html")
    public, private = (Path(name).read_text() for name in ("public.html", "runs/report.html"))
    for example in harness.load_suite(suite).split("test").examples:
        for text in (example.references[0], example.context.turns[-1].text, example.id[:8]):
            assert text in private
            assert text not in public
    assert len(names(open_page("public.html"))) == 2
