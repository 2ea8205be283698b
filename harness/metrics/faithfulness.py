"""Whether a response keeps to its document or, with retrieval, to the gold passage."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from harness.engine import backbone_files
from harness.metrics.metric import Measurement, OfWords, Outputs, Statistic


class KnowledgeOverlap(OfWords):
    name = "knowledge-overlap"
    columns = ("f1", "examples")
    definition = "tok:squad|case:lower|v1"
    needs_documents = True
    needs_references = False

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        words = outputs.spelling.squad_words
        count = cache(lambda text: Counter(words(outputs.prepare(text))))
        size = cache(lambda text: count(text).total())
        for (prediction, _), example in zip(outputs.pairs, outputs.examples, strict=True):
            said, known = words(prediction), example.knowledge
            shared = (Counter(said) & count(known)).total()
            yield 2 * shared / (len(said) + size(known)) if shared else 0, 1


@dataclass(frozen=True)
class Entailment(Statistic):
    """`model` is a natural-language-inference classifier, by hub name or folder.

    The precision is the same on all hardware unless it is set, so that scores compare across it.
    """

    name = "entailment"
    columns = ("probability", "examples")
    needs_documents = True
    needs_references = False
    model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    precision: Literal["float32", "bfloat16", "float16"] = "float32"

    @property
    def definition(self) -> str:
        name = self.model.rstrip("/").rpartition("/")[2]
        revision = backbone_files.revision(self.model)[:8]
        return f"model:{name}@{revision}|windows:max|precision:{self.precision}|v2"

    def check_installed(self) -> None:
        backbone_files.entailment_label(self.model)

    def adaptations(self, outputs: Outputs) -> list[str]:
        return self.coverage(outputs)

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        from harness.engine.entailment import entailment_probabilities

        premises = [example.knowledge for example in outputs.examples]
        pairs = list(zip(premises, outputs.predictions, strict=True))
        device = outputs.work.device if outputs.work else "auto"
        return [(p, 1) for p in entailment_probabilities(self.model, pairs, device, self.precision)]
