import multiprocessing
from pathlib import Path

import numpy as np
import pytest

from harness.journal import Journal
from harness.metrics import measuring
from harness.metrics.catalog import find_metric
from harness.metrics.outputs import Outputs, Work
from harness.records import Context, Example


def outputs(word):
    texts = [f"{word} {'cats sat ' * (n % 5)}{n % 7}" for n in range(41)]
    examples = [Example(Context(str(n), (), ""), (text,), "") for n, text in enumerate(texts)]
    return Outputs(examples, texts[::-1])


def table(statistic, outputs):
    return measuring.measure(statistic, outputs, Work("cpu", Journal(Path("journal")))).table


@pytest.fixture(autouse=True)
def _three_small_shares(monkeypatch):
    monkeypatch.setattr(measuring, "_PAIRS_A_CORE", 10)
    monkeypatch.setattr("loky.cpu_count", lambda: 3)


@pytest.mark.parametrize("word", ["films", "电影很好看" * 4])
@pytest.mark.parametrize("metric", ["bleu-4", "meteor", "rouge-l", "f1"])
def test_shared_rows_are_those_of_one_core(metric, word):
    (statistic,) = find_metric(metric).statistics
    before = sum(measuring._worker.cache_info()[:2])
    found = table(statistic, outputs(word))
    assert sum(measuring._worker.cache_info()[:2]) == before + 2
    np.testing.assert_array_equal(found, np.array(list(statistic.rows(outputs(word)))))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_pools_worker_scores_by_itself():
    (statistic,) = find_metric("f1").statistics
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(table, (statistic, outputs("films"))).get(timeout=60)
    np.testing.assert_array_equal(found, table(statistic, outputs("films")))
