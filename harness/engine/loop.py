"""The one training loop: accumulation, mixed precision, early stopping and exact resume."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Generic

import numpy as np
import torch
from torch import Tensor

from harness.engine.batch_order import Grouping, batch_places
from harness.engine.checkpoints import load_checkpoint, save_checkpoint
from harness.engine.devices import chosen_kernels, device_name
from harness.engine.interrupts import deferred_interrupt
from harness.engine.memory import BatchLimit, card_bytes, fitting_micro_batch, return_freed_memory
from harness.engine.objective import Objective
from harness.engine.optimizer import Optimizer
from harness.engine.trainable import Batch, Hook, Item, Trainable
from harness.errors import HarnessError
from harness.process_group import current_processes
from harness.progress import progress, say
from harness.settings import TrainingSettings

_LOG_POINTS = 200
_MOST_STEPS_UNCHECKED = 200


@dataclass
class History:
    """How far training has come. A row of `log` has a step and a train or validation loss."""

    step: int = 0
    seconds: float = 0.0
    best_step: int = 0
    best_loss: float | None = None
    checks_since_best: int = 0
    log: list[dict[str, Any]] = field(default_factory=list)


class Loop(Generic[Item, Batch]):
    def __init__(
        self,
        network: Trainable[Item, Batch],
        train: Sequence[Item],
        valid: Sequence[Item],
        settings: TrainingSettings,
        *,
        seed: int,
        checkpoints: Path,
        hooks: Sequence[Hook] = (),
        grouping: Grouping | None = None,
    ) -> None:
        self.network, self.train, self.valid, self.settings = network, train, valid, settings
        self.seed, self.checkpoints, self.grouping = seed, checkpoints, grouping
        self.hooks = {f"hook{number}": hook for number, hook in enumerate(hooks)}
        self.epoch_steps = math.ceil(len(train) / settings.batch_size)
        all_epochs = settings.epochs * self.epoch_steps
        self.total_steps = min(settings.steps or all_epochs, all_epochs)
        self.optimizer = Optimizer(network, settings, self.total_steps, network.rate_factors())
        self.processes = current_processes()
        self.objective = Objective(network, self.optimizer, settings.precision)
        # A process that started a step again would no longer be in step with the others.
        self.limit = BatchLimit(micro_batch_for(network, settings), self.processes.size == 1)
        self.history = History()
        self._best: dict[str, Tensor] = {}
        # Losses stay on the device, so that a step never waits for them: those since the last log
        # point, and the means of the log points that the host has not read yet.
        self._unlogged: list[Tensor] = []
        self._unread: dict[int, Tensor] = {}
        network.before_training(train)

    def run(self) -> History:
        """Train from the newest checkpoint, and leave the network with the weights to keep."""
        self._resume()
        history, save_after = self.history, time.monotonic() + self.settings.checkpoint_seconds
        with (
            deferred_interrupt() as interrupted,
            chosen_kernels(),
            progress("training", self.total_steps, "steps", history.step) as bar,
        ):
            while not self._finished() and not self._stopping(interrupted):
                began = time.monotonic()
                self.take_step()
                self._observe()
                history.seconds += time.monotonic() - began
                if history.log:
                    bar.set_postfix_str(_latest(history.log), refresh=False)
                bar.update()
                if (now := time.monotonic()) >= save_after:
                    self._save()
                    # A large model's checkpoints take at most a twentieth of the time.
                    pause = self.settings.checkpoint_seconds
                    save_after = time.monotonic() + (
                        pause and max(pause, 20 * (time.monotonic() - now))
                    )
            self._save()
        if self._best:
            self.network.load_trained_state(self._best)
        self.network.eval()
        return history

    def facts(self) -> dict[str, Any]:
        history = self.history
        return {
            "parameters": sum(each.numel() for each in self.network.parameters()),
            "steps": history.step,
            "kept_step": (self.settings.keep == "best" and history.best_step) or history.step,
            "training_seconds": history.seconds,
            "device": device_name(str(self.network.device)),
            "examples": len(self.train),
        }

    def _finished(self) -> bool:
        patience = self.settings.patience or math.inf
        return self.history.step >= self.total_steps or self.history.checks_since_best >= patience

    def _stopping(self, interrupted: threading.Event) -> bool:
        """All processes stop at the same step, whichever of them got the signal."""
        if stopping := bool(self.processes.add_up(torch.tensor(int(interrupted.is_set())))):
            interrupted.set()
        return stopping

    def take_step(self) -> Tensor:
        """One update and its loss, without the logging, validating and saving that `run` adds."""
        self.network.seed, self.network.step = self.seed, self.history.step
        if not self.processes.is_main:
            # Seeded by rank and step: processes get different dropout, and resuming needs no state.
            seeds = np.random.default_rng([self.seed, self.history.step, self.processes.rank])
            torch.manual_seed(seeds.integers(2**63))
        for hook in self.hooks.values():
            hook.before_step(self.history.step)
        places = batch_places(
            self.seed, self.history.step, len(self.train), self.settings.batch_size, self.grouping
        )
        items = [self.train[place] for place in places]
        if not self.network.training:  # the call visits every module
            self.network.train()
        self._unlogged.append(self.limit.fit(lambda micro: self.objective(items, micro)))
        self.history.step += 1
        self.optimizer.update(self.history.step)
        return self._unlogged[-1]

    def _observe(self) -> None:
        step, last = self.history.step, self.history.step == self.total_steps
        validating = last or step % (self.settings.validate_every or self.epoch_steps) == 0
        log_every = min(math.ceil(self.total_steps / _LOG_POINTS), _MOST_STEPS_UNCHECKED)
        if validating or step % log_every == 0:
            self._unread[step], self._unlogged = torch.stack(self._unlogged).mean(), []
        if validating or step % _MOST_STEPS_UNCHECKED == 0 or self.network.device.type == "cpu":
            self._read_losses()
        if validating and self.valid:
            self._validate()

    def _validate(self) -> None:
        history = self.history
        self.network.eval()
        with torch.no_grad():
            loss = self.limit.fit(lambda size: self.objective(self.valid, size)).item()
        self._log("valid", history.step, loss)
        history.checks_since_best += 1
        if history.best_loss is None or loss < history.best_loss:
            history.best_loss, history.best_step, history.checks_since_best = loss, history.step, 0
            if self.settings.keep == "best":
                weights = self.network.trained_state()
                self._best = {name: value.to("cpu", copy=True) for name, value in weights.items()}

    def _read_losses(self) -> None:
        if self._unread:
            losses = torch.stack(list(self._unread.values())).tolist()
            for step, loss in zip(self._unread, losses, strict=True):
                self._log("train", step, loss)
            self._unread = {}

    def _log(self, split: str, step: int, loss: float) -> None:
        self._require_finite([torch.tensor(loss)])
        row = {"step": step, "epoch": step / self.epoch_steps, "split": split, "loss": loss}
        self.history.log.append(row)

    def _require_finite(self, tensors: Sequence[Tensor]) -> None:
        if not torch.stack([each.isfinite().all() for each in tensors]).all():
            raise HarnessError(
                f"training diverged by step {self.history.step}: the loss or the weights are not "
                f"finite. Any earlier checkpoint is still in {self.checkpoints}; "
                "try a lower learning_rate"
            )

    def _save(self) -> None:
        self._read_losses()
        trained = (each for each in self.network.parameters() if each.requires_grad)
        self._require_finite([*self._unlogged, *trained])
        if not self.processes.is_main:
            return
        generators = {"cpu": torch.get_rng_state()}
        if self.network.device.type == "cuda":
            generators["cuda"] = torch.cuda.get_rng_state(self.network.device)
        groups = {
            "network": dict(self.network.trained_state()),
            "optimizer": self.optimizer.state_dict(),
            "best": self._best,
            "random": generators,
            **{name: hook.state_dict() for name, hook in self.hooks.items()},
        }
        state = {
            "history": asdict(self.history),
            "micro_batch": self.limit.size,
            "unlogged": [loss.item() for loss in self._unlogged],
        }
        return_freed_memory()
        save_checkpoint(self.checkpoints, self.history.step, groups, state)

    def _resume(self) -> None:
        # The main process goes first, since it may set a damaged checkpoint aside.
        found = load_checkpoint(self.checkpoints) if self.processes.is_main else None
        if not self.processes.gather(bool(found))[0]:
            return
        found = found or load_checkpoint(self.checkpoints)
        assert found
        groups, state = found
        device = self.network.device
        self.network.load_trained_state(groups["network"])
        self.optimizer.load_state_dict(groups.get("optimizer", {}))
        self._best = groups.get("best", {})
        for name, hook in self.hooks.items():
            hook.load_state_dict(groups.get(name, {}))
        torch.set_rng_state(groups["random"]["cpu"])
        if device.type == "cuda":
            torch.cuda.set_rng_state(groups["random"]["cuda"], device)
        self.history = History(**state["history"])
        self.limit.size = state["micro_batch"]
        self._unlogged = list(torch.tensor(state["unlogged"], device=device))
        say(f"  resuming at step {self.history.step:,} of {self.total_steps:,}")


def micro_batch_for(network: Trainable[Any, Any], settings: TrainingSettings) -> int:
    if settings.micro_batch:
        return settings.micro_batch
    if network.device.type != "cuda" or not (example_bytes := network.example_bytes()):
        return settings.batch_size
    parameters, memory = sum(e.numel() for e in network.parameters()), card_bytes(network.device)
    return fitting_micro_batch(settings.batch_size, example_bytes, parameters, memory)


def _latest(log: list[dict[str, Any]]) -> str:
    return f"{log[-1]['split']} loss {log[-1]['loss']:.3f}"
