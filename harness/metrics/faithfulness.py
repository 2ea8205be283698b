"""Whether a response keeps to what its system read, to what it cites, or to the gold passage."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Literal

import numpy as np

from harness.engine import backbone_files
from harness.metrics.claims import Sentence, declines
from harness.metrics.metric import Explained, Measurement, Numbers, OfWords, percentage
from harness.metrics.outputs import Outputs
from harness.metrics.pretrained import Pretrained
from harness.metrics.support import Claim, Support, judge, mean_support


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
class _Classified(Pretrained):
    """`model` is a natural-language-inference classifier.

    The precision is the same on all hardware unless it is set, so that scores compare across it.
    """

    needs_references = False
    model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    precision: Literal["float32", "bfloat16", "float16"] = "float32"

    @property
    def variant(self) -> str:
        return self.method.format(precision=self.precision)

    def check_installed(self) -> None:
        backbone_files.entailment_label(self.model)
        super().check_installed()

    def judge(self, claims: Sequence[Claim], outputs: Outputs) -> Iterator[Support]:
        def classify(pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
            from harness.engine.entailment import inference_logits

            known = _logits_of(self.model, backbone_files.revision(self.model), self.precision)
            if new := [each for each in pairs if each not in known]:
                found = inference_logits(self.name, self.model, new, outputs.device, self.precision)
                known.update(zip(new, found, strict=True))
            return [known[each] for each in pairs]

        return iter(judge(claims, classify))


@lru_cache(maxsize=1)
def _logits_of(*model: str) -> dict[tuple[str, str], list[float]]:
    """Two versions of a system share many of their claims."""
    return {}


class Entailment(_Classified):
    name = "entailment"
    columns = ("probability", "examples")
    method = "windows:max|precision:{precision}|v2"
    needs_documents = True

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        from harness.engine.entailment import entailment_probabilities

        premises = [example.knowledge for example in outputs.examples]
        pairs = list(zip(premises, outputs.predictions, strict=True))
        found = entailment_probabilities(self.model, pairs, outputs.device, self.precision)
        return [(each, 1) for each in found]


class Faithfulness(_Classified):
    """Its explanation has each sentence's `text` and `verdict`, and a claim's `evidence`."""

    name = "faithfulness"
    columns = ("support", "examples")
    method = "sentences|precision:{precision}|v1"
    reads_contexts = True

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        responses = list(_responses(outputs))
        claims = [
            Claim(e, texts, asked) for said, texts, asked in responses for e in said if e.claim
        ]
        found = self.judge(claims, outputs)
        for said, *_ in responses:
            supports = {place: next(found) for place, each in enumerate(said) if each.claim}
            sentences = [{"text": each.text, "verdict": str(each.kind)} for each in said]
            for place, support in supports.items():
                sentences[place] |= {"verdict": support.verdict, "evidence": support.evidence}
            if supports:
                yield Explained((mean_support([*supports.values()]), 1), sentences)
            else:
                # Declining must count, or a version that invents instead has no pair to lose.
                yield Explained((1, 1), sentences) if declines(said) else None


class Citations(_Classified):
    """As in ALCE (Gao et al., 2023), but summed over the responses."""

    name = "citations"
    columns = ("supported", "claims", "right", "citations")
    method = Faithfulness.method
    reads_contexts = True

    def rows(self, outputs: Outputs) -> Iterable[Measurement]:
        responses = [
            [Claim(each, texts, asked) for each in said if each.claim]
            for said, texts, asked in _responses(outputs)
        ]
        # Each claim is tried on all that it cites, on each one alone, and on all but each one.
        trials = {
            _citing(claim, places): None
            for claims in responses
            for claim in claims
            for one in claim.sentence.cited
            for places in (claim.sentence.cited, [one], set(claim.sentence.cited) - {one})
        }
        found = zip(trials, self.judge([*trials], outputs), strict=True)
        held = {trial for trial, support in found if support.verdict == "supported"}
        for claims in responses:
            backed = [each for each in claims if _citing(each, each.sentence.cited) in held]
            right = sum(
                _citing(each, [one]) in held
                or _citing(each, {*each.sentence.cited} - {one}) not in held
                for each in backed
                for one in each.sentence.cited
            )
            cited = sum(len(each.sentence.cited) for each in claims)
            yield (len(backed), len(claims), right, cited) if claims else None


def citation_precision(sums: Numbers) -> Numbers:
    """Absent for a system that cites nothing."""
    return np.where(sums[..., 3] > 0, percentage(sums[..., 2:]), np.nan)


def _citing(claim: Claim, places: Iterable[int]) -> Claim:
    """With only these of its contexts. A marker may name one that does not exist."""
    contexts = claim.contexts
    return claim._replace(contexts=tuple(contexts[n] for n in sorted(places) if n < len(contexts)))


def _responses(outputs: Outputs) -> Iterator[tuple[Sequence[Sentence], tuple[str, ...], str]]:
    """Each one's sentences, contexts and user's turns. It has none if its contexts are unknown."""
    for example, said, chunks in zip(outputs.examples, outputs.said, outputs.read, strict=True):
        context = example.context
        asked = " ".join(each.text for each in context.turns if each.speaker != context.responder)
        yield () if chunks is None else said, tuple(each.text for each in chunks or ()), asked
