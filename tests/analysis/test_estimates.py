import random

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

import harness
from harness.analysis.estimate import Estimate
from harness.analysis.jackknife import Conversations
from harness.analysis.seeds import SeedValue, paired_seed_variance
from harness.analysis.student import total
from harness.analysis.verdicts import holm
from harness.metrics.metric import ratio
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
    comparison = harness.score([system("a", 0.5), system("twin", 0.5)])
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


def test_two_rows_prove_nothing():
    files = [
        write_rows(f"{text}.jsonl", [{"prediction": text, "reference": "yes"}] * 2)
        for text in ("yes", "no")
    ]
    found = harness.score(files, metrics=["f1"])
    (gap,) = found.comparisons
    assert (gap.delta, gap.p, gap.low, found["yes"].scores["f1"].low) == (100, 0.5, None, None)
    assert (gap.detectable, gap.would_help) == (None, "conversations")


@pytest.mark.parametrize(("matching", "significant"), [(3, False), (12, True)])
def test_a_bleu_of_zero_is_beaten_only_by_matches_in_many_conversations(matching, significant):
    def file(name, count):
        texts = ["one two three " + ("four" if n < count else "no") for n in range(40)]
        return write_rows(name, [{"prediction": text, "reference": REFERENCE} for text in texts])

    files = [file("some.jsonl", matching), file("none.jsonl", 0)]
    (gap,) = harness.score(files, metrics=["bleu-4"]).comparisons
    assert gap.significant == significant


def mean_of(sample, sizes=None):
    conversations = Conversations.sized(sizes or [1] * len(sample))
    table = np.column_stack([sample, np.ones(len(sample))])[conversations.owners]
    return Estimate.of(ratio, [[conversations.sums(table)]], conversations)


def test_an_even_mean_gets_scipys_interval_and_p():
    sample = np.linspace(-1, 1.3, 80)
    gap, expected = mean_of(sample) - mean_of(0 * sample), stats.ttest_1samp(sample, 0)
    assert mean_of(sample).interval() == pytest.approx(expected.confidence_interval())
    assert gap.variance.p(gap.value) == pytest.approx(expected.pvalue)


def test_flipping_signs_is_scipys_exact_test():
    sample, sizes = np.random.default_rng(0).normal(0.5, 1, 9), [100, *range(1, 9)]
    expected = stats.permutation_test([sample * sizes], np.sum, permutation_type="samples")
    gap = mean_of(sample, sizes) - mean_of(0 * sample, sizes)
    assert gap.sign_flip_p == pytest.approx(expected.pvalue)


def test_a_rare_events_interval_reaches_as_far_as_wilsons():
    high = mean_of([1] * 3 + [0] * 997).interval()[1]
    assert 1 <= high / stats.binomtest(3, 1000).proportion_ci(method="wilson").high < 1.15


def test_the_freedom_of_uneven_sizes_is_that_of_the_plain_matrix():
    conversations = Conversations.sized([30, 9, 5, 2, 2, 1])
    shares = conversations.shares
    changes = np.diag(shares / (1 - shares)) @ (np.eye(6) - shares)
    covariance = changes @ changes.T
    assert conversations.freedom == pytest.approx(covariance.trace() ** 2 / (covariance**2).sum())
    assert Conversations.sized([4] * 9).freedom == pytest.approx(8)


def test_seeds_get_welchs_test_unless_they_share_their_trainings():
    ours, theirs = [1.0, 2.0, 4.0], [2.5, 3.0, 5.5]

    def p(names):
        runs = (
            [SeedValue(value, frozenset({f"{name}{seed}"})) for seed, value in enumerate(values)]
            for name, values in zip(names, (ours, theirs), strict=True)
        )
        return total(paired_seed_variance(*runs)).p(np.mean(ours) - np.mean(theirs))

    assert p("ab") == pytest.approx(stats.ttest_ind(ours, theirs, equal_var=False).pvalue)
    assert p("aa") == pytest.approx(stats.ttest_rel(ours, theirs).pvalue)


@given(st.lists(st.tuples(st.integers(-3, 9), st.integers(1, 50)), min_size=2, max_size=25))
def test_an_interval_leaves_out_zero_just_where_p_is_significant(conversations):
    values, sizes = map(list, zip(*conversations, strict=True))
    ours, nothing = mean_of(values, sizes), mean_of([0] * len(values), sizes)
    gap, reverse = ours - nothing, nothing - ours
    assert gap.p == pytest.approx(reverse.p)
    low, high = gap.interval
    if low is not None:
        assert low <= gap.value <= high
        assert (gap.p < 0.05) == (not low <= 0 <= high)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([0.6, None, 0.7]) == [1, None, 1]
