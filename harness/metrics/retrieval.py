"""The metrics of what a response rests on: its ranked passages and its grounding span."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from harness.metrics.metric import (
    FIXED,
    Measurement,
    Numbers,
    OfWords,
    OutputKind,
    Statistic,
    divide,
)
from harness.metrics.outputs import Outputs
from harness.metrics.overlap import exact_match, word_f1
from harness.records import Example
from harness.relevance import JudgedRanking, judge_ranking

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
    columns: ClassVar[tuple[str, ...]] = (
        *(f"passage_in_{k}" for k in CUTOFFS),
        *(f"document_in_{k}" for k in CUTOFFS),
        "reciprocal_rank",
        "examples",
        "ranked",
    )

    @property
    def definition(self) -> str:
        return f"gold:text-match|depth:{CUTOFFS[-1]}|v1"

    def adaptations(self, outputs: Outputs) -> list[str]:
        return self.coverage(outputs)

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        stated = outputs.contexts or [None] * len(outputs.examples)
        for judged in map(judge_ranking, outputs.examples, outputs.rankings, stated):
            yield *self.values(judged or JudgedRanking([], [], [])), 1, judged is not None

    def values(self, judged: JudgedRanking) -> list[float]:
        passage, document = (
            next((rank for rank, hit in enumerate(hits[: CUTOFFS[-1]], 1) if hit), np.inf)
            for hits in (judged.gains, judged.in_gold_document)
        )
        return [*(rank <= k for rank in (passage, document) for k in CUTOFFS), 1 / passage]


@dataclass(frozen=True)
class RanksAt(Ranks):
    """For any cutoff. `ndcg` and `full_recall` are trec_eval's `ndcg_cut` and `recall`."""

    name = "ranks-at"
    columns = ("recall", "doc_recall", "ndcg", "full_recall", "examples", "ranked")
    k: int = field(metadata=FIXED)

    @property
    def definition(self) -> str:
        return f"gold:text-match|depth:{self.k}|v1"

    def values(self, judged: JudgedRanking) -> list[float]:
        gains, relevant = judged.gains[: self.k], sum(grade > 0 for grade in judged.ideal)
        found, best = (
            sum(gain / math.log2(rank + 1) for rank, gain in enumerate(each, 1))
            for each in (gains, judged.ideal[: self.k])
        )
        hits = sum(gain > 0 for gain in gains)
        in_document = any(judged.in_gold_document[: self.k])
        return [hits > 0, in_document, found / (best or 1), hits / (relevant or 1)]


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
