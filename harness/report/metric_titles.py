"""Metrics and suites as papers spell them."""

import re

from harness.metrics.judge.names import parse

_SUITES = {
    "cmu_dog": "CMU_DoG",
    "cmu_dog_paper": "CMU_DoG with its official folders",
    "multidoc2dial": "MultiDoc2Dial",
    "multidoc2dial_token": "MultiDoc2Dial with token passages",
    "mtrag_un": "MTRAG-UN",
    "mtrag_rated": "MTRAG's rated tasks",
}
_METRICS = {
    "sacrebleu": "SacreBLEU",
    "meteor": "METEOR",
    "meteor-1.5": "METEOR 1.5",
    "rouge-l": "ROUGE-L",
    "f1": "F1",
    "em": "EM",
    "total": "Total",
    "bertscore": "BERTScore",
    "doc-bleu": "Doc BLEU",
    "knowledge-f1": "Knowledge F1",
    "avg-len": "Length",
    "ppl": "PPL",
    "output-ppl": "Output PPL",
    "shuffled-ppl": "Shuffled PPL",
    "mrr": "MRR",
    "grounding-f1": "Grounding F1",
    "grounding-em": "Grounding EM",
    **{
        name: name.replace("-", " ").capitalize()
        for name in (
            "entailment", "faithfulness", "relevance", "refusal", "answerability",
            "citation-precision", "citation-recall", "context-gain", "document-gain",
            "unknown-rate", "bits-per-byte",
        )
    },
}  # fmt: skip
_NUMBERED = {
    "bleu-": "BLEU-",
    "distinct-": "Distinct-",
    "recall@": "R@",
    "doc-recall@": "Doc R@",
    "full-recall@": "Full R@",
    "ndcg@": "nDCG@",
}


def suite_title(suite: str) -> str:
    return _SUITES.get(suite, suite)


def metric_title(metric: str) -> str:
    """A user's own metric keeps its name."""
    name, _, settings = metric.partition(",")
    title = _METRICS.get(name, name)
    if (parts := re.fullmatch(r"(\D+)(\d+)", name)) and parts[1] in _NUMBERED:
        title = _NUMBERED[parts[1]] + parts[2]
    elif parse(name):
        title = name.replace("judge-", "Judge: ", 1)
    return f"{title} ({settings})" if settings else title
