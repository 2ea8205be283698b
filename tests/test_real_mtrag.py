"""Checks against MTRAG's own files, and the scores that were published with them."""

import csv
import json
import zipfile
from collections import Counter
from pathlib import Path

import pytest

import harness
from harness.suites import mtrag


@pytest.fixture
def archive(real_data):
    return real_data / "mtrag" / "mtrag.zip"


def test_the_released_tasks(archive):
    data = harness.load_suite("mtrag_un", archive)
    examples = data.split("test").examples
    assert data.variant is None
    assert Counter(dict(each.labels)["answerability"] for each in examples) == {
        "answerable": 285,
        "partial": 47,
        "unanswerable": 97,
        "underspecified": 78,
    }
    known = [each for each in examples if each.answerable is not None]
    assert all(each.answerable == bool(each.context.chunks) for each in known)
    with zipfile.ZipFile(archive) as packed:
        sizes = [packed.getinfo(name).file_size for name in (mtrag.TASKS_PATH, mtrag.RATED_PATH)]
    assert sizes == [mtrag.TASKS.size, mtrag.RATED.size]


def test_rouge_of_four_submissions(archive):
    files = sorted(archive.parent.glob("outputs/*.jsonl"))
    result = harness.score(files, suite="mtrag_un", data=archive, metrics=["rouge-l"])
    assert {each.name: round(each.scores["rouge-l"].value, 4) for each in result.systems} == {
        "gemini-3-pro": 32.7556,
        "llama-3.3-70b": 32.4849,
        "meno": 31.4182,
        "qwen2.5-32b": 32.2456,
    }


def test_rouge_of_each_rated_response_is_the_stored_one(archive):
    result = harness.run("mtrag_rated", data=archive, metrics="rouge-l", floors=False)
    assert (result.variant, result.units) == (None, 20)
    assert round(result["gpt-4o"].scores["rouge-l"].value, 4) == 29.5319
    assert round(result["llama-3.1-405b-instruct"].scores["rouge-l"].value, 4) == 32.3359
    assert "annotators of MTRAG" in Path(result.report).read_text()
    with zipfile.ZipFile(archive) as packed:
        evaluations = json.loads(packed.read(mtrag.RATED_PATH))["evaluations"]
    theirs = {
        (each["task_id"], each["model_id"]): 100 * each["annotations"]["RougeL"]["system"]["value"]
        for each in evaluations
    }
    with harness.write_report(table="examples", output="each.csv").open(encoding="utf-8-sig") as f:
        ours = {(row["id"], row["system"]): float(row["rouge-l"]) for row in csv.DictReader(f)}
    assert len(ours) == 477
    assert ours == pytest.approx(theirs)
