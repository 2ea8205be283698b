"""A judge's scores, corrected by made-up ratings of a few responses."""

from pathlib import Path

import numpy as np
import pytest

import harness
from harness.analysis.correction import corrected_gap, corrected_mean
from harness.analysis.jackknife import Conversations
from tests.endpoints import mock_endpoint
from tests.metrics import test_judge as judging
from tests.studies import add_systems, backwards, demo_examples, fill
from tests.support import write_code

CORRECT = "human correct --criterion fluency"


def simulated(rng, rated, bias=0.0, talks=40):
    """Ratings whose true mean is 0, for the first conversations, and a judge's scores of all."""
    conversations = Conversations.sized(np.full(talks, 6))
    truth = rng.normal(size=talks)[conversations.owners] + rng.normal(size=6 * talks)
    scores = 3 * truth + bias + rng.normal(size=len(truth))
    return np.where(conversations.owners < rated, truth, np.nan), scores, conversations


def estimate(ratings, scores, conversations):
    return corrected_mean(ratings, scores, np.ones(len(ratings)), conversations)


@pytest.mark.parametrize("rated", [4, 12])
def test_it_covers_the_true_mean_and_is_narrower(rated):
    rng, covered, ratios, alarms = np.random.default_rng(1), 0, [], 0
    for _ in range(300):
        ratings, scores, conversations = simulated(rng, rated)
        found = estimate(ratings, scores, conversations)
        low, high = found.interval()
        covered += low < 0 < high
        alone = estimate(ratings, scores * np.nan, conversations).interval()
        ratios.append((high - low) / (alone[1] - alone[0]))
        alarms += corrected_gap(estimate(*simulated(rng, rated, bias=50)), found).p < 0.05
    assert covered >= 0.92 * 300
    assert alarms <= 0.07 * 300
    assert np.median(ratios) < 0.8


def test_the_judges_scale_and_direction_make_no_difference():
    ratings, scores, conversations = simulated(np.random.default_rng(2), 10)
    one, other = (estimate(ratings, each, conversations) for each in (scores, 7 - 100 * scores))
    assert one.interval() == pytest.approx(other.interval())


def test_with_every_response_rated_it_is_their_mean_and_with_too_few_there_is_none():
    ratings, scores, conversations = simulated(np.random.default_rng(3), 40)
    assert estimate(ratings, scores, conversations).value == pytest.approx(ratings.mean())
    assert estimate(*simulated(np.random.default_rng(3), 2)) is None


def quality(number, system):
    return 2 if number % 3 else (1 if system == "alpha" else 0)


@pytest.fixture
def rated(cli):
    """People like alpha better. Each response says how much, and the judge adds 5 for beta."""
    add_systems(
        alpha=lambda n, e: f"{quality(n, 'alpha')} alpha {backwards(e)}",
        beta=lambda n, e: f"{quality(n, 'beta')} beta",
    )
    write_code("fan.py", "def fan(said, example): return int(said[0]) + 5 * ('beta' in said)")
    harness.score(["alpha.jsonl", "beta.jsonl"], suite="demo", metrics=["fan.py:fan", "f1"])
    harness.export_sheets("sheets", items=60, per_conversation=3, annotators=2)
    fill(lambda _, row: {"fluency": row["response"].lstrip("'")[0]})
    assert cli("human import sheets").status == 0


def test_a_judge_that_favours_a_system_does_not_make_it_the_winner(cli, rated, open_page):
    def verdict():
        harness.write_report(metrics=["fan.py:fan"])
        return open_page("runs/report.html").locator(".verdict").inner_text()

    assert "beta leads on fan.py:fan" in verdict()
    (found,) = cli(f"{CORRECT} fan.py:fan --json").json["corrections"]
    alpha, beta = found["systems"]
    assert beta["judged"] > alpha["judged"]
    means = [each["corrected"]["value"] for each in (alpha, beta)]
    assert means == pytest.approx([5 / 3, 4 / 3], abs=0.03)
    assert found["agreement"]["person"] == pytest.approx(1)
    assert "alpha leads on human-rated fluency" in verdict()


def test_scores_made_elsewhere_stay_with_the_study(cli, rated):
    harness.write_report(table="examples", output="table.csv")
    Path("theirs.csv").write_text(Path("table.csv").read_text().replace("fan.py:fan", "Theirs"))
    (stored,) = cli(f"{CORRECT} fan.py:fan --json").json["corrections"]
    (imported,) = cli(f"{CORRECT} theirs --scores theirs.csv --json").json["corrections"]
    assert imported["comparisons"] == stored["comparisons"]
    harness.export_results("runs", "all.zip")
    harness.merge_results("all.zip", "copy")
    harness.write_report("copy", table="corrected", output="corrected.md")
    assert "corrected with theirs" in Path("corrected.md").read_text()


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("{id},alpha,high", "'high' is not a number"),
        ("{id},alpha,1\n{id},alpha,2", "has the system and the id of"),
        ("nowhere,alpha,1", "not among the scored examples"),
        ("{id},gamma,1", "no mine for the rated systems"),
    ],
)
def test_a_wrong_file_of_scores_is_refused(cli, rated, rows, said):
    Path("mine.csv").write_text("id,system,mine\n" + rows.format(id=demo_examples()[0].id))
    assert said in cli(f"{CORRECT} mine --scores mine.csv").mistake
    assert "unknown score" in cli(f"{CORRECT} mine").mistake


def test_pairs_are_corrected_too(cli):
    add_systems(alpha=lambda n, e: f"x {backwards(e)}" if n % 4 else "x", beta=lambda n, e: "the y")
    harness.export_sheets("sheets", items=90, pairs=True, annotators=1)
    fill(
        lambda _, row: {"fluency": "a" if len(row["response_a"]) > len(row["response_b"]) else "b"}
    )
    cli("human import sheets")
    (found,) = cli(f"{CORRECT} avg-len --json").json["corrections"]
    alpha, beta = (each["corrected"] for each in found["systems"])
    assert alpha["low"] < 75 < alpha["high"]
    assert alpha["value"] + beta["value"] == pytest.approx(100)
    assert found["agreement"]["with_people"] > 0.5


def test_a_model_judge_is_unchecked_until_people_rate_its_criterion(cli, monkeypatch):
    score = f"score bot.jsonl --metric {judging.JUDGE}"
    with mock_endpoint(monkeypatch) as server:
        judging.answer(server, lambda shown, _: judging.verdict(shown["response"][-1]))
        judging.log("bot", [f"worth {1 + n % 4}" for n in range(12)])
        assert "judge-faithfulness is unchecked" in cli(score).out
        assert "is unchecked" in cli("compare bot --at-least judge-faithfulness=2").out
        assert cli("human export -o sheets --items 6 --rubric faithfulness").status == 0
        fill(lambda _, row: {"faithfulness": row["response"][-1]})
        (found,) = cli("human import sheets --json").json["corrections"]
        assert (found["judge"], found["systems"][0]["judged"]) == ("judge-faithfulness", 2.5)
        assert "has a correlation of 1.00 with people's ratings of 6" in cli(score).out
