"""Outputs that copy their references are flagged, and not ranked."""

from pathlib import Path

import pytest

import harness
from tests.support import write_rows


def score(cli, suite, answer, *options):
    examples = harness.load_suite(suite, *options[1:]).split("test").examples
    rows = [{"id": e.id, "prediction": answer(n, e.references[0])} for n, e in enumerate(examples)]
    write_rows("mine.jsonl", rows)
    return cli(f"score mine.jsonl --suite {suite} --metric f1", *options)


def test_a_copy_in_disguise_is_not_ranked(cli):
    cli("run --suite demo --model lookup --metric f1")
    outcome = score(cli, "demo", lambda n, reference: f"Well, {reference.upper()}!")
    assert "mine is not ranked" in outcome.out
    assert "lookup is not ranked" not in Path(cli("report").out.strip()).read_text()
    assert "word for word" in cli("leaderboard add runs --model mine").mistake
    assert cli("leaderboard add runs").status == 0
    assert [path.name[:6] for path in Path("leaderboards").rglob("*.json")] == ["lookup"]


@pytest.mark.parametrize(("one_in", "flagged"), [(10, True), (50, False)])
def test_people_are_harder_to_guess(cli, cmu_dog_zip, one_in, flagged):
    outcome = score(
        cli, "cmu_dog", lambda n, text: "" if n % one_in else text, "--data", cmu_dog_zip
    )
    assert ("not ranked" in outcome.out) == flagged
