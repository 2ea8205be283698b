"""The report's examples in a real browser: search, filters, contests and cards."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays

import harness
from harness.report.example_scores import shortened
from harness.store.outputs import read_predictions, read_responses
from tests.studies import add_systems, demo_examples, good_and_bad
from tests.support import write_code, write_rows

AWKWARD = ["<unk> & <b>", "</script><script>document.title='x'</script>", "50% & $5_a", "<!--"]


def found(page):
    return int(page.inner_text("#position").rpartition(" of ")[2])


def contest(page, winner, loser, metric):
    for menu, choice in (("#winner", winner), ("#loser", loser), ("#measure", metric)):
        page.select_option(menu, choice)
    return page.inner_text("#position")


def test_search_finds_a_word_in_any_turn_and_marks_it(open_page, line_up):
    page = open_page(line_up.report)
    said = list(map(read_responses, Path(line_up.report).parent.glob("stages/generate-*")))
    texts = [
        " ".join([*(t.text for t in e.context.turns), *e.references, *(own[e.id] for own in said)])
        for e in demo_examples()
    ]
    page.fill("#search", "CURIOUS")
    assert found(page) == sum("curious" in each.lower() for each in texts) >= 48
    # The last page has it only among the folded turns, which open.
    while page.is_enabled("#next"):
        page.evaluate("document.getElementById('next').click()")
    for card in page.locator("article").all():
        assert card.locator("mark.match:visible").first.inner_text().lower() == "curious"

    phrase = " ".join(demo_examples()[1].references[0].split()[-3:])
    page.fill("#search", phrase)
    marked = page.locator("article .said:has(.match)").first.locator(".match")
    assert "".join(marked.all_text_contents()).lower() == phrase.lower()
    page.fill("#search", "(.*")
    assert page.inner_text("#position") == "No example matches"


def test_back_returns_to_the_same_controls_and_list(open_page, line_up, pipeline):
    page = open_page(line_up.report)
    page.fill("#search", "the")
    page.get_by_label("turn depth").select_option("3-5")
    contest(page, "lookup", "echo", "meteor")
    page.click("#next")
    page.click("nav >> text=Cost")

    def state():
        controls = "[...document.querySelectorAll('#outputs :is(input, select)')].map(e => e.value)"
        return page.evaluate(controls), page.inner_text("#position"), page.inner_text("#examples")

    before = state()
    assert found(page) < 360
    open_page(pipeline.report)
    page.go_back()
    assert state() == before


def test_the_gold_passages_true_rank_and_a_filter_for_it(open_page, pipeline):
    examples = harness.load_suite("demo_multidoc").split("test").examples
    rows = read_predictions(Path(pipeline["reader"].folders["evidence"]))
    ranks = [
        min(row["passages"].index(each) for each in example.grounding.passages) + 1
        for example, row in zip(examples, rows, strict=True)
    ]
    page = open_page(pipeline.report)
    assert max(ranks) > 5
    page.fill("#search", examples[ranks.index(max(ranks))].id)
    own = page.locator("article dd details").first
    assert own.locator("summary").inner_text().endswith(f"gold found, at rank {max(ranks)}")
    assert own.locator("p").last.locator(".tag").all_text_contents() == [
        f"rank {max(ranks)}",
        "gold",
    ]

    page.fill("#search", "")
    menu = page.get_by_label("gold passage")
    assert "missed by reader" not in menu.inner_text()
    for choice, value in (("found", "retrieved"), ("missed", "missed")):
        menu.select_option(f"{choice} by extract")
        assert found(page) == pipeline["extract"].slices["gold passage"][value].examples


def test_retrieved_passages_have_the_span_marked_and_explained(open_page, pipeline):
    page = open_page(pipeline.report)
    first = harness.load_suite("demo_multidoc").split("test").examples[0]
    said = read_responses(Path(pipeline["reader"].folders["predictions"]))[first.id]
    card = page.locator("article").first
    assert card.locator("dd details mark").first.text_content() == said
    assert card.locator("> div mark").text_content() == first.grounding.text
    assert "the span that the system chose" in page.inner_text("#legend")


def test_a_beats_b_on_every_metric_or_says_why_not(open_page, line_up):
    page = open_page(line_up.report)
    assert sorted(page.locator("#measure option").all_inner_texts()) == sorted(line_up.metrics)
    better = line_up.systems[-1].name
    assert contest(page, better, "a", "ppl") == "1 to 5 of 360"
    assert contest(page, "a", better, "ppl") == "No example matches"
    assert contest(page, "a", "echo", "ppl") == "echo has no ppl"
    assert contest(page, "a", "a", "f1") == "Choose two different systems"
    assert contest(page, better, "a", "avg-len") == "1 to 5 of 360"
    assert page.inner_text("#verb") == "is higher than"


@pytest.mark.parametrize("compressed", [False, True])
def test_a_beats_b_by_exact_scores(open_page, monkeypatch, compressed):
    if compressed:
        monkeypatch.setattr("harness.report.html._PLAIN_BYTES", 0)
    add_systems(alpha=lambda n, e: "50.0001" if n < 12 else "50", beta=lambda n, e: "50")
    write_code("number.py", "def number(said, example): return float(said)")
    page = open_page(harness.write_report(metrics=["number.py:number", "distinct-2"]))
    assert ("Mercury" in page.inner_html("#data")) != compressed
    page.wait_for_selector("article")
    assert contest(page, "alpha", "beta", "number.py:number") == "1 to 5 of 12"
    page.get_by_label("topic").select_option("Venus")
    assert page.inner_text("#position") == "1 to 3 of 3"
    assert "only on the whole split" in contest(page, "alpha", "beta", "distinct-2")


@given(
    arrays(
        float,
        (4, 3),
        elements=st.sampled_from(
            [0, 1, -1, 1e-5, 49.99996, 50, 50.00004, 50.04, 12345.6, 12345.7, np.nan]
        ),
    )
)
def test_shortened_scores_keep_every_order_and_tie(scores):
    short = shortened(scores)
    np.testing.assert_allclose(short, scores, rtol=5e-3)
    np.testing.assert_array_equal(
        np.sign(short[:, None] - short), np.sign(scores[:, None] - scores)
    )


def test_a_card_labels_what_it_shows_and_puts_floors_last(open_page, line_up):
    page = open_page(line_up.report)
    example = max(demo_examples(), key=lambda each: len(each.context.turns))
    page.fill("#search", example.id)
    card = page.locator("article").first
    assert (
        card.locator(".earlier summary").inner_text()
        == f"{len(example.context.turns) - 4} earlier turns"
    )
    assert card.locator("> div dd").all_text_contents() == [t.text for t in example.context.turns]
    names = [each.split() for each in card.locator("> dl dt").all_inner_texts()[1:]]
    assert ["floor" in each for each in names] == [False] * 2 + [True] * 4
    assert {each[-2] for each in names} == {"f1"}
    assert card.locator("> dl dd").nth(3).inner_text() == example.context.turns[-1].text
    page.get_by_label("turn depth").select_option("3-5")
    assert page.locator("#filters label", has_text="turn depth").is_visible()


def test_a_phone_can_page_from_below_the_list(open_page, line_up):
    page = open_page(line_up.report, viewport={"width": 390, "height": 700})
    page.locator("#examples + .pager >> text=Next").click()
    assert page.inner_text("#position") == "6 to 10 of 360"
    assert 0 <= page.locator("article").first.bounding_box()["y"] < 200


def test_users_text_is_shown_literally(open_page):
    rows = [{"id": text, "prediction": text, "reference": text} for text in AWKWARD]
    harness.score(write_rows("<b>&amp;<i>_and_a_long-name.jsonl", rows))
    page = open_page(harness.write_report())
    assert page.locator("article dd").all_inner_texts()[::2] == sorted(AWKWARD)
    assert page.inner_text("#scores tbody th").strip() == "<b>&amp;<i>_and_a_long-name"
    assert page.inner_text(".verdict").startswith("<b>&amp;<i>_and_a_long-name scores")
    assert page.title().startswith("Your data")


def test_the_document_words_that_a_response_used(open_page):
    add_systems(alpha=lambda n, e: "The MERCURY zebra")
    card = open_page(harness.write_report()).locator("article").first
    assert card.locator("> dl dd").nth(1).locator(".used").all_inner_texts() == ["MERCURY"]
    assert set(card.locator("details .used").all_text_contents()) == {"Mercury"}


def test_examples_that_would_not_fit_are_sampled_and_the_page_says_so(open_page, monkeypatch):
    monkeypatch.setattr("harness.report.examples.MOST_BYTES", 20_000)
    good_and_bad()
    page = open_page(harness.write_report())
    assert len(page.inner_html("#data")) <= 20_000
    assert "spread over the split" in page.inner_text("#outputs")
