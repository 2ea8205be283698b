from pathlib import Path

import pytest

import harness
from harness.metrics.overlap import WordF1
from tests.studies import demo_examples
from tests.support import write_code, write_rows

SAYS = "class Says:\n def generate(self, contexts): return [{} for each in contexts]"


@pytest.fixture(autouse=True)
def _files(_own_folder):
    for name, wrong in (
        ("good", lambda n: n % 10 == 0),
        ("noise", lambda n: n % 10 == 5),
        ("bad", lambda n: n % 2 == 0),
    ):
        rows = [
            {
                "id": e.id,
                "prediction": "no" if wrong(n) else e.references[0],
                "reference": e.references[0],
            }
            for n, e in enumerate(demo_examples())
        ]
        write_rows(f"{name}.jsonl", rows)


def test_only_a_significant_drop_fails(cli):
    def status(base, new, *more):
        return cli(
            f"compare {base}.jsonl {new}.jsonl --suite demo --metric f1 --metric avg-len", *more
        ).status

    assert status("good", "bad") == 0
    assert status("good", "bad", "--fail-on-drop") == 1
    assert status("good", "bad", "--fail-on-drop", "--tolerance", 50) == 0
    assert [
        status(*pair, "--fail-on-drop")
        for pair in (("bad", "good"), ("good", "noise"), ("good", "good"))
    ] == [0] * 3
    assert not Path("runs").exists()


def test_the_difference_is_that_of_the_report(cli):
    (wanted,) = harness.score(["bad.jsonl", "good.jsonl"], suite="demo", metrics="f1").comparisons
    for sides in (
        "good bad",
        "runs:good bad.jsonl",
        "good.jsonl bad.jsonl --suite demo --metric f1",
    ):
        found = cli(f"compare {sides} --json").json
        (gap,) = found["comparisons"]
        assert (gap["a"], gap["b"]) == ("bad", "good")
        assert (gap["delta"], gap["low"], gap["p"]) == pytest.approx(
            (wanted.delta, wanted.low, wanted.p)
        )
        assert found["drops"] == [gap]
    assert "DROP" in cli("compare good bad --metric em").out


def test_files_with_their_own_references(cli):
    assert len(cli("compare good.jsonl bad.jsonl --json").json["drops"]) == 8


def test_two_stores_pair_their_systems_by_name(cli):
    for store, answer in (("main", "each.turns[-1].text"), ("branch", "'zz'")):
        write_code("says.py", SAYS.format(answer))
        harness.run("demo", models=["says.py:Says", "other=echo"], metrics="f1", out=store)
    outcome = cli("compare main branch --fail-on-drop")
    assert outcome.status == 1
    assert "f1 -12.18 for Says (new)" in outcome.err
    assert cli("compare branch main --fail-on-drop").status == 0


def test_a_lower_perplexity_is_no_drop(cli):
    harness.run(
        "demo",
        models=["short=seq,steps=1", "long=seq,steps=20"],
        preset="smoke",
        metrics="ppl",
        floors=False,
    )
    assert [
        cli(f"compare {sides} --fail-on-drop").status for sides in ("short long", "long short")
    ] == [0, 1]


def test_a_gate_that_cannot_look_does_not_pass(cli, monkeypatch):
    harness.score("good.jsonl", suite="demo", metrics=["f1", "rouge-l"], out="main")
    monkeypatch.setattr(WordF1, "definition", "v2")
    harness.score("noise.jsonl", suite="demo", metrics=["f1", "rouge-l"], out="branch")
    assert "signatures of f1 differ" in cli("compare main branch --fail-on-drop").mistake
    assert (
        "has no ppl" in cli("compare main branch --metric ppl --metric em --fail-on-drop").mistake
    )
    harness.run("demo", models="echo", metrics="f1", limit=9, out="part")
    assert "different examples" in cli("compare main part").mistake
    assert "could be tested" in cli("compare part part --fail-on-drop").mistake
    assert "not a file or a store" in cli("compare absent.jsonl main").mistake
