"""The gate's absolute thresholds, and what it makes of logs that have no references."""

from pathlib import Path

import pytest

import harness
from harness.errors import InputError
from harness.metrics.pretrained import Pretrained
from tests.support import write_code, write_rows

FACT = "The shop opens at nine in the morning."


def log(name, change=lambda n: {}):
    """Each response is its context, which takes no model to judge."""
    rows = [
        {"id": str(n), "question": f"When does shop {n} open?", "seconds": n / 10}
        | {"response": FACT, "contexts": [FACT]}
        | change(n)
        for n in range(1, 21)
    ]
    return write_rows(f"{name}.jsonl", rows)


def declines(n):
    return {"response": "I do not know."} if n <= 3 else {}


@pytest.mark.parametrize(
    ("limits", "status"),
    [
        ("--at-least faithfulness=85", 0),
        ("--at-most refusal=15 --at-least Refusal=15", 0),
        ("--at-most refusal=14.9", 1),
        ("--at-most latency-p95=1.9", 0),
        ("--at-most latency-p99=1.9 --at-least faithfulness=85", 1),
        ("--at-least refusal=0.5%", 0),
    ],
)
def test_one_log_against_thresholds(cli, limits, status):
    outcome = cli(f"compare {log('new', declines)} {limits}")
    assert (outcome.status, "MISSED" in outcome.out) == (status, bool(status))
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("change", "limits", "said"),
    [
        (lambda n: {}, "--at-least f1=0", "needs references"),
        (lambda n: {}, "--at-most ppl=100", "ppl"),
        (lambda n: {"seconds": None}, "--at-most latency-p50=9", "has no latency-p50"),
        (lambda n: {"seconds": None} if n > 5 else {}, "--at-most latency-p50=9", "no time"),
        (lambda n: {"contexts": None}, "--at-least faithfulness=0", "faithfulness"),
        (lambda n: {"response": ""} if n > 5 else {}, "--at-least faithfulness=85", "empty"),
        (lambda n: {}, "--at-least faithfulness=0.85", "write 85"),
        (lambda n: {}, "--at-least faithfulnes=85", "did you mean"),
        (lambda n: {}, "--at-least faithfulness=nan", "is a number"),
        (lambda n: {}, "--at-least faithfulness", "METRIC=N"),
        (lambda n: {}, "--fail-on-drop --at-least faithfulness=85", "needs BASE"),
        (lambda n: {}, "", "a threshold"),
    ],
)
def test_what_was_not_measured_never_passes(cli, change, limits, said):
    assert said in cli(f"compare {log('new', change)} {limits}").mistake


def test_a_metric_that_fails_is_not_a_miss(cli):
    write_code("own.py", "def broken(prediction, example):\n    1 / 0")
    assert "broken" in cli(f"compare {log('new')} --at-least own.py:broken=1").mistake


def test_with_a_base_and_in_python(cli):
    both = f"compare {log('old', declines)} {log('new', declines)} --metric faithfulness"
    assert cli(both, "--fail-on-drop", "--at-most=refusal=20").status == 0
    assert "refusal is 15 for new, not at most 10" in cli(both, "--at-most=refusal=10").err
    harness.score("new.jsonl", metrics="avg-len")
    found = harness.compare_systems("new", at_most={"refusal": 10}, at_least={"f1": 5})
    assert [(each.met, each.value) for each in found.thresholds] == [(None, None), (False, 15)]
    assert ([each.delta for each in found.drops], len(found.unchecked)) == ([5], 1)


def test_a_store_whose_last_run_failed_does_not_pass(cli):
    run = "run --suite demo --limit 9 --metric f1 --model bot.py:Bot --no-floors"
    for body, status in (("['a b'] * len(c)", 0), ("1 / 0", 2)):
        write_code("bot.py", f"class Bot:\n def generate(self, c): return {body}")
        cli(run)
        assert cli("compare runs --at-least avg-len=2").status == status


def test_a_log_that_mostly_states_nothing_does_not_pass(cli):
    log("old"), log("new", lambda n: {"response": "Hello!"} if n > 5 else {})
    outcome = cli("compare old.jsonl new.jsonl --metric faithfulness --fail-on-drop")
    assert "15 fewer examples" in outcome.mistake


def test_ids_choose_among_stored_examples(cli):
    harness.score([log("old"), log("new", declines)], metrics="refusal")
    Path("ids.txt").write_text("1\n2\n10\n20\n")
    for new in ("new", "new.jsonl"):
        found = cli(f"compare old {new} --ids ids.txt --json").json
        assert (found["examples"], found["comparisons"][0]["delta"]) == (4, 50)
        assert found["systems"][1]["latency"]["p50"] == 0.2


def test_the_default_gate_does_not_pass_without_the_models_of_its_metrics(cli, monkeypatch):
    def absent(statistic):
        raise InputError("not here")

    monkeypatch.setattr(Pretrained, "check_installed", absent)
    labelled = [log(name, lambda n: {"answerable": n > 3} | declines(n)) for name in "ab"]
    assert "faithfulness was left out" in cli("compare --fail-on-drop", *labelled).mistake
    assert cli("compare --fail-on-drop --metric answerability", *labelled).status == 0
    shown = [each["metric"] for each in cli("compare --json", *labelled).json["comparisons"]]
    assert shown == ["answerability", "refusal", "avg-len"]


def test_a_file_that_the_store_has_scored_is_not_measured_again(cli, monkeypatch):
    harness.score(log("new", declines), metrics="refusal")
    monkeypatch.setattr("harness.runs.scoring_stages.measure", lambda *_: 1 / 0)
    assert cli("compare new.jsonl --at-most refusal=15").status == 0
    assert "ZeroDivisionError" in cli(f"compare {log('new')} --at-most refusal=15").mistake
