"""The rules of a verdict, wherever one is shown."""

import re
import shlex
from pathlib import Path

import pytest

import harness
from harness.analysis.verdicts import Difference, both_ways, leaders, ranks
from harness.leaderboards.reading import gap_between, read_entry
from tests.studies import fill
from tests.trainees import train


def test_seeds_of_one_design_differ_only_in_this_run():
    (gap,) = train([1, 2, 3], a="", b="").comparisons
    assert gap.p_this_run < 0.05 < gap.p
    assert gap.low < 0 < gap.high
    assert (gap.significant, gap.would_help) == (False, "seeds")
    assert gap.detectable > abs(gap.delta)


def test_a_scores_interval_covers_its_seeds():
    steady, shaky = (s.scores["f1"] for s in train([1, 2, 3], a="luck=0", b="luck=0.3").systems)
    assert shaky.high - shaky.low > 3 * (steady.high - steady.low)


def test_one_training_gives_no_verdict_anywhere(cli, open_page):
    result = train(a="skill=0.9", b="skill=0.2", also=["echo"])
    assert {(gap.p, gap.significant, gap.would_help) for gap in result.comparisons} == {
        (None, False, "seeds")
    }
    gap = result.comparisons[0]
    assert "one training" in gap.reason
    assert gap.p_this_run < 0.001 < gap.low

    text = cli(
        "run --suite demo --metric f1 --no-floors --model echo --model", "trainee.py:Trainee"
    ).out
    assert "*" not in text
    assert "No verdict on f1 from a single run" in text

    page = open_page(harness.write_report())
    assert page.inner_text(".verdict").startswith("No verdict on f1")
    assert not page.locator("td.leads, td.ahead, td.behind").count()

    harness.add_entries(models=["a", "b"])
    rows = re.findall(r"^\| .*", harness.build_leaderboard()[0].read_text(), re.M)[1:]
    assert [row.split(" | ")[:2] for row in rows] == [
        ["| unranked", "a (one run)"],
        ["| unranked", "b (one run)"],
    ]

    harness.export_sheets("sheets", models=["a", "b"], items=90)
    fill(lambda _, row: {"fluency": 0 if row["response"] == "zz" else 2})
    (rated,) = harness.import_sheets("sheets").comparisons
    assert (rated.p, rated.significant) == (None, False)
    assert rated.p_this_run < 0.01


@pytest.mark.parametrize(
    "model", ["trainee.py:Trainee,luck=0.05", "mine=trainee.py:Trainee,luck=0.05"]
)
def test_the_reports_command_adds_seeds_to_the_same_row(cli, open_page, model):
    train(out="other", a="")
    cli("run --suite demo --metric f1 --no-floors --out store --model", model)
    command = open_page("store/report.html").text_content("#more-seeds code")
    assert cli("", *shlex.split(command)[1:], "--no-floors").status == 0
    page = open_page("store/report.html")
    (row,) = page.locator("#scores tbody th").all_inner_texts()
    assert "3 seeds" in row
    assert not page.locator("#more-seeds").count()


def test_the_same_verdict_in_every_place(cli, open_page):
    result = train(
        [1, 2, 3], a="skill=0.9,luck=0.01", b="skill=0.89,luck=0.01", c="skill=0.1,luck=0.01"
    )
    assert [gap.significant for gap in result.comparisons] == [False, True, True]
    page = open_page(result.report)
    assert page.locator("#scores tr:has(td.leads)").count() == 2
    assert page.inner_text(".verdict").startswith("No clear leader on f1")
    entries = list(map(read_entry, harness.add_entries()))
    for gap, (a, b) in zip(result.comparisons, [(0, 1), (0, 2), (1, 2)], strict=True):
        gate = harness.compare_systems(gap.b, gap.a).comparisons[0]
        board = gap_between(entries[a], entries[b], "f1")
        for p, interval in ((gate.p, (gate.low, gate.high)), (board.p, board.interval)):
            assert (p, *interval) == pytest.approx((gap.p_uncorrected, gap.low, gap.high), rel=1e-2)
    rows = re.findall(r"^\| .*", harness.build_leaderboard()[0].read_text(), re.M)[1:]
    assert [row.split()[1] for row in rows] == ["1=", "1=", "3"]
    pairs = Path(harness.write_report(output="pairs.md", table="pairs")).read_text()
    assert (pairs.count(" ["), pairs.count("\\* [")) == (3, 2)


def test_a_leaders_ties_need_not_be_next_to_it():
    def gap(a, b):
        differs = (a, b) in {("first", "steady"), ("first", "last")}
        return Difference(a, b, "f1", 1, p=0.01 if differs else 0.5, significant=differs)

    names = ["first", "steady", "shaky", "last"]
    gaps = both_ways(gap(a, b) for n, a in enumerate(names) for b in names[n + 1 :])
    assert leaders(names, gaps) == ["first", "shaky"]
    assert ranks(names, gaps) == {"first": 1, "shaky": 1, "steady": 3, "last": 3}
