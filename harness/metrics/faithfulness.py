"""Whether a response keeps to its document or, with retrieval, to the gold passage."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from harness.errors import unknown_name
from harness.metrics.metric import OfWords, Outputs, Row, Statistic
from harness.systems import backbones

_PRECISIONS = ("float32", "bfloat16", "float16")


class KnowledgeOverlap(OfWords):
    name = "knowledge-overlap"
    columns = ("f1", "examples")
    definition = "tok:squad|case:lower|v1"
    needs_documents = True
    needs_references = False

    def rows(self, outputs: Outputs) -> Iterable[Row]:
        words = outputs.spelling.squad_words
        count = cache(lambda text: Counter(words(outputs.prepare(text))))
        size = cache(lambda text: count(text).total())
        for (prediction, _), example in zip(outputs.pairs, outputs.examples, strict=True):
            if not self.applies_to(example):
                yield 0, 0
                continue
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
    precision: str = "float32"
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.precision not in _PRECISIONS:
            raise unknown_name("precision", self.precision, _PRECISIONS)

    @property
    def definition(self) -> str:
        name = self.model.rstrip("/").rpartition("/")[2]
        revision = backbones.revision(self.model)[:8]
        return f"model:{name}@{revision}|windows:max|precision:{self.precision}|v2"

    def check_installed(self) -> None:
        backbones.entailment_label(self.model)

    def adaptations(self, outputs: Outputs) -> list[str]:
        return self._coverage(outputs)

    def rows(self, outputs: Outputs) -> Iterable[Row]:
        from harness.engine.entailment import entailment_probabilities

        premises = [example.knowledge for example in outputs.examples]
        pairs = list(zip(premises, outputs.predictions, strict=True))
        found = entailment_probabilities(self.model, pairs, self.device, self.precision)
        judged = zip(found, outputs.examples, strict=True)
        return [(each, 1) if self.applies_to(example) else (0, 0) for each, example in judged]
