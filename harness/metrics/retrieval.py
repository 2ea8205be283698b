"""The metrics of what a response rests on: its ranked passages and its grounding span."""

from collections.abc import Iterable

import numpy as np

from harness.metrics.metric import (
    Measurement,
    Numbers,
    OfWords,
    OutputKind,
    Outputs,
    Statistic,
    divide,
)
from harness.metrics.overlap import exact_match, word_f1
from harness.records import Example

CUTOFFS = (1, 5, 10)


class _AgainstGold(Statistic):
    """The last two columns count the examples, and the outputs that had anything to score."""

    source: OutputKind = "evidence"
    needs_grounding = True
    needs_references = False

    def signature(self, outputs: Outputs) -> str:
        derived = any(each.grounding and each.grounding.derived for each in outputs.examples)
        return super().signature(outputs) + ("|labels:derived" if derived else "")


class Ranks(_AgainstGold):
    name = "ranks"
    columns = (
        *(f"passage_in_{k}" for k in CUTOFFS),
        *(f"document_in_{k}" for k in CUTOFFS),
        "reciprocal_rank",
        "examples",
        "ranked",
    )
    definition = f"gold:text-match|depth:{CUTOFFS[-1]}|v1"
    needs_collection = True

    def adaptations(self, outputs: Outputs) -> list[str]:
        return self.coverage(outputs)

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        for ranking, example in zip(outputs.rankings, outputs.examples, strict=True):
            gold, collection = example.grounding, example.context.collection
            passage = document = np.inf
            if gold and ranking and collection:
                top = list(enumerate(ranking[: CUTOFFS[-1]], 1))
                documents = {gold.document, *(collection[each].document for each in gold.passages)}
                passage = next((rank for rank, each in top if each in gold.passages), np.inf)
                document = next(
                    (rank for rank, each in top if collection[each].document in documents), np.inf
                )
            found = [rank <= k for rank in (passage, document) for k in CUTOFFS]
            yield *found, 1 / passage, 1, ranking is not None


class GroundingOverlap(_AgainstGold, OfWords):
    name = "grounding"
    columns = ("f1", "em", "examples", "grounded")
    definition = "tok:squad|case:lower|v1"

    def applies_to(self, example: Example) -> bool:
        return bool(example.grounding and example.grounding.text)

    def adaptations(self, outputs: Outputs) -> list[str]:
        found = super().adaptations(outputs)
        if any(each.grounding and each.grounding.quote for each in outputs.examples):
            found.append("gold:quote-or-sentences")
        return found

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        spelling = outputs.spelling
        for text, example in zip(outputs.groundings, outputs.examples, strict=True):
            if (gold := example.grounding) and (span := outputs.prepare(text or "")):
                wanted = [outputs.prepare(each) for each in (gold.text, gold.quote or gold.text)]
                f1 = max(word_f1(spelling, span, each) for each in wanted)
                yield f1, max(exact_match(spelling, span, each) for each in wanted), 1, 1
            else:
                yield 0, 0, 1, text is not None


def share(sums: Numbers, column: int) -> Numbers:
    """Absent for a system that gave nothing to score. A draw of none of its outputs is a 0."""
    values = 100 * divide(sums[..., column], sums[..., -2])
    return values if sums[..., -1].any() else np.full_like(values, np.nan)
