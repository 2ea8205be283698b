"""The leaderboard's page, in a browser."""

import csv
import json
import re
from contextlib import chdir
from pathlib import Path

import pytest

import harness
from harness.leaderboards.reading import read_entry
from harness.leaderboards.standings import boards
from tests.studies import add_systems, backwards

PHONE, DESKTOP = ({"viewport": {"width": width, "height": 800}} for width in (390, 1280))


def edited(path, to=None, **changes):
    entry = json.loads(Path(path).read_text()) | changes
    for score in entry["scores"].values():
        seeds = entry["seeds"]
        score["runs"] = [{"value": score["value"], "trainings": [f"{path}{n}"]} for n in seeds]
        score["sd"] = 0.0 if len(seeds) > 1 else None
    Path(to or path).write_text(json.dumps(entry))


def right_if(test):
    return lambda n, example: backwards(example) if test(n) else "no"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """`steady` and `middle` are ahead of `lucky`, whose few large gains leave it level with the
    best. That is how a floor was once ranked fourth in spite of its tie.
    """
    with chdir(tmp_path_factory.mktemp("board")):
        result = add_systems(
            steady=right_if(lambda n: n % 3 == 0),
            middle=right_if(lambda n: n % 3 == 0 and n % 12 > 0),
            lucky=right_if(lambda n: n < 81),
            weak=right_if(lambda n: n % 50 == 0),
        )
        paths = {read_entry(path).name: path for path in harness.add_entries()}
        edited(paths["steady"], suite="cmu_dog", preset="small", seeds=[1, 2, 3])
        edited(paths["middle"], suite="cmu_dog", preset="quick", seeds=[1, 2, 3])
        edited(paths["lucky"], suite="cmu_dog", floor=True)
        edited(paths["weak"], suite="cmu_dog", name="weak,beams=4", source="reconstruction")
        other = {"suite": "multidoc2dial", "variant": "0123456789abcdef"}
        edited(paths["steady"], "leaderboards/a.json", seeds=[1], preset="quick", **other)
        edited(paths["lucky"], "leaderboards/b.json", **other)
        return harness.build_leaderboard()[1].resolve(), result


def cells(board, column):
    return board.locator(f"tbody tr > :nth-child({column})").all_inner_texts()


def test_an_entry_that_ties_with_the_leader_shares_its_rank(built, open_page):
    path, result = built
    ours, other = open_page(path).locator(".board").all()
    assert [name.split()[0] for name in cells(ours, 1)][:3] == ["steady", "middle", "lucky"]
    assert cells(ours, 2) == ["1=", "3", "1=", "4"]
    (tie,) = (g for g in result.comparisons if (g.a, g.b, g.metric) == ("steady", "lucky", "f1"))
    assert f"not significant, p = {tie.p:.2f}"[:-1] in cells(ours, 4)[2]
    verdict = ours.locator(".verdict").inner_text()
    assert "no significant lead over lucky" in verdict
    assert "trivial baseline lucky" in verdict
    assert cells(other, 2) == ["unranked", "1"]
    assert "no verdict; this run" in cells(other, 4)[1]
    assert "no entry is the winner" in other.locator(".verdict").inner_text()


def test_every_word_metric_and_system_is_explained(built, open_page):
    page = open_page(built[0])
    terms = page.locator("#glossary dt").all_inner_texts()
    explained = dict(zip(terms, page.locator("#glossary dd").all_inner_texts(), strict=True))
    words = ["other data", "floor", "quick", "small", "reconstruction", "one run", "unranked", "±"]
    columns = page.locator("thead th button").all_text_contents()
    systems = [re.split("[ ,]", e)[0] for e in page.locator("tbody th").all_text_contents()]
    assert {*words, "cmu_dog", "cmu_dog_paper", *columns, *systems} - {"system"} <= explained.keys()
    assert all(len(text) > 12 for text in explained.values())
    assert "paper" not in explained
    for tag in page.locator("a.tag").all():
        term = page.locator(f"dt{tag.get_attribute('href')}").inner_text()
        assert term in tag.inner_text()
    markdown = built[0].with_suffix(".md").read_text()
    assert all(f"- **{word}**: " in markdown for word in words)


def test_published_tables_name_their_suite_and_promise_nothing(built, open_page):
    published = open_page(built[0]).locator("#published")
    headings = published.locator("h3").all_inner_texts()
    assert [each.partition(":")[0] for each in headings] == ["cmu_dog_paper test"] * 2
    for text in (published.inner_text(), built[0].with_suffix(".md").read_text()):
        assert "`" not in text
        assert "whitespace tokens" not in text
        assert "Quoted: the paper quotes this row" in text
        assert "harness reproduce triple-channel/3" in text


def test_a_ranked_table_is_saved_in_the_order_shown(built, open_page):
    path, result = built
    page = open_page(path)
    board = page.locator(".board").first
    board.get_by_role("button", name="system").click()
    saved = {}
    for form in ("CSV", "Markdown", "LaTeX"):
        with page.expect_download() as download:
            board.locator(".downloads").get_by_text(form).click()
        saved[form] = Path(download.value.path()).read_text("utf-8-sig")
    assert download.value.suggested_filename == "cmu_dog-test-f1.tex"
    rows = [row for row in csv.DictReader(saved["CSV"].splitlines()) if row["metric"] == "f1"]
    assert [(row["system"], row["rank"]) for row in rows[:2]] == [("lucky", "1"), ("middle", "3")]
    assert float(rows[0]["value"]) == result["lucky"].scores["f1"].value
    assert saved["Markdown"].index("| 1= | lucky") < saved["Markdown"].index("| 3 | middle")
    assert r"\toprule" in saved["LaTeX"]


@pytest.mark.parametrize("screen", [PHONE, DESKTOP])
def test_the_name_the_rank_and_the_score_are_in_view(built, open_page, screen):
    page, width = open_page(built[0], **screen), screen["viewport"]["width"]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for cell in page.locator(".board tbody tr > :nth-child(3)").all():
        box = cell.bounding_box()
        assert box["x"] + box["width"] <= width


def test_a_lead_from_the_brevity_penalty_is_said_to_be():
    add_systems(
        long=lambda n, e: f"{backwards(e)} no no no no no no",
        short=lambda n, e: e.references[0].split()[0],
        wrong=lambda n, e: "no " * 20,
    )
    harness.score(list(Path().glob("*.jsonl")), suite="demo", metrics="bleu-1", out="bleu")
    harness.add_entries("bleu")
    said = harness.build_leaderboard()[0].read_text()
    assert "Over short, most of the lead of long comes from BLEU's penalty" in said


def test_no_floor_is_ranked_on_a_metric_that_it_can_top():
    add_systems(copier=right_if(bool), model=right_if(lambda n: n % 2), weak=right_if(lambda n: 0))
    for path in harness.add_entries():
        scores = {"faithfulness": json.loads(path.read_text())["scores"]["f1"]}
        edited(path, scores=scores, floor="copier" in path.name)
    (board,) = boards(map(read_entry, Path("leaderboards").rglob("*.json")))
    assert [(each.place, each.leads) for each in board.standings] == [
        ("unranked", False),
        ("1", True),
        ("2", False),
    ]
    assert "can top faithfulness" in harness.build_leaderboard()[0].read_text()
