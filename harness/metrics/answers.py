"""Whether a response answers at all, and whether it is about the question."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from harness.languages import in_english
from harness.metrics.claims import declines
from harness.metrics.metric import Measurement, Numbers, Statistic, divide
from harness.metrics.outputs import Outputs
from harness.metrics.pretrained import Pretrained
from harness.metrics.support import words
from harness.records import Example


class Refusals(Statistic):
    name = "refusals"
    columns = ("declined", "examples")
    definition = "patterns:english|v1"
    needs_references = False

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        return [None if each is None else (each, 1) for each in _declined(outputs)]


class Answerability(Statistic):
    name = "answerability"
    columns = ("declined", "unanswerable", "answered", "answerable")
    definition = Refusals.definition
    needs_references = False
    lacking = "turns marked answerable or not"

    def applies_to(self, example: Example) -> bool:
        return example.answerable is not None

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        for example, text, declined in zip(
            outputs.examples, outputs.predictions, _declined(outputs), strict=True
        ):
            answered = bool(text.strip()) and not declined
            if declined is None:
                yield None
            else:
                yield (0, 0, answered, 1) if example.answerable else (declined, 1, 0, 0)


def answerability(sums: Numbers) -> Numbers:
    """Where the turns are all of one kind, as a single one is, it is that kind's share."""
    right, turns = sums[..., ::2], sums[..., 1::2]
    return 100 * divide(divide(right, turns).sum(-1), np.sign(turns).sum(-1))


def _declined(outputs: Outputs) -> Sequence[bool | None]:
    """Unknown in another language, where the patterns would find no refusal at all."""
    if not in_english(outputs.predictions):
        return [None] * len(outputs.predictions)
    return list(map(declines, outputs.said))


@dataclass(frozen=True)
class Relevance(Pretrained):
    """`model` is a sentence encoder."""

    name = "relevance"
    method = "cosine|v1"
    needs_references = False
    lacking = "questions"
    model: str = "sentence-transformers/all-MiniLM-L6-v2"

    def applies_to(self, example: Example) -> bool:
        return bool(example.context.turns) and example.answerable is not False

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        from harness.engine.similarity import cosines

        pairs = {}
        for place, (example, said) in enumerate(zip(outputs.examples, outputs.said, strict=True)):
            question = example.context.turns[-1].text
            answer = " ".join(each.text for each in said if each.claim)
            # Nothing is nearer to a question than the question, so repeating it earns nothing.
            if set(words(answer)) - set(words(question)) and not declines(said):
                pairs[place] = question, answer
        found = cosines(self.model, [*pairs.values()], outputs.device) if pairs else []
        values = dict(zip(pairs, found, strict=True))
        return [(max(values.get(place, 0), 0), 1) for place in range(len(outputs.examples))]
