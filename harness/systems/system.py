"""A system describes a model. With its settings resolved, it is a variant."""

import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os.path import isdir, isfile
from pathlib import Path
from typing import Any, ClassVar, cast

from harness.credentials import hidden_settings
from harness.files import hash_file, hash_folder, hash_value
from harness.model import Model, Saves, TrainingSplits
from harness.records import Context
from harness.settings import Affects, NetworkSettings, Prices, Settings
from harness.split import Split
from harness.usercode import UserCode

CAPABILITIES = ("fit", "save", "load", "likelihood")
ROLES = ("retriever", "reranker", "reader", "generator")


@dataclass(frozen=True, kw_only=True)
class System:
    """`model` is `package.module:Class`, built with the settings as keyword arguments.

    `source` says how well the design is sourced: paper, code or reconstruction. Change `version`
    when the same settings would give other outputs, or `decoding_version` if only its responses
    would differ. Up to `chunk` contexts go to the model in a call. A `remote` one is asked again by
    each new command. `code` is set for any that is not built in.
    With `likelihood_decodes`, the decoding settings affect the likelihood too.
    `role` is its place among the `ROLES` of a pipeline. One that `tunes_retriever` starts from its
    retriever's weights and searches by itself.
    In `SYSTEM:NAME`, NAME fills the setting that `named_by` names, and is kept in `given`.
    """

    description: str
    model: str
    settings: type[Settings] = Settings
    presets: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    source: str | None = None
    floor: bool = False
    version: str = "1"
    chunk: int = 64
    likelihood_decodes: bool = False
    role: str = "generator"
    tunes_retriever: bool = False
    needs_document: bool = False
    named_by: str | None = None
    given: Mapping[str, Any] = field(default_factory=dict)
    decoding_version: str = ""
    remote: bool = False
    code: UserCode | None = field(default=None, compare=False, repr=False)

    uses_device: ClassVar[bool] = False
    # Whether its predictions may replace the ranking or the grounding that it was handed.
    may_rank: ClassVar[bool] = False

    @property
    def responds(self) -> bool:
        """A reader answers with its span. A ranking alone is no response."""
        return self.role in ("reader", "generator")

    def with_settings(self, typed: Mapping[str, Any]) -> "System":
        """The system that these make of it, as `tune=lora` makes one that learns."""
        return self

    def model_class(self) -> Any:
        return pkgutil.resolve_name(self.model)

    def can(self, method: str) -> bool:
        return callable(getattr(self.model_class(), method, None))

    def preset(self, name: str | None) -> Mapping[str, Any]:
        """The settings in which a preset departs from the defaults."""
        if name == "small" and name not in self.presets and "quick" in self.presets:
            return {**self.presets["quick"], **self.settings.small_changes}
        return self.presets.get(name or "", {})

    def earlier(self, settings: Settings) -> dict[str, str]:
        """The names of the systems that run before this one, by role and in order."""
        named = {role: getattr(settings, role) for role in ROLES if self.takes(role)}
        return {role: name for role, name in named.items() if name}

    def takes(self, setting: str) -> bool:
        """Whether it has this setting for an earlier component, and not as one of its own."""
        own = self.settings.names_without(Affects.INPUTS)
        return setting in self.settings.model_fields and setting not in own

    def learns(self, settings: Settings) -> bool:
        return self.can("fit")

    def fits_length(self, settings: Settings) -> bool:
        """Whether a stage sets its model's `end_penalty` on validation, before it responds."""
        return False

    def samples(self, settings: Settings) -> bool:
        """Whether its responses are drawn at random, so that each seed gives others."""
        return False

    def setting_name(self, typed: str) -> str | None:
        """What a key that the user typed is called here, if it is one of this system's."""
        return typed if typed in self.settings.model_fields else None

    def in_label(self, setting: str, value: str) -> bool:
        """Whether a setting that was typed after the system's name is part of its default label."""
        return setting not in Prices.model_fields

    def reads_documents(self, settings: Settings) -> bool:
        """If not, it gets no retriever, whose recall would pass for its own."""
        return True

    def finds_contexts(self, settings: Settings) -> bool:
        """Whether it retrieves by itself and may say what, so that faithfulness can apply."""
        return False

    def working_order(self, settings: Settings, contexts: Sequence[Context]) -> list[int] | None:
        """The contexts' places, if it is faster to hand them over in another order."""
        return None

    def notes(self, settings: Settings) -> list[str]:
        """What the plan should say before it runs."""
        return []

    def learns_from_evidence(self, settings: Settings) -> bool:
        """If not, one training serves whatever components come before it."""
        return True

    def splits(self, settings: Settings, train: Split, valid: Split) -> TrainingSplits:
        return TrainingSplits(train, valid)

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        return self.settings(**values)

    def check_ready(self, variant: "Variant") -> None:
        """Called before any work. Raise an InputError if the model could not be built."""

    def assemble(self, variant: "Variant") -> Model:
        return self.build(variant.settings, variant.device)

    def build(self, settings: Settings, device: str | None) -> Model:
        return self.model_class()(**{key: v for key, v in settings if not self.takes(key)})

    def outside_files(self, settings: Settings) -> dict[str, str]:
        """The hash of each file or folder that a setting names, such as a model's weights."""
        hashes = {}
        for name, value in ((name, value) for name, value in settings if not self.takes(name)):
            if isinstance(value, str | Path) and isfile(value):
                hashes[name] = hash_file(Path(value))
            elif isinstance(value, str | Path) and isdir(value) and str(value).strip("./\\"):
                hashes[name] = hash_value(hash_folder(Path(value)))
        return hashes


@dataclass(frozen=True, kw_only=True)
class NetworkSystem(System):
    """`model` names an `engine.network.Network`, which is not imported until it is needed."""

    settings: type[Settings] = NetworkSettings
    chunk: int = 1024
    needs_document: bool = True

    uses_device = True

    def can(self, method: str) -> bool:
        return method in CAPABILITIES

    def fits_length(self, settings: Settings) -> bool:
        return isinstance(settings, NetworkSettings) and settings.end_penalty == "fit"

    def working_order(self, settings: Settings, contexts: Sequence[Context]) -> list[int]:
        """By document: a batch then needs little padding, and some networks encode one once."""
        texts = [each.document.text if each.document else "" for each in contexts]
        return sorted(range(len(texts)), key=lambda place: (len(texts[place]), texts[place]))

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        from harness.engine.devices import training_precision

        assert device
        precision = training_precision(device, values.get("precision", "auto"))
        return super().resolve({**values, "precision": precision}, device)

    def build(self, settings: Settings, device: str | None) -> Model:
        from harness.engine.word_model import WordModel

        assert device
        assert isinstance(settings, NetworkSettings)
        return WordModel(self.model_class(), settings, device)

    def outside_files(self, settings: Settings) -> dict[str, str]:
        return {}


@dataclass(frozen=True, eq=False)
class Variant:
    """A system with nothing left to choose. `components` are the components before it, by role.

    `overruled` are the keys of `--set` for which it was given a value of its own.
    """

    system: System
    settings: Settings
    seed: int | None = None
    device: str | None = None
    name: str = ""
    components: Mapping[str, "Variant"] = field(default_factory=dict)
    overruled: tuple[str, ...] = ()

    @property
    def oracle(self) -> str | None:
        return getattr(self.settings, "oracle", None) if self.system.takes("oracle") else None

    @property
    def pipeline(self) -> dict[str, "Variant"]:
        """Its components and then itself, by role."""
        return {**self.components, self.system.role: self}

    def build(self, saved: Path | None = None) -> Model:
        """`saved` is the folder that a training of it wrote."""
        model = self.system.assemble(self)
        if saved:
            cast(Saves, model).load(saved)
        return model

    def all_settings(self, *without: Affects) -> dict[str, Any]:
        """Its own, and those of its components under keys such as `retriever.steps`."""
        return self.settings.values_without(*without) | {
            f"{role}.{key}": value
            for role, component in self.components.items()
            for key, value in component.settings.values_without(Affects.INPUTS, *without).items()
        }

    def identity(self, decoding: bool = True) -> dict[str, Any]:
        version = self.system.version
        if decoding and self.system.decoding_version:
            version += f".{self.system.decoding_version}"
        return {
            "code": [self.system.model, version],
            "settings": hidden_settings(self.settings.keyed(decoding=decoding), fingerprints=True),
            "files": self._outside_files,
            "seed": self.seed,
            "device": self.device and self.device.partition(":")[0],
        }

    @property
    def named_paths(self) -> list[Path]:
        """The files and folders that its settings name, whose hashes are in its identity."""
        return [Path(value) for name, value in self.settings if name in self._outside_files]

    @cached_property
    def _outside_files(self) -> dict[str, str]:
        return self.system.outside_files(self.settings)
