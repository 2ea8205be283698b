"""Whether a response keeps to its document or, with retrieval, to the gold passage."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from harness.metrics.metric import Outputs, Row, Statistic
from harness.systems import backbones
from harness.text import squad_words


class KnowledgeOverlap(Statistic):
    name = "knowledge-overlap"
    columns = ("f1", "examples")
    definition = "tok:squad|case:lower|v1"
    needs_documents = True
    needs_references = False

    def rows(self, outputs: Outputs) -> Iterable[Row]:
        count = cache(lambda text: Counter(squad_words(outputs.prepare(text))))
        size = cache(lambda text: count(text).total())
        for (prediction, _), example in zip(outputs.pairs, outputs.examples, strict=True):
            said, known = squad_words(prediction), example.knowledge
            shared = (Counter(said) & count(known)).total()
            yield 2 * shared / (len(said) + size(known)) if shared else 0, 1


@dataclass(frozen=True)
class Entailment(Statistic):
    """`model` is a natural-language-inference classifier, by hub name or folder."""

    name = "entailment"
    columns = ("probability", "examples")
    needs_documents = True
    needs_references = False
    model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"

    @property
    def definition(self) -> str:
        name = self.model.rstrip("/").rpartition("/")[2]
        return f"model:{name}@{backbones.revision(self.model)[:8]}|windows:max|v1"

    def check_installed(self) -> None:
        backbones.entailment_label(self.model)

    def signature(self, outputs: Outputs) -> str:
        return self.definition

    def rows(self, outputs: Outputs) -> Iterable[Row]:
        from harness.engine.entailment import entailment_probabilities

        premises = [example.knowledge for example in outputs.examples]
        pairs = list(zip(premises, outputs.predictions, strict=True))
        return [(each, 1) for each in entailment_probabilities(self.model, pairs)]
