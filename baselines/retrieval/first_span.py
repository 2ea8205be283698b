"""What a reader has to beat: the first phrase of each passage, unread."""

from collections.abc import Sequence
from dataclasses import replace

from harness.evidence import top_span
from harness.records import Context, Prediction


class FirstSpan:
    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        predictions = []
        for context in contexts:
            hits = [replace(hit, spans=hit.passage.phrases[:1]) for hit in context.retrieved]
            span = top_span(hits) or ""
            predictions.append(Prediction(span, passages=hits, grounding=span))
        return predictions
