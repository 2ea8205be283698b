"""`harness check` passes a sound machine, and fails one on which something is wrong."""

import json

import pytest

from harness.engine import checkpoints, loop, objective
from harness.engine.optimizer import Optimizer
from harness.engine.word_model import WordModel


def test_it_prints_a_row_for_each_family(cli):
    printed = cli("check seq hf --device cpu")
    rows = [line.split()[:3] for line in printed.out.splitlines() if " small " in line]
    assert (printed.status, rows) == (0, [["seq", "small", "pass"], ["hf:", "small", "pass"]])
    assert "torch" in printed.out


def wrong_gradient(patch):
    call = objective.Objective.__call__
    patch.setattr(objective.Objective, "__call__", lambda s, items, n: call(s, items[:n], n))


def lost_moments(patch):
    patch.setattr(Optimizer, "load_state_dict", lambda *_: None)


def lost_checkpoint(patch):
    patch.setattr(loop, "load_checkpoint", lambda folder: checkpoints.load_checkpoint(folder / "x"))


def mixed_up_rows(patch):
    generate = WordModel._generate
    patch.setattr(WordModel, "_generate", lambda self, items: generate(self, items)[::-1])


@pytest.mark.parametrize(
    ("fault", "named"),
    [
        (wrong_gradient, "gradient in float32 differs"),
        (lost_moments, "resuming differs"),
        (lost_checkpoint, "not from its checkpoint"),
        (mixed_up_rows, "decoding in float32 differs"),
    ],
)
def test_a_fault_fails_it_and_is_named(cli, monkeypatch, fault, named):
    fault(monkeypatch)
    printed = cli("check seq --device cpu --json")
    found = json.loads(printed.out)
    assert (printed.status, found["passed"]) == (1, False)
    assert named in " ".join(found["families"][0]["faults"])


def test_a_mistake_is_one_line(cli):
    assert "did you mean 'reader'" in cli("check raeder").mistake
    assert "use --device cpu" in cli("check --device cuda:99").mistake
