"""Systems that are one stage of a pipeline: retriever, reranker, reader, generator."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from harness.errors import InputError
from harness.runs.model_stages import Lesson
from harness.suites.split import Split
from harness.systems import backbones
from harness.systems.model import Model
from harness.systems.settings import PretrainedSettings, Settings
from harness.systems.system import ROLES, System, Variant


@dataclass(frozen=True, kw_only=True)
class StagedSystem(System):
    """Its settings `retriever`, `reranker` and `reader` name the systems that run before it."""

    uses_device = True

    def earlier(self, settings: Settings) -> dict[str, str]:
        named = {role: getattr(settings, role, None) for role in ROLES[: ROLES.index(self.role)]}
        return {role: name for role, name in named.items() if name}


@dataclass(frozen=True, kw_only=True)
class PretrainedSystem(StagedSystem):
    """`model` names an `engine.pretrained.PretrainedNetwork`, imported only when it is needed."""

    settings: type[Settings] = PretrainedSettings
    chunk: int = 256

    def can(self, method: str) -> bool:
        return method != "likelihood" or self.role == "generator"

    def learns(self, settings: Settings) -> bool:
        return getattr(settings, "tune", True)

    def learns_from_evidence(self, settings: Settings) -> bool:
        return cast(PretrainedSettings, settings).learns_from_evidence

    def lesson(self, settings: Settings, train: Split, valid: Split) -> Lesson:
        """Cut here, so that the earlier stages run only on the examples that will be used."""
        assert isinstance(settings, PretrainedSettings)
        return Lesson(
            train.limited(settings.train_examples), valid.limited(settings.validation_examples)
        )

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        from harness.engine.devices import training_precision

        assert device
        settings = super().resolve(values, device)
        assert isinstance(settings, PretrainedSettings)
        precision = training_precision(device, settings.precision)
        if precision == "float16" and any(map(backbones.overflows_float16, settings.backbones)):
            if settings.precision == "float16":
                raise InputError("T5 overflows in float16; use precision=bfloat16 or float32")
            precision = "float32"
        return settings.model_copy(update={"precision": precision})

    def outside_files(self, settings: Settings) -> dict[str, str]:
        named = cast(PretrainedSettings, settings).backbones
        return {name: backbones.revision(name) for name in named}

    def assemble(self, variant: Variant) -> Model:
        from harness.engine.pretrained import PretrainedModel

        assert variant.device
        settings = [variant.settings]
        if self.tunes_retriever:
            settings.append(variant.parts["retriever"].settings)
        return PretrainedModel(self.model_class(), settings, variant.device)

    def build(self, settings: Settings, device: str | None) -> Model:
        return self.assemble(Variant(self, settings, device=device))

    def check_ready(self, variant: Variant) -> None:
        cast(Any, self.assemble(variant)).open(None)
