"""A small model of one family, on the device and on the CPU in float32: do they agree?"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from harness.commands.check.results import Trial
from harness.commands.check.samples import CHAT, SEED, examples_for, variant
from harness.engine.devices import chosen_kernels
from harness.engine.loop import Loop
from harness.errors import HarnessError
from harness.model import Training
from harness.split import Split

# For relative differences: in float32 only the order of sums differs, and 16 bits keep 2 digits.
_EXACT, _ROUNDED, _ROUNDED_GRADIENT, _RESUMED = 1e-3, 0.05, 0.15, 0.05
# For the share of outputs: rounding may swap two words, or passages, of almost equal score.
_EXACT_OUTPUTS, _ROUNDED_OUTPUTS = 0.125, 0.375
_EXAMPLES, _STEPS, _STOP_AT = 8, 6, 3
# Enough to tell the examples apart, so that a mix-up of rows changes the outputs.
_MEMORISING = {"steps": 120, "learning_rate": 1e-2, "validate_every": 120, "keep": "last"}


class DeviceTrials:
    def __init__(self, family: str, device: str, folder: Path) -> None:
        self.family, self.device, self.folder = family, device, folder
        usual = variant(family, "smoke", device, folder)
        self.precision, examples = usual.all_settings()["precision"], examples_for(usual)
        self.split = examples.only([each.id for each in examples.examples[:_EXAMPLES]])

    def trials(self) -> Iterator[Trial]:
        if self.family == CHAT:
            yield from self._predictions(self._model("cpu", "float32"), None)
            return
        # Micro-batches must add up to the same, and give even a CPU something to prove.
        yield from self._trainings({self.precision: {}} | {"float32": {"micro_batch": 3}})
        yield self._resume()
        reference, saved = self._model("cpu", "float32", **_MEMORISING), self._new_folder()
        reference.fit(self._training())
        reference.save(saved)
        yield from self._predictions(reference, saved)

    def compiled_trials(self) -> Iterator[Trial]:
        return self._trainings({self.precision: {"compile": True}})

    def _trainings(self, sides: Mapping[str, Mapping[str, Any]]) -> Iterator[Trial]:
        """`sides` has the device's settings for each precision."""
        gradient, losses = self._train("cpu", "float32")
        for precision, changes in sides.items():
            own_gradient, own_losses = self._train(self.device, precision, **changes)
            exact = precision == "float32"
            if precision != "float16":  # whose first steps overflow until its loss scale is found
                gap = _gap(own_gradient, gradient)
                yield Trial(f"gradient in {precision}", gap, _EXACT if exact else _ROUNDED_GRADIENT)
            gap = _gap(own_losses, losses)
            yield Trial(f"training in {precision}", gap, _EXACT if exact else _ROUNDED)

    def _train(self, device: str, precision: str, **changes: Any) -> tuple[Tensor, Tensor]:
        """The first step's gradient, and each step's loss."""
        loop = self._model(device, precision, **changes).start_training(self._training())
        with chosen_kernels():
            loop.objective(loop.train, loop.limit.size)
        parts = [each.grad.flatten() for each in loop.network.parameters() if each.grad is not None]
        return torch.cat(parts).cpu(), _losses(loop)

    def _resume(self) -> Trial:
        def start(training: Training) -> Loop[Any, Any]:
            changes = {"dropout": 0.2, "checkpoint_seconds": 0}
            return self._model(self.device, self.precision, **changes).start_training(training)

        unbroken, training = _learned(start(self._training())), self._training()
        broken = start(training)
        broken.hooks["stop"] = _Stop(_STOP_AT)
        with suppress(_Stopped):
            broken.run()
        resumed = start(training)
        resumed.hooks["stop"] = _Stop(_STOP_AT - 1)
        try:
            return Trial("resuming", _gap(_learned(resumed), unbroken), _RESUMED)
        except _Stopped:
            raise HarnessError("training started again, and not from its checkpoint") from None

    def _predictions(self, reference: Any, saved: Path | None) -> Iterator[Trial]:
        contexts = [each.context for each in self.split.examples]
        # Each other's, since a memorised one's is too near zero for a relative difference.
        references = [each.references[0] for each in reversed(self.split.examples)]
        generates = variant(self.family, "smoke", "cpu", self.folder).system.role == "generator"
        outputs = list(map(_output, reference.generate(contexts)))
        nll = _nll(reference.likelihood(contexts, references)) if generates else None
        for precision in dict.fromkeys((self.precision, "float32")):
            exact = precision == "float32"
            model = self._model(self.device, precision, inference_batch=3 if exact else _EXAMPLES)
            if saved:
                model.load(saved)
            own = map(_output, model.generate(contexts))
            differing = sum(a != b for a, b in zip(own, outputs, strict=True)) / len(outputs)
            # An untrained model's words nearly tie, so only float32 can be held to them.
            if exact or saved:
                tolerance = _EXACT_OUTPUTS if exact else _ROUNDED_OUTPUTS
                yield Trial(f"decoding in {precision}", differing, tolerance)
            if nll is not None:
                # The median, since itdd's likelihood jumps where rounding changes its draft.
                gap = float((_nll(model.likelihood(contexts, references)) / nll - 1).abs().median())
                yield Trial(f"likelihood in {precision}", gap, _EXACT if exact else _ROUNDED)

    def _model(self, device: str, precision: str, **changes: Any) -> Any:
        usual: dict[str, Any] = {"output_tokens": 12}
        if self.family != CHAT:
            usual = {"dropout": 0, "batch_size": _EXAMPLES, "steps": _STEPS, "epochs": 1000}
        settings = usual | {"precision": precision} | changes
        return variant(self.family, "smoke", device, self.folder, **settings).build()

    def _training(self) -> Training:
        return Training(self.split, Split("valid", ()), SEED, self._new_folder())

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self.folder))


def _losses(loop: Loop[Any, Any]) -> Tensor:
    return torch.tensor([row["loss"] for row in loop.run().log])


def _learned(loop: Loop[Any, Any]) -> Tensor:
    """How far each weight moves. Losses would hardly show a lost optimiser or random state."""
    before = parameters_to_vector(loop.network.parameters()).detach()
    loop.run()
    return parameters_to_vector(loop.network.parameters()).detach() - before


def _nll(likelihoods: Sequence[Any]) -> Tensor:
    return torch.tensor([each.nll for each in likelihoods])


def _output(prediction: Any) -> tuple[str, list[int]]:
    return prediction.text, [hit.passage.id for hit in (prediction.passages or ())[:1]]


def _gap(found: Tensor, expected: Tensor) -> float:
    return float((found.double() - expected.double()).norm() / expected.double().norm())


class _Stopped(Exception):
    pass


class _Stop:
    """A hook that ends the training before a step, as a kill would."""

    def __init__(self, step: int) -> None:
        self._step = step

    def before_step(self, step: int) -> None:
        if step == self._step:
            raise _Stopped

    def state_dict(self) -> dict[str, Tensor]:
        return {}

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        pass
