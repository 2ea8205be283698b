"""From `--model`, `--set`, `--preset` and `--seed` to the variants that will run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from harness.errors import InputError, unknown_name
from harness.registry import Registry
from harness.specs import split_spec, unique
from harness.systems.adapters import adapt_class, load_adapter
from harness.systems.settings import Affects, Settings, explain
from harness.systems.system import ROLES, System, Variant

SYSTEMS = Registry("model", System, adapt=adapt_class)


@dataclass(frozen=True)
class Choice:
    """One `--model [LABEL=]NAME[,KEY=VALUE]...`.

    A key such as `retriever.steps` is for an earlier stage. That stage must have it, unless the
    key is among the `shared` ones.
    """

    label: str
    name: str
    system: System
    overrides: dict[str, Any]
    shared: frozenset[str] = frozenset()

    @property
    def uses_device(self) -> bool:
        named = (self.overrides.get(role) for role in ROLES if self.system.takes(role))
        return self.system.uses_device or any(_find(str(n)).uses_device for n in named if n)

    def variants(
        self,
        preset: str | None,
        seeds: Sequence[int],
        device: str | None,
        retriever: str | None = None,
    ) -> list[Variant]:
        """`retriever` is the suite's, for a system that takes one and names none."""
        own = {key: value for key, value in self.overrides.items() if "." not in key}
        variant = _resolve(self.label, self.name, self.system, preset, own, device)
        if self.system.takes("retriever") and not (
            dict(variant.settings)["retriever"] or "retriever" in own
        ):
            settings = variant.settings.model_copy(update={"retriever": retriever})
            variant = replace(variant, settings=settings)
        variant = replace(variant, parts=self._parts(variant, preset, device))
        for key in self.overrides.keys() - self.shared - variant.all_settings().keys():
            raise unknown_name(f"setting of {self.name}:", key, variant.all_settings())
        if not any(_is_seeded(each) for each in (variant, *variant.parts.values())):
            return [variant]
        return [_seeded(variant, seed) for seed in seeds]

    def _parts(self, last: Variant, preset: str | None, device: str | None) -> dict[str, Variant]:
        """From the last stage back, since each must supply as many passages as the next takes."""
        parts, taken = {}, getattr(last.settings, "passages", 1)
        for role, name in reversed(self.system.earlier(last.settings).items()):
            system = _find(name)
            if system.role != role and not (":" in name and system.role == "generator"):
                known = [each for each in SYSTEMS.names() if _role_of(each) == role]
                raise InputError(f"{self.label}: {name} is not a {role}; use {', '.join(known)}")
            given = {
                field: self.overrides[f"{role}.{field}"]
                for field in system.settings.names_without(Affects.INPUTS)
                if f"{role}.{field}" in self.overrides
            }
            part = _resolve(f"{self.label}'s {role}", name, system, preset, given, device)
            if getattr(part.settings, "passages", taken) < taken and "passages" not in given:
                part = replace(part, settings=part.settings.model_copy(update={"passages": taken}))
            parts[role], taken = part, getattr(part.settings, "passages", taken)
        return dict(reversed(parts.items()))


def choose(specs: Sequence[str], shared: Mapping[str, Any]) -> list[Choice]:
    """A shared setting goes to each model that has it, and at least one must."""
    parsed = [_parse(spec) for spec in specs]
    known = {key for choice in parsed for key in choice.system.settings.model_fields}
    for key in shared.keys() - known:
        if not _is_for_a_stage(key):
            raise unknown_name("setting", key, known)
    choices = []
    for choice, label in zip(parsed, unique(each.label for each in parsed), strict=True):
        fields = choice.system.settings.model_fields
        common = {
            key: value
            for key, value in _own_keys(choice.system, shared).items()
            if key in fields or _is_for_a_stage(key)
        }
        overrides = common | choice.overrides
        overrides = {key: None if value == "none" else value for key, value in overrides.items()}
        optional = frozenset(common.keys() - choice.overrides.keys())
        choices.append(Choice(label, choice.name, choice.system, overrides, optional))
    return choices


def require_used(shared: Iterable[str], variants: Iterable[Variant]) -> None:
    """Which stages a model has depends on its preset, so `choose` cannot check their keys."""
    known = {
        key if "." in key else f"{variant.system.role}.{key}"
        for variant in variants
        for key in variant.all_settings()
    }
    for key in filter(_is_for_a_stage, set(shared) - known):
        raise unknown_name("setting", key, known)


def _parse(spec: str) -> Choice:
    head, typed = split_spec(spec)
    label, _, name = head.rpartition("=")
    system = _find(name)
    overrides = _own_keys(system, typed)
    for key in overrides.keys() - system.settings.model_fields.keys():
        if not _is_for_a_stage(key):
            raise unknown_name(f"setting of {name}:", key, system.settings.model_fields)
    short = name if system.given else name.rpartition(":")[2]
    default = ",".join([short, *(f"{k}={v}" for k, v in typed.items())])
    return Choice(label or default, name, system, overrides)


def _find(name: str) -> System:
    family, colon, given = name.partition(":")
    if family in SYSTEMS.names() and (system := SYSTEMS.get(family)).named_by:
        if not given:
            raise InputError(f"name the model too: --model {family}:NAME")
        return replace(system, description=f"The chat model {name}", given={system.named_by: given})
    if colon:
        return load_adapter(name)
    if name.endswith(".py"):
        raise InputError(f"name the class too: --model {name}:ClassName")
    return SYSTEMS.get(name)


def _role_of(name: str) -> str | None:
    try:
        return SYSTEMS.get(name).role
    except InputError:
        return None


def _is_for_a_stage(key: str) -> bool:
    return "." in key and key.partition(".")[0] in ROLES


def _own_keys(system: System, values: Mapping[str, Any]) -> dict[str, Any]:
    """For a retriever, `retriever.steps` is its own `steps`."""
    return {key.removeprefix(f"{system.role}."): value for key, value in values.items()}


def _resolve(
    label: str,
    name: str,
    system: System,
    preset: str | None,
    overrides: Mapping[str, Any],
    device: str | None,
) -> Variant:
    device = device if system.uses_device else None
    try:
        settings: Settings = system.resolve(
            {**system.presets.get(preset or "", {}), **overrides, **system.given}, device
        )
    except ValidationError as error:
        raise InputError(f"{label}: {explain(error)}") from error
    return Variant(system, settings, None, device, name)


def _is_seeded(variant: Variant) -> bool:
    return variant.system.learns(variant.settings) and not variant.system.floor


def _seeded(variant: Variant, seed: int) -> Variant:
    parts = {role: _seeded(part, seed) for role, part in variant.parts.items()}
    return replace(variant, seed=seed if _is_seeded(variant) else None, parts=parts)
