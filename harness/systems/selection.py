"""From `--model`, `--set`, `--preset` and `--seed` to the variants that will run."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import NoneType
from typing import Any, Literal, get_args, get_origin

from pydantic import ValidationError

from harness.credentials import hidden, hidden_label, hidden_settings, scrubbed
from harness.errors import InputError, explain, unknown_name
from harness.registry import Registry
from harness.settings import Affects, Settings
from harness.specs import split_spec, unique
from harness.systems.adapters import adapt_class, load_adapter
from harness.systems.system import ROLES, System, Variant

SYSTEMS = Registry("model", System, adapt=adapt_class)

_ADDRESS = re.compile(r"(?:(?P<label>.*?)=)??(?P<name>(?i:https?):.*)", re.DOTALL)


@dataclass(frozen=True)
class Choice:
    """One `--model [LABEL=]NAME[,KEY=VALUE]...`.

    A key such as `retriever.steps` is for an earlier component. That component must have it,
    unless the key is among the `shared` ones. It has its own value for the shared keys that are
    `overruled`.
    """

    label: str
    name: str
    system: System
    overrides: dict[str, Any]
    shared: frozenset[str] = frozenset()
    overruled: tuple[str, ...] = ()

    @property
    def uses_device(self) -> bool:
        named = (self.overrides.get(role) for role in ROLES if self.system.takes(role))
        return self.system.uses_device or any(
            _find(str(n)).uses_device for n in named if n not in (None, "none")
        )

    def variants(
        self,
        preset: str | None,
        seeds: Sequence[int],
        device: str | None,
        retriever: str | None = None,
    ) -> list[Variant]:
        """`retriever` is the suite's, for a system that takes one and names none."""
        own = {key: value for key, value in self.overrides.items() if not _is_for_a_component(key)}
        variant = _resolve(self.label, self.name, self.system, preset, own, device)
        if not self.system.reads_documents(variant.settings):
            unset = dict.fromkeys(filter(self.system.takes, (*ROLES, "oracle")))
            variant = replace(variant, settings=variant.settings.model_copy(update=unset))
        elif self.system.takes("retriever") and not (
            dict(variant.settings)["retriever"] or "retriever" in own
        ):
            settings = variant.settings.model_copy(update={"retriever": retriever})
            variant = replace(variant, settings=settings)
        variant = replace(
            variant, components=self._components(variant, preset, device), overruled=self.overruled
        )
        for key in self.overrides.keys() - self.shared - variant.all_settings().keys():
            raise unknown_name(f"setting of {self.name}:", key, variant.all_settings())
        if not any(_is_seeded(each) for each in variant.pipeline.values()):
            return [variant]
        return [_seeded(variant, seed) for seed in seeds]

    def _components(
        self, last: Variant, preset: str | None, device: str | None
    ) -> dict[str, Variant]:
        """From the last one back, since each must supply as many passages as the next takes."""
        components, taken = {}, getattr(last.settings, "passages", 1)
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
            component = _resolve(f"{self.label}'s {role}", name, system, preset, given, device)
            if getattr(component.settings, "passages", taken) < taken and "passages" not in given:
                component = replace(
                    component, settings=component.settings.model_copy(update={"passages": taken})
                )
            components[role], taken = component, getattr(component.settings, "passages", taken)
        return dict(reversed(components.items()))


def choose(specs: Sequence[str], shared: Mapping[str, Any]) -> list[Choice]:
    """A shared setting goes to each model that has it, and at least one must."""
    parsed = [_parse(spec, shared) for spec in specs]
    for key in shared:
        if not (_is_for_a_component(key) or any(_takes(each.system, key) for each in parsed)):
            fields = {name for each in parsed for name in each.system.settings.model_fields}
            if key in fields:
                raise InputError(
                    f"{key} is what follows the colon in a model's name; give it there"
                )
            raise unknown_name("setting", key, fields)
    choices = []
    for choice, label in zip(parsed, unique(each.label for each in parsed), strict=True):
        common = {
            key: value
            for key, value in _own_keys(choice.system, shared).items()
            if _takes(choice.system, key) or _is_for_a_component(key)
        }
        overrides = common | choice.overrides
        optional = frozenset(common.keys() - choice.overrides.keys())
        overruled = tuple(key for key in common if common[key] != overrides[key])
        choices.append(Choice(label, choice.name, choice.system, overrides, optional, overruled))
    return choices


def require_used(shared: Iterable[str], variants: Iterable[Variant]) -> None:
    """A model's components depend on its preset, so `choose` cannot check their keys."""
    keys = [(variant.system.role, key) for variant in variants for key in variant.all_settings()]
    known = {key if "." in key else f"{role}.{key}" for role, key in keys}
    for key in filter(_is_for_a_component, set(shared) - known):
        raise unknown_name("setting", key, known)


def _parse(spec: str, shared: Mapping[str, Any]) -> Choice:
    head, typed = split_spec(spec)
    label, _, name = head.rpartition("=")
    if address := _ADDRESS.fullmatch(head):  # whose query has equals signs of its own
        label, name = address["label"], address["name"]
    system = _find(name).with_settings({**shared, **typed})
    if address:
        name = hidden("url", system.given["url"])
    overrides = _own_keys(system, typed)
    for key in overrides:
        if key in system.given:
            raise InputError(f"{key} is what follows the colon in {name}; it cannot be set too")
        if not (_takes(system, key) or _is_for_a_component(key)):
            raise unknown_name(f"setting of {name}:", key, system.settings.model_fields)
    short = name if system.given else name.rpartition(":")[2]
    default = ",".join([short, *(f"{k}={v}" for k, v in typed.items() if system.in_label(k, v))])
    return Choice(label or hidden_label(default), name, system, overrides)


def _takes(system: System, key: str) -> bool:
    return key not in system.given and system.setting_name(key) is not None


def _find(name: str) -> System:
    family, colon, given = name.partition(":")
    if family.lower() in ("http", "https"):
        address = {"url": _url(family.lower(), given)}
        return replace(_registered("http"), description="An assistant's endpoint", given=address)
    if family in SYSTEMS.names() and (system := _registered(family)).named_by:
        if not given:
            raise InputError(f"name the model too: --model {family}:NAME")
        return replace(system, description=f"The chat model {name}", given={system.named_by: given})
    if colon:
        return load_adapter(name)
    if name.endswith(".py"):
        raise InputError(f"name the class too: --model {name}:ClassName")
    return _registered(name)


def _url(scheme: str, rest: str) -> str:
    """Of `http://HOST`, `http:HOST` or `http:https://HOST`, with no space in a placeholder."""
    if not rest:
        raise InputError("give the address too: --model http://localhost:8000/chat")
    rest = re.sub(r"(?<=\{\{) +| +(?=\}\})", "", rest)
    return rest if re.match(r"\w+://", rest) else f"{scheme}://{rest.removeprefix('//')}"


def _registered(name: str) -> System:
    system, code = SYSTEMS.get(name), SYSTEMS.code(name)
    return replace(system, code=code) if code else system


def _role_of(name: str) -> str | None:
    try:
        return SYSTEMS.get(name).role
    except InputError:
        return None


def _is_for_a_component(key: str) -> bool:
    return "." in key and key.partition(".")[0] in ROLES


def _own_keys(system: System, values: Mapping[str, Any]) -> dict[str, Any]:
    """For a retriever, `retriever.steps` is its own `steps`."""
    own: dict[str, Any] = {}
    for typed, value in values.items():
        key = typed.removeprefix(f"{system.role}.")
        key = system.setting_name(key) or key
        if own.setdefault(key, value) != value and _takes(system, key):
            raise InputError(f"{key} is set twice, under two of its names; keep one")
    return own


def _means_nothing(system: System, key: str, value: Any) -> bool:
    """`none` unsets an optional setting, and is a word like any other for the rest."""
    if value != "none" or not (about := system.settings.model_fields.get(key)):
        return False
    options = get_args(about.annotation) or [about.annotation]
    if any(get_origin(each) is Literal and "none" in get_args(each) for each in options):
        return False
    return NoneType in options or None in options or (Any in options and about.default is None)


def _resolve(
    label: str,
    name: str,
    system: System,
    preset: str | None,
    overrides: Mapping[str, Any],
    device: str | None,
) -> Variant:
    device = device if system.uses_device else None
    overrides = {k: None if _means_nothing(system, k, v) else v for k, v in overrides.items()}
    chosen, usual = {**overrides, **system.given}, system.preset(preset)
    defaults, implied = system.settings.defaults_on(device), system.settings.implied_by(chosen)
    try:
        settings: Settings = system.resolve({**defaults, **usual, **implied, **chosen}, device)
    except ValidationError as error:
        hidden_settings(overrides)  # so that `scrubbed` knows them
        raise InputError(scrubbed(f"{label}: {explain(error)}")) from None
    return Variant(system, settings, None, device, name)


def _is_seeded(variant: Variant) -> bool:
    system, settings = variant.system, variant.settings
    return (system.learns(settings) or system.samples(settings)) and not system.floor


def _seeded(variant: Variant, seed: int) -> Variant:
    components = {role: _seeded(component, seed) for role, component in variant.components.items()}
    return replace(variant, seed=seed if _is_seeded(variant) else None, components=components)
