"""Systems that are one component of a pipeline: retriever, reranker, reader, generator."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

from harness.engine import backbone_files
from harness.model import Model, TrainingSplits
from harness.settings import PretrainedSettings, Settings
from harness.split import Split
from harness.systems.system import System, Variant


@dataclass(frozen=True, kw_only=True)
class ComponentSystem(System):
    """One whose earlier components are by default pretrained, and so need a device."""

    uses_device = True


@dataclass(frozen=True, kw_only=True)
class PretrainedSystem(ComponentSystem):
    """`model` names an `engine.pretrained.PretrainedNetwork`, imported only when it is needed."""

    settings: type[Settings] = PretrainedSettings
    chunk: int = 256

    def can(self, method: str) -> bool:
        return method != "likelihood" or self.role == "generator"

    def learns(self, settings: Settings) -> bool:
        return getattr(settings, "tune", True)

    def learns_from_evidence(self, settings: Settings) -> bool:
        return cast(PretrainedSettings, settings).learns_from_evidence

    def splits(self, settings: Settings, train: Split, valid: Split) -> TrainingSplits:
        """Cut here, so that the earlier components run only on the examples that will be used."""
        assert isinstance(settings, PretrainedSettings)
        return TrainingSplits(
            train.limited(settings.train_examples), valid.limited(settings.validation_examples)
        )

    def resolve(self, values: Mapping[str, Any], device: str | None) -> Settings:
        from harness.engine.devices import training_precision

        assert device
        settings = super().resolve(values, device)
        assert isinstance(settings, PretrainedSettings)
        usual = training_precision(device, "auto")
        precision = backbone_files.safe_precision(settings.backbones, settings.precision, usual)
        return settings.model_copy(update={"precision": precision, **settings.from_backbone()})

    def outside_files(self, settings: Settings) -> dict[str, str]:
        named = cast(PretrainedSettings, settings).backbones
        return {name: backbone_files.revision(name) for name in named}

    def assemble(self, variant: Variant) -> Model:
        from harness.engine.pretrained import PretrainedModel

        assert variant.device
        settings = [variant.settings]
        if self.tunes_retriever:
            settings.append(variant.components["retriever"].settings)
        return PretrainedModel(self.model_class(), settings, variant.device)

    def build(self, settings: Settings, device: str | None) -> Model:
        return self.assemble(Variant(self, settings, device=device))

    def check_ready(self, variant: Variant) -> None:
        cast(Any, self.assemble(variant)).open(None)
