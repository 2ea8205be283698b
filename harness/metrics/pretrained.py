"""Statistics that ask a pretrained model, and BERTScore."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from harness.engine import backbone_files
from harness.errors import InputError
from harness.metrics.metric import Measurement, Statistic
from harness.metrics.outputs import Outputs

# The layers that the bert-score library takes of these.
_LAYERS = {
    "roberta-large": 17,
    "roberta-base": 10,
    "bert-base-uncased": 9,
    "bert-base-multilingual-cased": 9,
    "distilbert-base-uncased": 5,
    "deberta-xlarge-mnli": 40,
}


@dataclass(frozen=True)
class Pretrained(Statistic):
    """`model` is a hub name or a folder, and `method` the rest of the definition."""

    method: ClassVar[str]
    model: str

    @property
    def model_name(self) -> str:
        return self.model.rstrip("/").rpartition("/")[2]

    @property
    def definition(self) -> str:
        revision = backbone_files.revision(self.model)[:8]
        return f"model:{self.model_name}@{revision}|{self.variant}"

    @property
    def variant(self) -> str:
        return self.method

    def check_installed(self) -> None:
        if self.model not in backbone_files.TINY:
            backbone_files.fetch(self.model)

    def adaptations(self, outputs: Outputs) -> list[str]:
        return self.coverage(outputs)


@dataclass(frozen=True)
class BertScore(Pretrained):
    name = "bertscore"
    columns = ("f1", "examples")
    model: str = "FacebookAI/roberta-large"
    layer: int | None = None

    @property
    def variant(self) -> str:
        return f"layer:{self._layer}|idf:no|rescaled:no|v1"

    @property
    def _layer(self) -> int:
        layer = _LAYERS.get(self.model_name, -1) if self.layer is None else self.layer
        if layer < 0:
            raise InputError(f"bertscore: say which layer of {self.model} to take, as in layer=9")
        return layer

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        from harness.engine.similarity import bertscores

        pairs = [(said.strip(), each.strip()) for said, wanted in outputs.texts for each in wanted]
        found = iter(bertscores(self.model, self._layer, pairs, outputs.device))
        return [(max(islice(found, len(wanted))), 1) for _, wanted in outputs.texts]
