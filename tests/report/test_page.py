"""The HTML report in a real browser."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import harness
from tests.support import write_rows

AWKWARD = ["<unk> & <b>", "</script><script>document.title='x'</script>", "50% & $5_a", "<!--"]


@pytest.fixture
def open_page():
    found = [shutil.which(name) for name in ("chromium", "chromium-browser", "google-chrome")]
    if not any(found) and not os.environ.get("CI"):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=next(filter(None, found)))
        page, errors, requests = browser.new_page(), [], []
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))

        def visit(path):
            page.goto(Path(path).resolve().as_uri())
            return page

        yield visit
        assert (errors, len(requests)) == ([], 1)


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
    assert page.title().startswith("Your references")
