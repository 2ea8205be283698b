"""A short, seeded form of `python -m benchmarks.calibration`, on its hardest cases."""

import numpy as np
import pytest

from benchmarks.calibration import (
    LEAST_COVERAGE,
    MOST_FALSE_ALARMS,
    SEEDS,
    Setting,
    detected,
    line_up,
    rates,
)
from harness.analysis import estimate, student


@pytest.mark.parametrize(
    ("metric", "sizes", "count", "seeds"),
    [
        ("mean", "even", 2, "none"),
        ("corpus", "even", 10, "none"),
        ("alike", "one huge", 20, "none"),
        ("rare", "even", 100, "none"),
        ("sparse corpus", "even", 20, "none"),
        ("rare", "long-tailed", 5, "3 and 3"),
        ("alike", "even", 100, "2 and a floor"),
        ("corpus", "long-tailed", 100, "3 and 3, unequal"),
        ("mean", "even", 600, "2 and 5, unequal"),
    ],
)
def test_false_alarms_are_rare_and_intervals_cover(metric, sizes, count, seeds):
    found = rates(Setting(metric, sizes, count), SEEDS[seeds], trials=600)
    assert found.false_alarms <= MOST_FALSE_ALARMS
    assert min(found.score_coverage, found.difference_coverage) >= LEAST_COVERAGE
    assert found.withheld < 10


def test_the_simulation_catches_plain_satterthwaite(monkeypatch):
    def plain(parts):
        values, freedoms = np.array([(each.value, each.freedom) for each in parts]).T
        return student.Variance(values.sum(), values.sum() ** 2 / (values**2 / freedoms).sum())

    monkeypatch.setattr(estimate, "total", plain)
    found = rates(Setting("alike", "even", 100), SEEDS["2 and a floor"], trials=400)
    assert found.false_alarms > MOST_FALSE_ALARMS


def test_a_clear_winner_among_twelve_systems_with_three_seeds_is_found():
    alarms, _, found = line_up(Setting("mean", "even", 100), seeds=3, trials=20)
    assert alarms <= 10
    assert found >= 90


@pytest.mark.parametrize("seeds", ["none", "3 and 3"])
def test_a_detectable_difference_is_found_about_four_times_in_five(seeds):
    assert 70 < detected(Setting("alike", "even", 100), SEEDS[seeds], trials=250) < 92
