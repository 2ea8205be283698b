"""From `--model`, `--set`, `--preset` and `--seed` to the variants that will run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from harness.errors import InputError, unknown_name
from harness.registry import Registry
from harness.specs import split_spec, unique
from harness.systems.settings import explain
from harness.systems.system import System, Variant

SYSTEMS = Registry("model", System)


@dataclass(frozen=True)
class Choice:
    """One `--model [LABEL=]NAME[,KEY=VALUE]...`."""

    label: str
    name: str
    system: System
    overrides: dict[str, Any]

    def variants(
        self, preset: str | None, seeds: Sequence[int], device: str | None
    ) -> list[Variant]:
        system = self.system
        device = device if system.uses_device else None
        values = {**system.presets.get(preset or "", {}), **self.overrides}
        try:
            settings = system.resolve(values, device)
        except ValidationError as error:
            raise InputError(f"{self.label}: {explain(error)}") from error
        seeded = system.can("fit") and not system.floor
        return [Variant(system, settings, seed, device) for seed in (seeds if seeded else [None])]


def choose(specs: Sequence[str], shared: Mapping[str, Any]) -> list[Choice]:
    """A shared setting goes to each model that has it, and at least one must."""
    parsed = [_parse(spec) for spec in specs]
    known = {key for choice in parsed for key in choice.system.settings.model_fields}
    for key in shared.keys() - known:
        raise unknown_name("setting", key, known)
    choices = []
    for choice, label in zip(parsed, unique(each.label for each in parsed), strict=True):
        fields = choice.system.settings.model_fields
        overrides = {
            key: value for key, value in shared.items() if key in fields
        } | choice.overrides
        overrides = {key: None if value == "none" else value for key, value in overrides.items()}
        choices.append(Choice(label, choice.name, choice.system, overrides))
    return choices


def _parse(spec: str) -> Choice:
    head, overrides = split_spec(spec)
    label, _, name = head.rpartition("=")
    if ":" in name:
        from harness.systems.adapters import load_adapter

        system = load_adapter(name)
    elif name.endswith(".py"):
        raise InputError(f"name the class too: --model {name}:ClassName")
    else:
        system = SYSTEMS.get(name)
    for key in overrides.keys() - system.settings.model_fields.keys():
        raise unknown_name(f"setting of {name}:", key, system.settings.model_fields)
    default = ",".join([name.rpartition(":")[2], *(f"{k}={v}" for k, v in overrides.items())])
    return Choice(label or default, name, system, overrides)
