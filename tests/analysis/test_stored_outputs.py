"""What the analysis reads of stored predictions."""

import gc
from collections import Counter

import pytest

import harness
from harness.analysis.comparer import Comparer
from harness.languages import in_english
from harness.runs import metric_plan
from harness.store import outputs
from harness.store.selection import StoredResults
from tests.support import write_rows


def log(name, response):
    rows = [
        {"id": n, "question": "When?", "response": response, "reference": f"At {n} sharp."}
        | {"contexts": ["It opens at nine."]}
        for n in range(8)
    ]
    return write_rows(name, rows)


def test_a_report_parses_each_systems_predictions_once(monkeypatch):
    harness.run("demo_multidoc", models=["extract", "bm25"], limit=20, floors=False, metrics="f1")
    gc.collect()
    reads, read = Counter(), outputs.read_json_lines
    monkeypatch.setattr(outputs, "read_json_lines", lambda path: reads.update([path]) or read(path))
    harness.write_report()
    assert len(reads) > 1
    assert set(reads.values()) == {1}


@pytest.mark.parametrize(("old", "compared"), [("At 1 sharp [1].", False), ("At 1 sharp.", True)])
def test_a_score_that_counted_markers_is_not_compared_with_one_that_did_not(
    monkeypatch, old, compared
):
    with monkeypatch.context() as patch:
        # Release 0.2.0 planned a user's data as it did a published suite's.
        patch.setattr(metric_plan, "is_published", lambda _: True)
        harness.score(log("old.jsonl", old), metrics="f1")
    harness.score(log("new.jsonl", "At 1 sharp [1]."), metrics="f1")
    stored = StoredResults.open("runs")
    result = Comparer(stored.store, stored.results, stored.examples).comparison()
    assert bool(result.comparisons) == compared
    assert result["old"].scores["f1"].signature.endswith("markers:counted") != compared
    assert harness.compare_systems("old", "new", metrics="f1").comparisons[0].delta == 0


@pytest.mark.parametrize(
    ("text", "english"),
    [
        ("Gate {} opens at nine, and you can bring dogs.", True),
        ("Tor {} öffnet erst morgen um neun Uhr früh.", False),
        ("{}号门明天早上九点才开放。", False),
    ],
)
def test_many_texts_are_english_by_their_commonest_words(text, english):
    assert in_english([text.format(number) for number in range(40)]) == english
    assert in_english([text])
