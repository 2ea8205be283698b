"""Adam with its schedule, loss scaling and clipping, and its state as named tensors."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from harness.engine.memory import is_out_of_memory
from harness.errors import HarnessError
from harness.settings import TrainingSettings


class Optimizer:
    def __init__(
        self,
        network: nn.Module,
        settings: TrainingSettings,
        total_steps: int,
        rate_factors: Mapping[nn.Module, float],
    ) -> None:
        self._settings, self._total_steps = settings, total_steps
        self._parameters = [each for each in network.parameters() if each.requires_grad]
        factors = {each: by for part, by in rate_factors.items() for each in part.parameters()}
        by_factor: dict[float, list[nn.Parameter]] = {}
        for each in self._parameters:
            by_factor.setdefault(factors.get(each, 1.0), []).append(each)
        groups = [{"params": group, "factor": factor} for factor, group in by_factor.items()]
        self._adam = torch.optim.Adam(groups, betas=(0.9, settings.adam_beta2), fused=True)
        device = self._parameters[0].device.type
        self._scaler = torch.amp.GradScaler(device, enabled=settings.precision == "float16")
        self._allocate_moments()

    def _allocate_moments(self) -> None:
        """Adam would do so in its first update, where a lack of memory cannot shrink the batch."""
        try:
            for each in self._parameters:
                self._adam.state[each] = {
                    "step": torch.zeros((), device=each.device),
                    "exp_avg": torch.zeros_like(each),
                    "exp_avg_sq": torch.zeros_like(each),
                }
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            raise HarnessError(
                "out of memory for the optimiser, before any example; use a smaller model"
            ) from error

    def learning_rate(self, step: int) -> float:
        """The rate of update number `step`, counting from 1."""
        peak, warmup = self._settings.learning_rate, self._settings.warmup_steps
        if step <= warmup:
            return peak * step / warmup
        if self._settings.schedule == "linear":
            return peak * (self._total_steps - step + 1) / (self._total_steps - warmup)
        if self._settings.schedule == "inverse_sqrt":
            return float(peak * (max(warmup, 1) / step) ** 0.5)
        return peak

    def clear(self) -> None:
        self._adam.zero_grad()

    def accumulate(self, loss: Tensor) -> None:
        self._scaler.scale(loss).backward()

    def update(self, step: int) -> None:
        for group in self._adam.param_groups:
            group["lr"] = group["factor"] * self.learning_rate(step)
        if self._settings.clip_norm:
            self._scaler.unscale_(self._adam)
            nn.utils.clip_grad_norm_(self._parameters, self._settings.clip_norm, foreach=True)
        self._scaler.step(self._adam)
        self._scaler.update()

    def state_dict(self) -> dict[str, Tensor]:
        tensors = {
            f"{index}.{name}": value
            for index, moments in self._adam.state_dict()["state"].items()
            for name, value in moments.items()
        }
        for name, number in self._scaler.state_dict().items():
            dtype = torch.int64 if isinstance(number, int) else torch.float64
            tensors[f"scaler.{name}"] = torch.tensor(number, dtype=dtype)
        return tensors

    def load_state_dict(self, tensors: dict[str, Tensor]) -> None:
        owners: dict[str, dict[str, Tensor]] = {}
        for key, value in tensors.items():
            owner, name = key.split(".")
            owners.setdefault(owner, {})[name] = value
        scaler = owners.pop("scaler", {})
        self._scaler.load_state_dict({name: value.item() for name, value in scaler.items()})
        # In place, so that the moments are never on the device twice.
        parameters = [each for group in self._adam.param_groups for each in group["params"]]
        for index, moments in owners.items():
            for name, value in moments.items():
                self._adam.state[parameters[int(index)]][name].copy_(value)
