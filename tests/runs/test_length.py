"""The stage that fits a model's output length."""

import json
from pathlib import Path

import pytest
from hypothesis import given, strategies as st

import harness
from harness.runs.length import fit_length
from harness.runs.options import RunOptions
from harness.runs.planning import plan_run
from harness.text import words

FITTED = "seq,steps=60,end_penalty=fit,no_repeat_ngram=3,output_tokens=30"


class Talker:
    """Its mean length is `length_at` its penalty, to a hundredth of a word."""

    end_penalty = 0.0

    def __init__(self, length_at):
        self.length_at, self.calls = length_at, []

    def generate(self, contexts):
        self.calls.append(contexts)
        length = min(max(self.length_at(self.end_penalty), 1), 50)
        return ["word " * int(length + place % 100 / 100) for place in range(len(contexts))]


@given(st.floats(3, 30), st.floats(1.1, 2))
def test_it_finds_the_references_length(untouched, growth):
    model = Talker(lambda penalty: untouched * growth**penalty)
    fitted = fit_length(model, range(100), ["word " * 10, "word " * 14])
    assert model.length_at(fitted.end_penalty) == pytest.approx(12, rel=0.012)
    assert fitted.length_ratio == pytest.approx(1, abs=0.01)


def test_a_length_out_of_reach_is_reported_as_it_is():
    fitted = fit_length(Talker(lambda _: 6), range(100), ["word " * 12])
    assert (fitted.end_penalty, fitted.length_ratio) == (1, 0.5)


def test_a_large_split_is_sampled_from_end_to_end():
    model = Talker(lambda _: 12)
    assert fit_length(model, range(6801), ["word " * 12]).examples == 972
    assert model.calls == [range(0, 6801, 7)]


@pytest.mark.parametrize(
    ("preset", "fits"),
    [("smoke", False), ("quick", True), ("small", True), ("standard", True), ("paper", False)],
)
def test_which_presets_fit_and_on_what(preset, fits):
    models = ["seq", "seqs", "d3g", "transformer", "bctce", "itdd", "triple_channel_dh", "pointer"]
    options = RunOptions(suite="demo", models=models, preset=preset, seeds=[1], device="cpu")
    runs = plan_run(options, "standard").asked
    assert {"length" in each.stages for each in runs} == {fits}
    if fits:
        valid = harness.load_suite("demo").split("valid").fingerprint
        assert {each.stages["length"].split.fingerprint for each in runs} == {valid}


def test_a_length_penalty_of_the_users_is_not_undone():
    models = ["seq,length_penalty=2", "seq,length_penalty=2,end_penalty=fit", "seq,end_penalty=1.5"]
    options = RunOptions(suite="demo", models=models, preset="quick", seeds=[1], device="cpu")
    runs = plan_run(options, "standard").asked
    assert ["length" in each.stages for each in runs] == [False, True, False]


def test_it_is_stored_shares_the_training_and_reaches_chat():
    models = [f"fitted={FITTED}", f"short={FITTED.replace('=fit', '=-9')}"]
    options = {"preset": "smoke", "metrics": ["avg-len"], "floors": False, "split": "valid"}
    harness.run(suite="demo", models=models, **options)
    stages = Path("runs/stages")
    assert len(list(stages.glob("train-*"))) == 1
    (stage,) = stages.glob("fit-length-*")
    fitted = json.loads((stage / "length.json").read_text())

    examples = harness.load_suite("demo").split("valid").examples
    wanted = sum(len(words(each.references[0])) for each in examples)
    short, long = sorted(
        sum(len(words(json.loads(row)["prediction"])) for row in file.read_text().splitlines())
        for file in stages.glob("generate-*/predictions.jsonl")
    )
    assert short < wanted / 2
    assert long / wanted == pytest.approx(fitted["length_ratio"])
    assert long / wanted == pytest.approx(1, abs=0.1)

    chat = harness.Chat("fitted", examples[0].context.document.topic)
    assert chat._model.models[-1].end_penalty == fitted["end_penalty"] != 0
