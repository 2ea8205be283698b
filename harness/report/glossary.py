"""What our words and the metrics' names mean, for a reader who has not seen the manual."""

import re
from collections.abc import Sequence

from harness.analysis.comparison import SystemScores
from harness.errors import InputError
from harness.metrics.catalog import find_metric
from harness.metrics.metric import Metric

PRESETS = {
    "smoke": "a few steps of a tiny model, only to test the set-up",
    "quick": "a small size and short training, to check an idea and not to rank designs",
    "small": "a small size that reads the whole document, with longer training",
    "standard": "the published size, trained until it stops improving",
    "paper": "the published size and training schedule",
}
TERMS = {
    "floor": "a trivial baseline: a fixed rule with no learned weights, which a model should beat",
    **PRESETS,
    "seeds": "runs from different random starts, whose scores are averaged",
    "reconstruction": "rebuilt from an outline of a published design, so it may differ from it",
    "oracle": "it was handed the right passage or span, so it cannot lead",
    "not ranked": "its scores are in doubt, for the reason given, so it cannot lead",
    "other data": "not the official files, so the scores do not compare with published ones",
    "partial": "only some of the split's examples were scored",
}
P_VALUE = (
    "p is how often chance alone would give such a gap between two equally good systems, allowing "
    "for the number of pairs compared. Under 0.05, the gap is called significant."
)
# What each built-in floor does.
FLOORS = {
    "echo": "repeats the last message",
    "generic": "always gives the commonest reply",
    "lookup": "copies the reply from the most similar training dialogue",
    "extract": "copies the source text that best matches by keywords",
    "paste": "pastes the first text it is given",
    "decline": "copies from the source text, or declines if there is none",
}

# By the start of a built-in suite's name. The first that fits counts.
_TASKS = {
    "cmu_dog": "writing the next message in chats about a film's article",
    "multidoc2dial": "finding passages and answering in dialogues about public services",
    "mtrag": "answering questions from given passages, some of which hold no answer",
    "demo_multidoc": "finding passages and answering in model-written dialogues about a town",
    "demo": "writing the next message in model-written chats about planets",
}
_MEANINGS = {
    "bleu-1": "Words shared with the reference answer, less a penalty for being short",
    "sacrebleu": "Phrases of up to 4 words shared with the reference answer, counting case",
    "meteor": "Words shared with the reference answer, allowing synonyms and endings",
    "meteor-1.5": "Words shared with the reference answer, allowing paraphrases",
    "rouge-l": "Words shared with the reference answer, in the same order",
    "f1": "Words shared with the reference answer, in any order",
    "em": "Responses that match the reference answer exactly",
    "total": "The sum of four measures of wording shared with the reference answer",
    "bertscore": "Nearness in meaning to the reference answer, by a language model",
    "doc-bleu": "The share of a response's words that are in the document",
    "knowledge-f1": "Words shared with the document",
    "entailment": "How likely the document is to support the response, by a classifier",
    "faithfulness": "How far the response is supported by what the system read",
    "relevance": "Nearness in meaning to the question",
    "refusal": "The share of responses that decline to answer",
    "answerability": "Declining when the passages hold no answer, and only then",
    "avg-len": "A response's length, in words and punctuation marks",
    "distinct-1": "Variety: the share of all the responses' words that are different",
    "distinct-2": "Variety: the share of all the responses' word pairs that are different",
    "ppl": "Perplexity: how surprised the model is by the reference answer",
    "output-ppl": "How unusual the responses' wording is beside the training data",
    "shuffled-ppl": "Perplexity when the model is shown another conversation instead",
    "context-gain": "How much better the model predicts the reference given its own conversation "
    "and document than another's, in nats a token. Above 0, it uses its input",
    "document-gain": "How much better the model predicts the reference given the right document "
    "than another's, in nats a token. Above 0, it is grounded in the document",
    "recall@1": "How often the right passage is ranked first",
    "doc-recall@1": "How often the right document is ranked first",
    "mrr": "How near the top the right passage is ranked",
    "grounding-f1": "Words that the chosen span shares with the right one",
    "grounding-em": "Chosen spans that match the right one exactly",
}
_NUMBERED = {
    "bleu-": "Phrases of up to {} words shared with the reference answer",
    "recall@": "How often the right passage is in the top {}",
    "doc-recall@": "How often the right document is in the top {}",
    "full-recall@": "The share of the right passages that are in the top {}",
    "ndcg@": "How high the right passages stand in the top {}",
}


def task(suite: str) -> str:
    """What a built-in suite asks of a system."""
    return next((text for start, text in _TASKS.items() if suite.startswith(start)), "")


def meaning(metric: str) -> str:
    """Without a full stop. Any other metric has its own description, if its code is at hand."""
    name = metric.partition(",")[0]
    if name in _MEANINGS:
        return _MEANINGS[name]
    if (parts := re.fullmatch(r"(\D+)(\d+)", name)) and parts[1] in _NUMBERED:
        return _NUMBERED[parts[1]].format(parts[2])
    return found.description.removesuffix(".") if (found := _known(metric)) else ""


def better(metric: str) -> str | None:
    """`higher`, `lower`, or None for a metric that only describes."""
    return found.better if (found := _known(metric)) else None


def scale(metric: str) -> str:
    """Such as "0 to 100; higher is better"."""
    if not (found := _known(metric)):
        return ""
    direction = f"{found.better} is better" if found.better else "neither way is better"
    low, high = found.bounds
    return f"{low:g} to {high:g}; {direction}" if high - low < float("inf") else direction


def terms_of(systems: Sequence[SystemScores]) -> dict[str, str]:
    """Those that stand beside these systems' names."""
    used: set[str | None] = set()
    for system in systems:
        marks = {
            "floor": system.floor,
            "seeds": len(system.seeds) > 1,
            "reconstruction": system.source == "reconstruction",
            "oracle": system.oracle,
            "not ranked": system.suspect,
        }
        used |= {system.preset, *(term for term, applies in marks.items() if applies)}
    return {term: text for term, text in TERMS.items() if term in used}


def _known(metric: str) -> Metric | None:
    """A leaderboard may have a plug-in's metric that is not installed here."""
    try:
        return find_metric(metric)
    except InputError:
        return None
