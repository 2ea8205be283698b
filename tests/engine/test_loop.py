import signal
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from harness.engine.checkpoints import load_checkpoint
from harness.engine.loop import Loop
from harness.engine.optimizer import Optimizer
from harness.errors import HarnessError
from harness.settings import TrainingSettings
from tests.networks import demo, encoded, untrained


class Killed(Exception):
    pass


class At:
    """A hook that acts before one step, and counts the steps that it has seen."""

    def __init__(self, step=None, action=None):
        self.step, self.action, self.seen = step, action, 0

    def before_step(self, step):
        if step == self.step:
            self.action()
        self.seen += 1

    def state_dict(self):
        return {"seen": torch.tensor(self.seen)}

    def load_state_dict(self, tensors):
        self.seen = int(tensors["seen"])


def kill():
    raise Killed


def loop(folder="a", hook=None, examples=None, **changes):
    defaults = {"steps": 6, "batch_size": 5, "validate_every": 3, "checkpoint_seconds": 0}
    model = untrained("triple_channel", **defaults | changes)
    return Loop(
        model.network,
        encoded(model, examples or demo("train").examples[:18]),
        encoded(model, demo("valid").examples[:9]),
        model.settings,
        seed=1,
        checkpoints=Path(folder),
        hooks=[hook or At()],
    )


def trained(training):
    history = training.run()
    return training.network.state_dict(), history.log


def assert_same(found, expected):
    torch.testing.assert_close(found[0], expected[0], atol=0, rtol=0)
    assert found[1] == expected[1]


def gradient(training):
    training.run()
    return [each.grad for each in training.network.parameters()]


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_a_kill_and_a_resume_give_the_same_weights_with_dropout_on(precision):
    options = {"dropout": 0.3, "precision": precision, "schedule": "linear", "clip_norm": 1}
    expected = trained(loop("whole", **options))
    with pytest.raises(Killed):
        loop("broken", At(4, kill), **options).run()
    hook = At(3, kill)  # so that starting again from the beginning would fail
    assert_same(trained(loop("broken", hook, **options)), expected)
    assert hook.seen == 6


def test_ctrl_c_saves_the_step_in_progress():
    with pytest.raises(KeyboardInterrupt):
        loop(hook=At(1, lambda: signal.raise_signal(signal.SIGINT)), checkpoint_seconds=999).run()
    assert_same(trained(loop(hook=At(1, kill))), trained(loop("whole")))


def test_a_damaged_checkpoint_gives_way_to_the_one_before(capsys):
    with pytest.raises(Killed):
        loop(hook=At(4, kill)).run()
    newest = max(Path("a").glob("step-*"))
    newest.write_bytes(newest.read_bytes()[:-4] + b"oops")
    assert_same(trained(loop(hook=At(2, kill))), trained(loop("whole")))
    assert "is damaged" in capsys.readouterr().err


def test_targets_of_1_and_9_tokens_accumulate_to_the_whole_batchs_gradient():
    first, second = demo("train").examples[:2]
    examples = [replace(first, references=("",)), replace(second, references=("it is " * 4,))]
    options = {"examples": examples, "steps": 1, "dropout": 0}
    assert [len(item.target.tokens) for item in loop(**options).train] == [1, 9]
    whole, apart = gradient(loop("a", **options)), gradient(loop("b", micro_batch=1, **options))
    torch.testing.assert_close(apart, whole)


def with_room_for(training, most):
    losses = training.network.losses

    def cramped(batch):
        if len(batch.responders) > most:
            raise torch.OutOfMemoryError
        return losses(batch)

    training.network.losses = cramped
    return training


def test_out_of_memory_shrinks_the_micro_batch_and_keeps_the_gradient():
    cramped = with_room_for(loop("a", steps=1, dropout=0), 2)
    torch.testing.assert_close(gradient(cramped), gradient(loop("b", steps=1, dropout=0)))
    assert cramped.limit.size == 2


def test_out_of_memory_with_one_example_is_a_clear_stop():
    training = loop()
    training.network.losses = lambda batch: torch.empty(1 << 60, dtype=torch.uint8)
    with pytest.raises(HarnessError, match="out of memory with one example"):
        training.run()


def test_a_loss_of_nan_stops_and_keeps_the_last_good_checkpoint():
    training = loop(hook=At(4, lambda: next(training.network.parameters()).data.fill_(torch.nan)))
    with pytest.raises(HarnessError, match="diverged by step 5"):
        training.run()
    groups, state = load_checkpoint(Path("a"))
    assert state["history"]["step"] == 4
    assert all(weights.isfinite().all() for weights in groups["network"].values())


@pytest.mark.parametrize("keep", ["best", "last"])
def test_early_stopping_and_the_weights_that_are_kept(keep):
    def spoil():
        snapshot.update({k: v.clone() for k, v in training.network.state_dict().items()})
        training.network.embedding.tokens.weight.data.mul_(50)

    snapshot = {}
    training = loop(hook=At(2, spoil), steps=50, validate_every=1, patience=3, keep=keep)
    history = training.run()
    assert (history.best_step, history.step) == (2, 5)
    weights = training.network.state_dict()
    assert all(weights[name].equal(snapshot[name]) for name in weights) == (keep == "best")


def test_each_epoch_sees_every_example_once_in_a_new_order():
    training, seen = loop(steps=None, epochs=2), []
    collate, training.valid = training.network.collate, []
    training.network.collate = lambda items: collate(seen.extend(map(id, items)) or items)
    assert training.run().step == 8
    assert sorted(seen[:18]) == sorted(seen[18:]) == sorted(map(id, training.train))
    assert seen[:18] != seen[18:]


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("constant", [0.5, 1, 1, 1]),
        ("linear", [0.5, 1, 1, 1 / 6]),
        ("inverse_sqrt", [0.5, 1, (2 / 3) ** 0.5, 0.5]),
    ],
)
def test_schedules(schedule, rates):
    settings = TrainingSettings(learning_rate=1, warmup_steps=2, schedule=schedule)
    optimizer = Optimizer(torch.nn.Linear(1, 1), settings, total_steps=8, rate_factors={})
    assert [optimizer.learning_rate(step) for step in (1, 2, 3, 8)] == pytest.approx(rates)
