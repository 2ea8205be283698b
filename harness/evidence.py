"""Ranked passages and spans, as one component of a pipeline hands them to the next."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from harness.errors import HarnessError
from harness.model import Model
from harness.records import Context, Hit, Passage, Prediction


def as_hits(ranking: Iterable[Hit | Passage]) -> tuple[Hit, ...]:
    """A passage that is ranked twice keeps its first place."""
    hits: dict[int, Hit] = {}
    for each in ranking:
        if not isinstance(each, Hit | Passage):
            raise HarnessError(f"a ranking holds passages or hits, not {type(each).__name__}")
        hit = each if isinstance(each, Hit) else Hit(each)
        hits.setdefault(hit.passage.id, hit)
    return tuple(hits.values())


def respond(model: Model, contexts: Sequence[Context], passes_on: bool) -> list[Prediction]:
    """If it `passes_on`, a model that gives no ranking or span keeps those that it was handed."""
    results: object = model.generate(contexts)
    if not isinstance(results, Iterable) or isinstance(results, str | dict):
        raise HarnessError(f"generate returned {type(results).__name__}, not a response a context")
    found = [each if isinstance(each, Prediction) else Prediction(each) for each in results]
    if len(found) != len(contexts):
        raise HarnessError(f"the model gave {len(found)} results for {len(contexts)} contexts")
    for place, (own, context) in enumerate(zip(found, contexts, strict=True)):
        if passes_on and own.passages is None and context.retrieved:
            span = top_span(context.retrieved) if own.grounding is None else own.grounding
            found[place] = replace(own, passages=context.retrieved, grounding=span)
    return found


def top_span(hits: Sequence[Hit]) -> str | None:
    """The text of the best span of the first passage that has one."""
    return next((hit.passage.text[slice(*hit.spans[0])] for hit in hits if hit.spans), None)
