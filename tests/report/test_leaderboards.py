import json
import shutil
from pathlib import Path

import pytest

import harness
from harness.leaderboards.reading import gap_between, read_entry
from harness.leaderboards.standings import boards
from harness.metrics.overlap import WordF1
from harness.report.published_values import published_tables
from tests.studies import add_systems, backwards, demo_examples
from tests.support import write_rows


def right_every(step, offset=0):
    return lambda n, example: backwards(example) if (n + offset) % step == 0 else "no"


@pytest.fixture
def three():
    return add_systems(one=right_every(2), twin=right_every(2, 1), weak=right_every(10))


def places():
    found = boards(map(read_entry, Path("leaderboards").rglob("*.json")))
    return sorted({each.name: each.place for each in board.standings}.items() for board in found)


def test_statistical_ties_show_as_ties(cli, three, open_page):
    assert len(cli("leaderboard add").out.splitlines()) == 3
    shutil.rmtree("runs")
    assert cli("leaderboard build").status == 0
    assert [dict(each) for each in places()] == [{"one": "1=", "twin": "1=", "weak": "3"}]
    weak = three["weak"].scores["f1"]
    assert (
        f"| 3 | weak | {weak.value:.2f} [{weak.low:.2f}, "
        in Path("leaderboards/leaderboard.md").read_text()
    )
    page = open_page("leaderboards/leaderboard.html")
    assert page.locator("tbody td.name").all_inner_texts() == ["1=", "1=", "3"]


def test_an_entry_is_small_has_no_text_and_keeps_the_paired_test(three):
    paths = harness.add_entries()
    assert all(path.stat().st_size < 4000 for path in paths)
    assert not any(e.references[0] in path.read_text() for path in paths for e in demo_examples())
    one, twin, _ = map(read_entry, paths)
    assert gap_between(one, twin, "f1").p == pytest.approx(
        three.comparisons[0].p_uncorrected, rel=0.01
    )


def test_other_signatures_and_splits_are_ranked_apart(three, monkeypatch):
    harness.add_entries(models=["one", "weak"])
    harness.run("demo", models=["echo"], split="valid", metrics=["f1"])
    harness.add_entries(split="valid")
    monkeypatch.setattr(WordF1, "definition", "v2")
    add_systems(newer=right_every(1))
    harness.add_entries(split="test", models=["newer"])
    found = sorted((dict(each) for each in places()), key=repr)
    assert found == [{"echo (floor)": "1"}, {"newer": "1"}, {"one": "1", "weak": "2"}]


def test_perplexities_of_other_vocabularies_get_their_own_column():
    harness.run(
        "demo", models=["transformer", "t5"], preset="smoke", metrics=["f1", "ppl"], floors=False
    )
    (board,) = boards(map(read_entry, harness.add_entries()))
    assert board.columns == ["f1", "ppl (vocabulary 1)", "ppl (vocabulary 2)"]


def test_what_is_refused(cli):
    harness.run("demo", models=["echo"], metrics=["f1"], limit=20)
    assert "partial" in cli("leaderboard add").mistake
    shutil.rmtree("runs")
    harness.score(write_rows("own.jsonl", [{"prediction": "a", "reference": "b"}]))
    assert "own references" in cli("leaderboard add").mistake
    shutil.rmtree("runs")
    harness.run(
        "demo_multidoc",
        models=["first_span,retriever=bm25,oracle=passage"],
        metrics=["f1"],
        floors=False,
    )
    assert "gold evidence" in cli("leaderboard add").mistake
    assert "has no entries" in cli("leaderboard build").mistake
    assert not Path("leaderboards").exists()


def test_copied_references_are_not_ranked(cli, three):
    add_systems(cheat=lambda n, example: example.references[0])
    assert "word for word" in cli("leaderboard add --model cheat").mistake
    outcome = cli("leaderboard add")
    assert len(outcome.out.splitlines()) == 3
    assert "Left out: cheat" in outcome.err


def test_an_entry_is_replaced_only_when_asked(cli, three):
    (path,) = harness.add_entries(models=["one"], name="../<b>|one")
    assert path.parent == Path("leaderboards/demo")
    assert harness.add_entries(models=["one"], name="../<b>|one") == [path]
    assert "other scores" in cli("leaderboard add --model weak --name ../<b>|one").mistake
    harness.add_entries(models=["weak"], name="../<b>|one", replace=True)
    assert read_entry(path).scores["f1"].value == three["weak"].scores["f1"].value
    markdown, page = (each.read_text() for each in harness.build_leaderboard())
    assert r"../\<b\>\|one" in markdown
    assert "&lt;b&gt;|one" in page


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda entry: entry["scores"]["f1"].update(value=99.0), "do not agree"),
        (lambda entry: entry["scores"]["f1"].update(changes="AAAAAAAA"), "3 conversations"),
        (lambda entry: entry.update(partial=True), "partial"),
        (lambda entry: entry.update(format=3), "format"),
        (lambda entry: entry.pop("fingerprint"), "fingerprint is missing"),
    ],
)
def test_build_checks_each_entry(cli, three, change, said):
    (path,) = harness.add_entries(models=["one"])
    change(entry := json.loads(path.read_text()))
    path.write_text(json.dumps(entry))
    line = cli("leaderboard build").mistake
    assert str(path) in line
    assert said in line


def test_published_rows_stand_apart_and_only_beside_official_data(three):
    (path,) = harness.add_entries(models=["one"])
    path.write_text(path.read_text().replace('"suite": "demo"', '"suite": "cmu_dog"'))
    ours, published = harness.build_leaderboard()[0].read_text().split("## Published values")
    assert "triple_channel" not in ours
    assert "| triple_channel | 11.24 |" in published
    assert "Cai, Zuo and Xiong" in published
    assert "do not compare with ours" in published
    assert published_tables("multidoc2dial", "validation", None)
    assert not published_tables("multidoc2dial", "validation", "0123456789abcdef")


def test_retrievers_share_a_table_beside_that_of_systems_that_respond():
    harness.run("demo_multidoc", models=["extract", "bm25", "bm25_official"])
    found = boards(map(read_entry, harness.add_entries()))
    assert [(each.metric, len(each.standings)) for each in found] == [("total", 4), ("recall@1", 2)]
