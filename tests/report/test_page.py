"""The HTML report in a real browser."""

from pathlib import Path

import pytest

import harness
from harness.store.outputs import read_responses
from tests.studies import add_systems, backwards, by_quality, fill, good_and_bad
from tests.support import write_rows

AWKWARD = ["<unk> & <b>", "</script><script>document.title='x'</script>", "50% & $5_a", "<!--"]


def test_the_report_of_a_run(open_page):
    result = harness.run("demo", models=["echo", "lookup", "transformer"], preset="smoke")
    page = open_page(result.report)
    bleu = result["echo"].scores["bleu-1"]
    row = page.locator("#scores tbody tr", has_text="echo").inner_text()
    assert all(text in row for text in ("floor", f"{bleu.value:.2f}", f"[{bleu.low:.2f}, ", "n/a"))
    assert page.locator("#training polyline").count() == 2

    page.select_option("#metric", "f1")
    gap = result["lookup"].scores["f1"].value - result["echo"].scores["f1"].value
    assert page.locator(".metric:visible").count() == 1
    assert f"+{gap:.2f}" in page.locator(".metric:visible .ahead .value").all_inner_texts()

    page.click("#next")
    assert page.inner_text("#position") == "6 to 10 of 360"
    page.fill("#search", "TEST-007_3")
    (example,) = [
        e for e in harness.load_suite("demo").split("test").examples if e.id == "test-007_3"
    ]
    responses = page.locator("article > dl dd").all_inner_texts()
    assert responses[:2] == [example.references[0], example.context.turns[-1].text]

    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_users_text_is_shown_literally(open_page):
    rows = [{"id": text, "prediction": text, "reference": text} for text in AWKWARD]
    harness.score(write_rows("<b>&amp;.jsonl", rows))
    page = open_page(harness.write_report())
    assert page.locator("article dd").all_inner_texts()[::2] == sorted(AWKWARD)
    assert page.inner_text("#scores tbody th").strip() == "<b>&amp;"
    assert page.title().startswith("Your data")


def column(page, number):
    return page.locator(f"#scores tbody tr > :nth-child({number})").all_inner_texts()


def test_it_opens_with_the_answer(open_page):
    gap = good_and_bad().comparisons[0]
    page = open_page(harness.write_report())
    verdict = page.inner_text("main > :first-child .verdict")
    assert verdict.startswith("alpha leads on f1")
    assert f"{gap.delta:.2f} ahead of beta. The difference is significant (p < 0.001)" in verdict
    add_systems(gamma=lambda n, e: f"good {backwards(e)}" if n else "")
    assert "is not significant" in open_page(harness.write_report()).inner_text(".verdict")


def test_tables_sort_with_absent_values_last(open_page):
    harness.run(
        "demo_multidoc",
        models=["bm25", "echo", "extract", "lookup"],
        metrics=["f1", "mrr"],
        floors=False,
    )
    page = open_page("runs/report.html")
    heading = page.locator("#scores thead button", has_text="f1")
    for order in (["lookup", "extract", "echo", "bm25"], ["echo", "extract", "lookup", "bm25"]):
        heading.press("Enter")
        assert [each.split()[0] for each in column(page, 1)] == order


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


@pytest.mark.parametrize("compressed", [False, True])
def test_filters_and_where_a_beats_b(open_page, monkeypatch, compressed):
    if compressed:
        monkeypatch.setattr("harness.report.html._PLAIN_BYTES", 0)
    add_systems(alpha=lambda n, e: e.references[0] * (n < 12), beta=lambda n, e: "zz")
    page = open_page(harness.write_report())
    assert ("Mercury" in page.inner_html("#data")) != compressed
    page.wait_for_selector("article")
    page.select_option("#winner", "alpha")
    page.select_option("#loser", "beta")
    assert page.inner_text("#position") == "1 to 5 of 12"
    page.get_by_label("topic").select_option("Venus")
    assert page.inner_text("#position") == "1 to 3 of 3"
    page.select_option("#winner", "beta")
    assert page.inner_text("#position") == "No example matches"


def test_the_document_words_that_a_response_used(open_page):
    add_systems(alpha=lambda n, e: "The MERCURY zebra")
    card = open_page(harness.write_report()).locator("article").first
    assert card.locator("> dl dd").nth(1).locator(".used").all_inner_texts() == ["MERCURY"]
    assert set(card.locator("details .used").all_text_contents()) == {"Mercury"}


def test_retrieved_passages_have_the_span_marked(open_page):
    result = harness.run(
        "demo_multidoc", models=["reader,retriever=bm25"], preset="smoke", floors=False
    )
    page = open_page(result.report)
    first = harness.load_suite("demo_multidoc").split("test").examples[0]
    said = read_responses(Path(result.systems[0].folders["predictions"]))[first.id]
    card = page.locator("article").first
    assert card.locator("dd details p").count() == 2
    assert card.locator("dd details mark").first.text_content() == said
    assert card.locator("> div mark").text_content() == first.grounding.text
    assert page.locator("#slice-gold-passage tbody th:visible").all_inner_texts() == [
        "retrieved",
        "missed",
    ]
    cost = page.inner_text("#cost tbody tr").split("\t")
    assert "n/a" not in cost


def test_human_ratings_dark_mode_phone_and_print(open_page):
    good_and_bad()
    harness.export_sheets("sheets", items=45, reference=True)
    fill(by_quality)
    harness.import_sheets("sheets")
    page = open_page(harness.write_report())
    assert "1.67" in page.locator("#human tbody tr", has_text="alpha").first.inner_text()
    assert "alpha" in page.locator("#answer tr", has_text="coherence").inner_text()
    with page.expect_download() as download:
        page.locator("#scores").get_by_text("LaTeX").click()
    assert (
        Path(download.value.path()).read_text() == harness.write_report(output="t.tex").read_text()
    )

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
    assert open_page("public.html").locator("#scores tbody tr").count() == 2


def test_examples_that_would_not_fit_are_sampled_and_the_page_says_so(open_page, monkeypatch):
    monkeypatch.setattr("harness.report.examples.MOST_BYTES", 20_000)
    good_and_bad()
    page = open_page(harness.write_report())
    assert len(page.inner_html("#data")) <= 20_000
    assert "spread over the split" in page.inner_text("#outputs")
