"""What is redone, and what is not."""

import json
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest

import harness
from harness.runs.executor import Executor
from harness.runs.stage import Stage
from harness.store.store import Store
from harness.suites import demo
from tests.support import stage_folders, to_run, values, write_code

TINY = {"preset": "smoke", "limit": 20, "metrics": ["f1", "ppl"], "floors": False, "device": "cpu"}
EVERYTHING = ["train", "generate", "likelihood", "score"]
READER = """
    from pathlib import Path
    from words_of_reader import PREFIX

    class Reader:
        def __init__(self, weights="weights.txt", times=1, clean=str.strip):
            self.text = Path(weights).read_text() * times

        def generate(self, contexts):
            print("this must not reach the results")
            return [PREFIX + self.text for _ in contexts]
"""


def run(*models, **options):
    return harness.run("demo", models=models or ["transformer"], **TINY | options)


def snapshot():
    return {path: path.stat().st_mtime_ns for path in Path("runs/stages").rglob("*")}


def test_repeating_a_command_redoes_nothing():
    first, before = run(), snapshot()
    again = run()
    assert (to_run(first), to_run(again)) == ({"transformer": EVERYTHING}, {"transformer": []})
    assert (again.systems, snapshot()) == (first.systems, before)
    assert list(Path("runs/work").iterdir()) == []


def test_two_systems_share_one_training(capsys):
    greedy, beam = run("greedy=transformer", "beam=transformer,beams=3").systems
    assert capsys.readouterr().err.count("training on") == 1
    assert greedy.folders["training"] == beam.folders["training"]
    assert greedy.folders["predictions"] != beam.folders["predictions"]


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({"settings": {"beams": 2}}, ["generate", "score"]),
        ({"settings": {"inference_batch": 3, "checkpoint_seconds": 1}}, []),
        ({"settings": {"dropout": 0.2}}, EVERYTHING),
        ({"settings": {"precision": "float16"}}, EVERYTHING),
        ({"seeds": [2]}, EVERYTHING),
        ({"limit": 30}, EVERYTHING[1:]),
        ({"split": "valid"}, EVERYTHING[1:]),
        ({"metrics": ["em"]}, ["score"]),
    ],
)
def test_a_change_redoes_just_what_it_affects(change, redone):
    run()
    assert list(to_run(run(dry_run=True, **change)).values()) == [redone]


def test_changed_training_data_is_a_miss(monkeypatch):
    run("transformer", "generic", "echo")
    monkeypatch.setitem(demo._CONVERSATIONS, "train", 159)
    expected = {"transformer": EVERYTHING, "generic": ["generate", "score"], "echo": []}
    assert to_run(run("transformer", "generic", "echo", dry_run=True)) == expected


def test_changed_adapter_code_helper_code_or_weights_are_a_miss(capsys):
    def output(spec="reader.py:Reader"):
        folder = Path(run(spec).systems[0].folders["predictions"])
        return pd.read_json(folder / "predictions.jsonl", lines=True).prediction[0]

    write_code("reader.py", READER)
    write_code("words_of_reader.py", "PREFIX = ''")
    Path("weights.txt").write_text("a")
    assert (output(), output("reader.py:Reader,times=2")) == ("a", "aa")
    assert to_run(run("reader.py:Reader")) == {"Reader": []}
    Path("weights.txt").write_text("b")
    assert output() == "b"
    write_code("reader.py", READER.replace("self.text for", "self.text.upper() for"))
    assert output() == "B"
    write_code("words_of_reader.py", "PREFIX = 'new'")
    assert output() == "newB"
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("name", ["model/weights.safetensors", "manifest.json"])
def test_a_changed_file_in_the_store_is_a_miss_and_is_kept(name):
    first = run()
    (stage_folders(kind="train")[0] / name).write_bytes(b"changed")
    again = run()
    assert (to_run(again), again.systems) == ({"transformer": EVERYTHING}, first.systems)
    assert [path.read_bytes() for path in Path("runs/set-aside").glob(f"*/{name}")] == [b"changed"]


@dataclass(frozen=True, eq=False)
class Parity(Stage):
    kind = "parity"
    number: int

    def run(self, job):
        (job.output / "value").write_text(str(self.number % 2))


@dataclass(frozen=True, eq=False)
class Doubled(Stage):
    kind = "doubled"
    source: Stage

    def run(self, job):
        (job.output / "value").write_text((job.inputs["source"] / "value").read_text() * 2)


def test_a_stage_is_keyed_by_its_inputs_content():
    store = Store(Path("runs"))
    store.create()
    stages = [Doubled(Parity(number)) for number in (1, 3, 4)]
    done = Executor(store).finish("test", stages)
    assert [(done[stage].folder / "value").read_text() for stage in stages] == ["11", "11", "00"]
    assert (len(stage_folders(kind="parity")), len(stage_folders(kind="doubled"))) == (3, 2)


def test_a_run_stores_plain_files():
    (system,) = run().systems
    folders = {role: Path(folder) for role, folder in system.folders.items()}
    manifest = json.loads((folders["training"] / "manifest.json").read_text())
    assert (manifest["format"], manifest["identity"]["model"]["seed"]) == (1, 1)
    assert {"torch", "harness", "python"} <= manifest["versions"].keys()
    assert set(pd.read_json(folders["training"] / "log.jsonl", lines=True).split) == {
        "train",
        "valid",
    }
    assert len(pd.read_json(folders["predictions"] / "predictions.jsonl", lines=True)) == 18
    assert {len(pd.read_json(f / "statistics.json")) for f in stage_folders(kind="score")} == {18}
    stored = json.loads(Path("runs/scores.json").read_text())["systems"][0]["scores"]
    assert {name: score["value"] for name, score in stored.items()} == values(system)


def test_seeds_give_a_mean_and_a_deviation():
    together = run("transformer", "echo", seeds=[1, 2])
    one, two = (run(seeds=[seed]).systems[0].scores["ppl"].value for seed in (1, 2))
    ppl = together["transformer"].scores["ppl"]
    assert (ppl.value, ppl.sd) == pytest.approx(((one + two) / 2, abs(one - two) / 2**0.5))
    assert ppl.seeds == pytest.approx({"1": one, "2": two})
    assert one != two
    assert (together["echo"].seeds, list(together["echo"].scores)) == ([], ["f1"])


def test_shuffled_contexts_come_from_other_conversations():
    write_code(
        "spy.py",
        """
        from harness import Likelihood, load_suite

        class Spy:
            def generate(self, contexts):
                return ["" for _ in contexts]

            def likelihood(self, contexts, references):
                talks = load_suite("demo").split("test").limited(20).examples
                return [
                    Likelihood(1 if c.id.startswith(e.conversation) else 3, 1, "spy")
                    for c, e in zip(contexts, talks, strict=True)
                ]
        """,
    )
    assert run("spy.py:Spy").systems[0].checks["context-gain"].value == pytest.approx(2)
