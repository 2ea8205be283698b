"""Checks against the MultiDoc2Dial subset and the shared task's own files."""

import json

import pytest

import harness
from harness.suites.multidoc2dial_files import parse_documents
from harness.suites.passages import cut_by_structure, cut_by_tokens
from harness.text import normalize
from tests.support import values, write_rows


@pytest.fixture
def subset(real_data):
    return real_data / "multidoc2dial_subset" / "multidoc2dial_subset.zip"


def test_passages_are_those_of_the_official_preprocessing(real_data):
    folder = real_data / "multidoc2dial_samples"
    expected = json.loads((folder / "expected_passages.json").read_text())
    sources = parse_documents("", (folder / "multidoc2dial_doc_small.json").read_bytes())
    assert [source.id for source in sources] == list(expected)
    for source in sources:
        for name, cut in (("structure", cut_by_structure), ("token", cut_by_tokens)):
            assert [each.text for each in cut(source)] == list(
                map(normalize, expected[source.id][name])
            )


@pytest.mark.parametrize(
    ("suite", "passages"), [("multidoc2dial", 2203), ("multidoc2dial_token", 2373)]
)
def test_counts(subset, suite, passages):
    data = harness.load_suite(suite, subset)
    counts = harness.data_stats(data).values()
    assert [(each.conversations, each.examples) for each in counts] == [
        (461, 2934),
        (70, 446),
        (70, 445),
    ]
    assert {(each.documents, each.retrieval["passages"]) for each in counts} == {(273, passages)}
    assert data.variant


@pytest.mark.parametrize(
    ("suite", "split", "wanted"),
    [
        ("multidoc2dial", "validation", [21.30, 44.39, 53.36, 48.65, 70.18, 76.68]),
        ("multidoc2dial", "test", [22.70, 46.52, 56.40]),
        ("multidoc2dial_token", "validation", [20.63, 42.83, 52.24]),
        ("multidoc2dial_token", "test", [20.00, 43.37, 54.16]),
    ],
)
def test_official_bm25(subset, suite, split, wanted):
    result = harness.run(
        suite, data=subset, split=split, models="bm25_official", metrics="recall", floors=False
    )
    assert list(values(result.systems[0]).values())[: len(wanted)] == pytest.approx(wanted, abs=0.5)


def test_answering_with_the_gold_grounding(subset):
    examples = harness.load_suite("multidoc2dial", subset).split("validation").examples
    file = write_rows(
        "gold.jsonl", [{"id": e.id, "prediction": e.grounding.text} for e in examples]
    )
    found = values(
        harness.score(file, suite="multidoc2dial", data=subset, metrics=["f1", "sacrebleu"])["gold"]
    )
    assert found == pytest.approx({"f1": 61.58, "sacrebleu": 45.99}, abs=0.01)


def test_the_shared_tasks_sample_submissions(real_data):
    folder = real_data / "scoring"
    files = [
        folder / f"ibm_sample_task_{task}_predictions.json" for task in ("utterance", "grounding")
    ]
    said, spans = harness.score(
        files, references=folder / "ibm_sample_task_references.json"
    ).systems
    expected = json.loads((folder / "expected.json").read_text())[files[0].name]
    assert said.examples == expected.pop("examples")
    assert {name: values(said)[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    # As the task's own script gives them.
    assert values(spans) == pytest.approx({"grounding-f1": 28.0475, "grounding-em": 20}, abs=1e-4)


def test_the_shared_tasks_inputs(real_data, subset):
    folder = real_data / "multidoc2dial_samples"
    harness.run("multidoc2dial", data=subset, models="extract", metrics="f1", limit=5)
    assert (
        harness.export_dialdoc("extract", "out.json", inputs=folder / "seen_mdd_dev_pub.json")
        == 199
    )
    with open("out.json", encoding="utf-8") as file:
        written, wanted = (
            json.load(file),
            json.loads((folder / "seen_mdd_dev_ids.json").read_text()),
        )
    assert [(row["id"], row.keys()) for row in written] == [
        (row["id"], row.keys()) for row in wanted
    ]
    assert all(row["utterance"] and row["grounding"] for row in written)
