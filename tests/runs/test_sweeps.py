"""Sweeps: the grid runs on validation, and only its winner meets the scored split."""

import json
import os
import shlex
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import harness
from harness.analysis.comparison import SystemsFailed
from harness.report.sweep_table import sweep_options, sweep_tables
from harness.runs.grids import grid_of
from harness.store.results import SystemInfo, load_results
from harness.store.store import Store
from harness.store.sweeps import GridPoint, Sweep
from tests.endpoints import completion, mock_endpoint
from tests.support import stage_folders, write_code

# Validation rewards "yes" and test rewards "no", so a look at test changes the winner.
SUITE = """
import functools, pathlib
from harness.records import Turn
from harness.split import Split, conversation_of
from harness.suites.suite import Dataset, Suite

def note(event):
    with open("events.log", "a") as file:
        file.write(event + "\\n")

def build(name):
    note(f"load {name}")
    answer = "no" if name == "test" else "yes"
    return Split(name, tuple(
        conversation_of(
            f"{name}{n}", [Turn("a", f"Is it {n}?"), Turn("b", answer if n else "maybe")],
            [(f"{name}-{n}", 1, {})],
        )
        for n in range(10)
    ))

def suite(*names, split="test", **more):
    builders = {name: functools.partial(build, name) for name in names}
    return Suite("Yes or no", lambda _: Dataset(builders, **more), ("f1",), split=split)

WHOLE = suite("train", "valid", "test")
TEST_ONLY = suite("test")
REPORTS_VALID = suite("train", "valid", split="valid", holds_out=True)
"""
MODELS = """
import os

class Says:
    def __init__(self, word: str = "maybe", times: int = 1):
        self.word, self.times = word, times

    def generate(self, contexts):
        with open("events.log", "a") as file:
            file.write(f"{self.word} on {contexts[0].id.partition('-')[0]}\\n")
        if self.word == "boom":
            raise ValueError("it diverged")
        if self.word == getattr(os, "interrupt_at", None):
            raise KeyboardInterrupt
        return [" ".join([self.word] * self.times) for _ in contexts]

class Remote(Says):
    remote = True

class Plain:
    def generate(self, contexts):
        return ["maybe" for _ in contexts]

class Seeded:
    def __init__(self, kind: str = "steady"):
        self.kind = kind

    def fit(self, training):
        self.seed = training.seed

    def generate(self, contexts):
        if self.kind == "fragile" and self.seed == 3:
            raise ValueError("it diverged")
        by_seed = {"steady": ["yes x"] * 3, "lucky": ["yes", "x", "x"], "fragile": ["yes"] * 3}
        return [by_seed[self.kind][self.seed - 1] for _ in contexts]
"""
SAYS = "run --suite data.py:WHOLE --model own.py:Says --select f1"


@pytest.fixture(autouse=True)
def _code():
    write_code("data.py", SUITE)
    write_code("own.py", MODELS)


def run(sweep, suite="data.py:WHOLE", models="own.py:Says", select="f1", **options):
    return harness.run(suite, models=models, sweep=sweep, select=select, **options)


def events():
    """Those since the last call."""
    found = Path("events.log").read_text().splitlines()
    Path("events.log").unlink()
    return found


def chosen(system):
    return system.sweep.points[system.sweep.winner].settings


def test_a_sweep_never_reads_test_before_it_has_chosen():
    result = run({"word": ["no", "yes", "never"]}, models=["own.py:Plain", "own.py:Says"])
    assert events() == [
        *["load valid", "no on valid", "yes on valid", "never on valid"],
        *["load test", "yes on test"],
    ]
    assert chosen(result["Says"]) == result["Says"].overrides == {"word": "yes"}
    assert result["Says"].scores["f1"].value == 0
    assert [each.value for each in result["Says"].sweep.points] == [0, 90, 0]
    assert result["Plain"].sweep is None
    assert {each.evaluation.split for each in load_results(Store(Path("runs")))} == {"test"}


def test_a_repeat_runs_nothing_and_a_wider_grid_replaces_the_row():
    run({"word": ["no", "maybe"]})
    events()
    run({"word": ["no", "maybe"]})
    assert events() == ["load valid", "load test"]
    run({"word": ["no", "maybe", "yes"]})
    assert events() == ["load valid", "yes on valid", "load test", "yes on test"]
    harness.run("data.py:WHOLE", models="own.py:Says")
    assert harness.write_report(output="rows.csv").read_text().count("Says") == 2
    assert "Says (word=yes, selected by f1)" in Path("rows.csv").read_text()


def test_the_grid_moves_with_an_export():
    before = run({"word": ["no", "yes"]})
    harness.export_results("runs", "moved.zip")
    harness.merge_results("moved.zip", "moved")
    events()
    assert run({"word": ["no", "yes"]}, out="moved")["Says"].sweep == before["Says"].sweep
    assert events() == ["load valid", "load test"]


def test_an_interrupted_grid_resumes_and_meanwhile_the_gate_does_not_pass(cli, monkeypatch):
    assert cli(SAYS, "--sweep", "word=no,maybe").status == 0
    assert cli("compare Says --at-least f1=0").status == 0
    monkeypatch.setattr(os, "interrupt_at", "yes", raising=False)
    assert cli(SAYS, "--sweep", "word=no,maybe,never,yes").status == 130
    assert "its sweep did not finish" in cli("compare Says --at-least f1=0").mistake
    monkeypatch.delattr(os, "interrupt_at")
    events()
    assert cli(SAYS, "--sweep", "word=no,maybe,never,yes").status == 0
    assert "never on valid" not in events()
    assert cli("compare Says --at-least f1=0").status == 0


def test_the_mean_over_seeds_selects_and_a_point_that_fails_once_cannot_win():
    with pytest.raises(SystemsFailed, match=r"Seeded \[kind=fragile\] failed") as raised:
        run({"kind": ["lucky", "fragile", "steady"]}, models="own.py:Seeded", seeds=[1, 2, 3])
    system = raised.value.comparison["Seeded"]
    assert chosen(system) == {"kind": "steady"}
    assert system.seeds == system.sweep.seeds == [1, 2, 3]
    (table,) = sweep_tables(raised.value.comparison)
    assert [(row[1][:5], row[-1]) for row in table.rows] == [
        ("30.00", ""),
        ("n/a", "failed"),
        ("60.00", "selected"),
    ]
    assert "kind=fragile failed: ValueError: it diverged" in table.notes[0]
    published = harness.write_report(output="grid.md", table="sweep").read_text()
    assert "selected" in published
    assert "diverged" not in published


def test_a_grid_without_a_score_leaves_its_model_unscored():
    with pytest.raises(SystemsFailed, match="no point of its grid has a score") as raised:
        run({"times": [1, 2]}, models=["own.py:Says,word=boom", "ok=own.py:Says,word=yes"])
    assert "boom on test" not in events()
    assert [each.name for each in raised.value.comparison.systems] == ["ok"]


def test_a_tie_goes_to_the_first_and_is_said():
    result = run({"word": ["never", "no"], "times": range(1, 3)})
    assert (chosen(result["Says"]), result["Says"].sweep.tied) == (
        {"word": "never", "times": 1},
        [1, 2, 3],
    )
    assert any("It tied with 3 more" in note for note in result.notes)


def test_each_model_has_its_own_grid_without_the_keys_that_it_sets():
    models = ["a=own.py:Says", "b=own.py:Says,word=maybe"]
    result = run({"word": ["no", "yes"], "times": [2, 1]}, models=models)
    assert [len(result[name].sweep.points) for name in "ab"] == [4, 2]
    assert (chosen(result["a"]), chosen(result["b"])) == ({"word": "yes", "times": 1}, {"times": 1})


def test_points_are_compared_on_the_examples_that_all_of_them_have():
    write_code(
        "picky.py",
        """
        def easy(prediction, example):
            if prediction == "skips":
                return 5 if example.id.endswith("1") else None
            return 6 if example.id.endswith("1") else 0
        """,
    )
    system = run({"word": ["skips", "answers"]}, select="picky.py:easy")["Says"]
    assert (chosen(system), system.sweep.examples) == ({"word": "answers"}, 1)


def test_perplexities_over_different_tokens_select_nothing():
    write_code(
        "lm.py",
        """
        from harness.records import Likelihood

        class Model:
            def __init__(self, tokens: str = "words"):
                self.tokens = tokens

            def generate(self, contexts):
                return ["yes" for _ in contexts]

            def likelihood(self, contexts, references):
                return [Likelihood(1.0, len(self.tokens), self.tokens) for _ in references]
        """,
    )
    with pytest.raises(SystemsFailed, match="ppl has different signatures within the grid"):
        run({"tokens": ["words", "letters"]}, models="lm.py:Model", select="ppl")


def test_decodings_share_a_training_and_the_lowest_perplexity_wins():
    options = {"preset": "smoke", "limit": 12, "floors": False, "metrics": "f1"}
    result = run({"steps": [1, 12], "output_tokens": [2, 3]}, "demo", "seq", "ppl", **options)
    assert len(stage_folders(kind="train")) == 2
    assert sum("train" in each.to_run for each in result.plan) == 2
    points = result["seq"].sweep.points
    assert points[0].value > points[2].value
    assert chosen(result["seq"]) == {"steps": 12, "output_tokens": 2}
    assert result["seq"].sweep.examples <= 12


def test_a_components_key_counts_only_where_there_is_such_a_component(cli):
    flags = "--sweep retriever=bm25,dpr --sweep retriever.steps=1,2 --select recall@1 --dry-run"
    printed = cli(f"run --suite demo_multidoc --model t5 --preset smoke --no-floors {flags}").out
    assert [line.partition(" at smoke")[0] for line in printed.splitlines()] == [
        "t5 [retriever=bm25]",
        "t5 [retriever=dpr,retriever.steps=1]",
        "t5 [retriever=dpr,retriever.steps=2]",
        "t5 [the winner]",
    ]
    assert not Path("runs").exists()


def test_where_validation_is_the_scored_split_the_held_out_part_of_train_selects():
    result = run({"word": ["no", "yes"]}, "data.py:REPORTS_VALID")
    assert events() == ["load train", "no on train", "yes on train", "load valid", "yes on valid"]
    assert (result.split, result["Says"].sweep.split) == ("valid", "heldout")


def test_data_without_a_validation_split_is_refused():
    with pytest.raises(
        harness.InputError, match="selects on a valid split, and this data has none"
    ):
        run({"word": ["no", "yes"]}, "data.py:TEST_ONLY")


def test_a_field_of_a_request_is_swept_under_its_usual_name(monkeypatch):
    with mock_endpoint(monkeypatch) as mock:
        mock.fault = lambda request, _: (200, completion("yes" if request["top_p"] < 1 else "no"))
        system = run({"top_p": "1,0.5"}, models="bot=openai:bot,prompt=none")["bot"]
    assert chosen(system) == {"request.top_p": 0.5}
    assert len(mock.requests) == 30


def test_ids_are_of_the_scored_split_alone():
    Path("ids.txt").write_text("test-1\ntest-2\n")
    system = run({"word": ["no", "yes"]}, ids="ids.txt")["Says"]
    assert (system.examples, system.sweep.examples) == (2, 10)


def test_a_remote_grid_is_asked_again_unless_it_is_reused_and_redo_runs_it_once():
    asked = ["no on valid", "yes on valid", "yes on test"]
    for options, expected in (({}, asked), ({}, asked), ({"reuse": True}, [])):
        run({"word": ["no", "yes"]}, models="own.py:Remote", **options)
        assert [each for each in events() if "load" not in each] == expected
    for options in ({}, {"redo": "Says"}):
        run({"word": ["no", "yes"]}, **options)
        assert [each for each in events() if "load" not in each] == asked


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_workers_do_not_read_test_early_either():
    result = run({"word": ["no", "yes"]}, executor="parallel,workers=2")
    seen = events()
    assert chosen(result["Says"]) == {"word": "yes"}
    assert seen.count("load valid") == 3
    assert seen[-3:] == ["load test", "load test", "yes on test"]
    assert not any("test" in each for each in seen[:-3])


def test_a_file_the_flags_and_the_recorded_options_give_one_sweep(cli):
    Path("run.toml").write_text(
        'suite = "data.py:WHOLE"\nmodel = "own.py:Says"\nselect = "f1"\n'
        '[sweep]\nword = ["no", "yes, sir"]\ntimes = [5]\n'
    )
    (first,) = cli("run --config run.toml --sweep times=1,2 --json").json["systems"]
    assert first["overrides"] == {"word": "yes, sir", "times": 1}
    (result,) = load_results(Store(Path("runs")))
    words = [word for option in sweep_options(result.info) for word in option]
    assert shlex.join(words) == r"--sweep 'word=no,yes\, sir' --sweep times=1,2 --select f1"
    (again,) = cli("run --suite data.py:WHOLE --model own.py:Says --json", *words).json["systems"]
    assert again["sweep"] == first["sweep"]


@given(
    st.lists(
        st.text("ab,= ").map(str.strip).filter(bool) | st.just('["a","b"]'), min_size=1, unique=True
    )
)
def test_recorded_values_read_back_whatever_their_commas(values):
    sweep = Sweep("f1", "higher", "valid", [GridPoint({"key": each}) for each in values])
    (_, typed), _ = sweep_options(SystemInfo("a", "a", "", "", sweep=sweep))
    assert grid_of([typed]) == {"key": tuple(values)}


def test_a_secret_among_the_values_is_neither_stored_nor_shown(cli):
    secret = "sk-" + "a1" * 12
    printed = cli(SAYS, "--sweep", "times=1,2", "--sweep", f"word={secret},yes", "--json")
    stored = [path.read_text() for path in Path("runs/results").iterdir()]
    assert secret not in json.dumps([printed.out, printed.err, stored])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--sweep word=a,b", "name the metric that selects"),
        ("--select f1", "add --sweep"),
        ("--sweep word --select f1", "takes KEY=A,B"),
        ("--sweep word=a,,b --select f1", "an empty value"),
        ("--sweep word=a --sweep word=b --select f1", "swept twice"),
        ("--sweep wrod=a,b --select f1", "did you mean 'word'"),
        ("--sweep retriever.steps=1,2 --select f1", "unknown setting"),
        ("--sweep word=a,b --set word=c --select f1", "both set and swept"),
        ("--sweep times=1,x --select f1", "times cannot be 'x'"),
        ("--sweep word=a,b --select avg-len", "avg-len has none"),
        ("--sweep word=a,b --select recall", "takes one metric"),
        ("--sweep word=a,b --select ppl", "Says has no ppl"),
        ("--sweep word=a,b --select f1 --metric f2", "unknown metric"),
        ("--sweep word=a,b --select f1 --split tset", "did you mean 'test'"),
        ("--sweep word=a,b --select f1 --split dev", "would flatter it"),
        ("--sweep word=a,b --select f1 --ids nowhere.txt", "is not a file"),
        ("--sweep kind=a,b --select f1 --model own.py:Seeded,kind=c", "its own value"),
        ("--sweep inference_batch=1,2 --select f1 --model seq", "changes no output"),
        (f"--sweep times={'1,' * 256}2 --select f1", "257 points"),
    ],
)
def test_a_mistake_is_named_before_any_work(cli, flags, cause):
    assert cause in cli(f"run --suite data.py:WHOLE --model own.py:Says {flags}").mistake
    assert not Path("runs").exists()
