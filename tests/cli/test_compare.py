from pathlib import Path

import pytest

import harness
from harness.metrics.overlap import WordF1
from tests.studies import demo_examples
from tests.support import write_code, write_rows
from tests.trainees import SOURCE, train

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
    both_ways = "short long", "long short"
    assert [cli(f"compare {each} --fail-on-drop --this-run").status for each in both_ways] == [0, 1]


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


def gate(cli, sides):
    return cli(f"compare {sides} --fail-on-drop")


@pytest.mark.parametrize(("lost", "metric"), [("passages", "recall@1"), ("prediction", "f1")])
def test_metrics_that_vanish_with_a_column_do_not_pass(cli, lost, metric):
    rows = [
        {"id": e.id, "prediction": e.references[0], "passages": list(e.grounding.passages)}
        for e in harness.load_suite("demo_multidoc").split("test").examples
    ]
    write_rows("whole.jsonl", rows)
    write_rows("part.jsonl", [{k: v for k, v in row.items() if k != lost} for row in rows])
    options = "--suite demo_multidoc --split test"
    line = gate(cli, f"whole.jsonl part.jsonl {options}").mistake
    assert "part has no" in line
    assert metric in line
    assert gate(cli, f"part.jsonl whole.jsonl {options}").status == 0


def test_a_misnamed_column_is_read_or_does_not_pass(cli):
    rows = [{"id": e.id, "response": "no"} for e in demo_examples()]
    write_rows("misnamed.jsonl", rows)
    assert gate(cli, "good.jsonl misnamed.jsonl --suite demo --metric f1").status in (1, 2)


def test_a_system_that_new_lacks_does_not_pass(cli):
    harness.score(["good.jsonl", "noise.jsonl"], suite="demo", metrics="f1", out="main")
    harness.score("good.jsonl", suite="demo", metrics="f1", out="branch")
    assert "noise is not in NEW" in gate(cli, "main branch").mistake
    assert gate(cli, "main:good branch").status == 0


def test_a_large_fall_on_three_conversations_does_not_pass(cli):
    for name, texts in (("before", ["b c d", "b c", "b"]), ("after", ["x"] * 3)):
        write_rows(f"{name}.jsonl", [{"prediction": text, "reference": "b c d"} for text in texts])
    assert "too few conversations" in gate(cli, "before.jsonl after.jsonl").mistake
    assert gate(cli, "after.jsonl before.jsonl").status == 0
    assert gate(cli, "before.jsonl before.jsonl").status == 0


def test_a_fall_of_over_a_tenth_does_not_pass_though_it_is_not_significant(cli):
    for name, wrong in (("before", 0), ("slip", 1), ("fall", 3)):
        rows = [{"prediction": "x" if n < wrong else "y", "reference": "y"} for n in range(20)]
        write_rows(f"{name}.jsonl", rows)
    assert gate(cli, "before.jsonl slip.jsonl --metric f1").status == 0
    assert "over a tenth" in gate(cli, "before.jsonl fall.jsonl --metric f1").mistake
    assert gate(cli, "before.jsonl fall.jsonl --metric f1 --tolerance 16").status == 0


def test_more_empty_outputs_are_a_drop_though_bleu_rises(cli):
    for name, ramble in (("before", "a b c " + "x " * 40), ("after", "")):
        rows = [
            {"prediction": ramble if n < 4 else "a b c d", "reference": "a b c"} for n in range(159)
        ]
        write_rows(f"{name}.jsonl", rows)
    outcome = gate(cli, "before.jsonl after.jsonl --metric bleu-1 --tolerance 5")
    assert outcome.status == 1
    assert "empty outputs +4" in outcome.err
    assert ["empty", "0", "4", "DROP"] in map(str.split, outcome.out.splitlines())
    assert (
        harness.compare_systems("before.jsonl", "after.jsonl", metrics="bleu-1")
        .comparisons[0]
        .delta
        > 0
    )


@pytest.mark.parametrize(
    ("flag", "kind", "status"), [("hit-limit", "cut", 0), ("filtered", "failed", 1)]
)
def test_cut_and_failed_outputs_are_compared(cli, flag, kind, status):
    for store, flags in (("main", ()), ("branch", (flag,))):
        write_code(
            "says.py", "import harness\n" + SAYS.format(f"harness.Prediction('the', {flags})")
        )
        harness.run("demo", models="says.py:Says", metrics="f1", floors=False, out=store)
    outcome = gate(cli, "main branch")
    assert outcome.status == status
    assert [kind, "0", "360"] in [line.split()[:3] for line in outcome.out.splitlines()]


def test_different_single_trainings_cannot_be_told_unless_the_weights_are_the_subject(cli):
    train(old="skill=0.9", new="skill=0.3")
    for sides, status in (("old new", 1), ("new old", 0)):
        assert "--this-run" in gate(cli, sides).mistake
        assert gate(cli, f"{sides} --this-run").status == status
    train([1, 2, 3], old="skill=0.9", new="skill=0.3")
    assert gate(cli, "old new").status == 1


def test_the_same_weights_from_edited_code_pass(cli):
    for store in ("main", "branch"):
        write_code("trainee.py", f"{SOURCE}\n# on {store}\n")
        harness.run("demo", models="trainee.py:Trainee", metrics="f1", floors=False, out=store)
    assert gate(cli, "main branch").status == 0


def test_an_adapter_that_no_longer_loads_does_not_pass_on_its_old_score(cli):
    sound = SAYS.format("'the moon'")
    for source, status in ((sound, 0), (f"import absent\n{sound}", 2), (sound, 0)):
        write_code("says.py", source)
        cli("run --suite demo --model says.py:Says --metric f1 --no-floors")
        assert gate(cli, "runs runs").status == status


def test_an_adapter_that_now_raises_does_not_pass_on_its_old_score(cli):
    def run(answer, store):
        write_code("says.py", SAYS.format(answer))
        return cli(f"run --suite demo --model says.py:Says --metric f1 --out {store}").status

    assert [run("'the moon'", store) for store in ("main", "branch")] == [0, 0]
    assert run("1 / 0", "branch") == 1
    for sides in ("main branch", "main:Says branch:Says --metric em", "main branch"):
        assert "ZeroDivisionError" in gate(cli, sides).mistake
    page = Path("branch/report.html").read_text()
    assert "Says failed" in page
    assert "ZeroDivisionError" in page
    assert "Says is not ranked" in page
    assert "last run failed" in cli("leaderboard add branch --model Says").mistake
    assert run("'the moon'", "branch") == 0
    assert gate(cli, "main branch").status == 0
    assert "Says failed" not in Path("branch/report.html").read_text()


def test_a_run_that_was_stopped_does_not_pass_on_its_old_score(cli):
    stops = SAYS.format("stop()") + "\ndef stop(): raise KeyboardInterrupt"
    for source, status in ((SAYS.format("'the moon'"), 0), (stops, 130)):
        write_code("says.py", source)
        assert cli("run --suite demo --model says.py:Says --metric f1").status == status
    assert "did not finish" in gate(cli, "runs runs").mistake
