import random

import numpy as np
import pytest
from scipy import stats

import harness
from harness.metrics.resampling import Estimate, holm, resampled_sums
from tests.support import write_rows

REFERENCE = "one two three four five six seven eight nine ten"


def system(name, skill, seed=0, conversations=40, repeats=1, grouped=True):
    """A file whose F1 varies by conversation."""
    draw, rows = random.Random(seed).random, []
    for talk in range(conversations):
        text = " ".join(word if draw() < skill else "no" for word in REFERENCE.split())
        for turn in range(repeats):
            row = {"id": f"{talk}_{turn}", "prediction": text, "reference": REFERENCE}
            rows.append(row | ({"conversation": talk} if grouped else {}))
    return write_rows(f"{name}.jsonl", rows)


def f1(path):
    return harness.score(path, metrics=["f1"]).systems[0].scores["f1"]


def test_the_same_system_twice():
    path = system("a", 0.5)
    comparison = harness.score([path, path])
    assert [each.name for each in comparison.systems] == ["a", "a-2"]
    assert len(comparison.comparisons) == len(comparison.metrics)
    assert {(gap.delta, gap.p) for gap in comparison.comparisons} == {(0, 1)}


def test_one_clearly_better_system_among_twelve():
    files = [system("best", 0.8), *(system(f"s{seed}", 0.5, seed) for seed in range(1, 12))]
    gaps = harness.score(files, metrics=["f1"]).comparisons
    assert len(gaps) == 66
    assert [gap.significant for gap in gaps] == [gap.a == "best" for gap in gaps]


def test_repeating_turns_within_a_conversation_does_not_narrow_the_interval():
    once, often = f1(system("once", 0.5)), f1(system("often", 0.5, repeats=9))
    assert (often.low, often.high) == pytest.approx((once.low, once.high))
    as_rows = f1(system("rows", 0.5, repeats=9, grouped=False))
    assert as_rows.high - as_rows.low < (once.high - once.low) / 2


def test_resampling_rows_is_said():
    comparison = harness.score(system("a", 0.5, grouped=False), metrics=["f1"])
    assert comparison.resampled == "rows"
    assert "Rows were resampled" in comparison.notes[0]


def test_where_there_is_no_interval_the_result_says_why():
    files = [system(name, 0.5, seed, conversations=1, repeats=3) for seed, name in enumerate("ab")]
    lone = harness.score(files, metrics=["f1"])
    assert (lone["a"].scores["f1"].low, lone.comparisons[0].p) == (None, None)
    assert "one conversation" in lone.notes[0]
    diversity = harness.score(system("c", 0.5), metrics=["distinct-1"])
    assert diversity["c"].scores["distinct-1"].low is None
    assert "whole split" in diversity.notes[0]


def mean_of(sample):
    table = np.column_stack([sample, np.ones_like(sample)])
    (sums,), units = resampled_sums([table], [str(unit) for unit in range(len(sample))])
    means = sums[:, 0] / sums[:, 1]
    return Estimate(means[0], means[1:], units)


def test_a_mean_gets_scipys_interval_and_p():
    sample = np.random.default_rng(0).normal(0.25, 1, 80)
    expected = stats.ttest_1samp(sample, 0)
    assert mean_of(sample).interval == pytest.approx(expected.confidence_interval(), abs=0.03)
    assert mean_of(sample).p == pytest.approx(expected.pvalue, rel=0.35)


def test_false_alarms_stay_near_five_percent_with_few_conversations():
    samples = np.random.default_rng(1).normal(size=(400, 5))
    assert 0.02 < np.mean([mean_of(sample).p < 0.05 for sample in samples]) < 0.08


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, 0.7]) == [1, 1]
