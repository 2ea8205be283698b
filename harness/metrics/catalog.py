"""The built-in metrics, by name."""

import math
import re
from collections.abc import Iterable
from functools import cache, partial
from importlib import import_module

from harness.errors import InputError
from harness.metrics import answers, likelihood, ngrams, own, retrieval
from harness.metrics.faithfulness import (
    Citations,
    Entailment,
    Faithfulness,
    KnowledgeOverlap,
    citation_precision,
)
from harness.metrics.judge import names as judge_names
from harness.metrics.judge.stored import JUDGE, stored_judge
from harness.metrics.meteor import Meteor
from harness.metrics.meteor_java import MeteorJava, meteor_java
from harness.metrics.metric import Metric, Numbers, Statistic, percentage, perplexity
from harness.metrics.overlap import ExactMatch, RougeL, WordF1
from harness.metrics.pretrained import BertScore
from harness.metrics.trigram import OutputLikelihood
from harness.registry import Registry
from harness.specs import split_spec

WITHOUT_A_SUITE = (
    "bleu-1", "bleu-2", "bleu-3", "bleu-4", "sacrebleu", "meteor", "rouge-l", "f1", "avg-len",
)  # fmt: skip

GROUPS = {
    "recall": (*(f"{of}recall@{k}" for of in ("", "doc-") for k in retrieval.CUTOFFS), "mrr"),
    "doc-recall": tuple(f"doc-recall@{k}" for k in retrieval.CUTOFFS),
    "grounding": ("grounding-f1", "grounding-em"),
}

_AT_CUTOFF = {
    "recall": "Queries with a gold passage",
    "doc-recall": "Queries with a passage of the gold document",
    "ndcg": "Normalised discounted cumulative gain",
    "full-recall": "Share of the gold passages",
}

_percent = partial(Metric, bounds=(0.0, 100.0))
_positive = partial(Metric, bounds=(0.0, math.inf))
_perplexity = partial(Metric, bounds=(1.0, math.inf))
_overlap = partial(_percent, depends_on_length=True)


def _bleu(description: str, matches: Statistic, order: int, smooth: bool = False) -> Metric:
    return _overlap(
        description,
        (matches,),
        partial(ngrams.bleu, order=order, smooth=smooth),
        without_brevity=partial(ngrams.bleu_without_brevity, order=order, smooth=smooth),
    )


def _total(f1: Numbers, matches: Numbers, meteor: Numbers, rouge: Numbers) -> Numbers:
    return percentage(f1) + ngrams.bleu(matches, 4, True) + percentage(meteor) + percentage(rouge)


@cache
def _built_in() -> dict[str, Metric]:
    lowered, cased = ngrams.NgramMatches(), ngrams.NgramMatches(lower=False)
    f1, meteor, rouge = WordF1(), Meteor(), RougeL()
    true = likelihood.ReferenceLikelihood()
    shuffled = likelihood.ReferenceLikelihood("shuffled-likelihood")
    misgrounded = likelihood.ReferenceLikelihood("shuffled-document-likelihood")
    return {
        **{
            f"bleu-{order}": _bleu(
                f"Corpus BLEU up to {order}-grams: unsmoothed, lower-cased", lowered, order
            )
            for order in ngrams.ORDERS
        },
        "sacrebleu": _bleu("BLEU with sacrebleu's defaults", cased, 4, smooth=True),
        "meteor": _overlap("NLTK's METEOR, mean over examples", (meteor,), percentage),
        "meteor-1.5": _overlap("The Java METEOR 1.5 corpus score", (MeteorJava(),), meteor_java),
        "rouge-l": _overlap("rouge-score's ROUGE-L F-measure, unstemmed", (rouge,), percentage),
        "f1": _overlap("SQuAD's word F1", (f1,), percentage),
        "em": _percent("SQuAD's exact match", (ExactMatch(),), percentage),
        "total": Metric(
            "f1 + sacrebleu + meteor + rouge-l",
            (f1, cased, meteor, rouge),
            _total,
            bounds=(0, 400),
            depends_on_length=True,
        ),
        "doc-bleu": _percent(
            "Clipped unigram precision of the outputs against their document",
            (ngrams.DocumentMatches(),),
            percentage,
            better=None,
        ),
        "knowledge-f1": _percent(
            "f1 of the outputs against their document", (KnowledgeOverlap(),), percentage
        ),
        "entailment": _percent(
            "A classifier's probability that the document supports the output",
            (Entailment(),),
            percentage,
            for_english=True,
        ),
        **_of_assistants(),
        "judge": JUDGE,
        "bertscore": _percent("BERTScore's F1", (BertScore(),), percentage),
        "avg-len": _positive(
            "Mean tokens an output", (ngrams.Length(),), ngrams.mean_length, better=None
        ),
        **{
            f"distinct-{order}": _percent(
                f"Distinct {order}-grams over all {order}-grams of the outputs",
                (ngrams.NewNgrams(order=order),),
                percentage,
                additive=False,
            )
            for order in (1, 2)
        },
        "output-ppl": _perplexity(
            "Perplexity of the outputs under a trigram model of the training responses",
            (OutputLikelihood(),),
            perplexity,
            better=None,
        ),
        "ppl": _perplexity(
            "The model's perplexity of the whole references",
            (true,),
            perplexity,
            better="lower",
            checks=(
                "shuffled-ppl",
                "context-gain",
                "document-gain",
                "unknown-rate",
                "bits-per-byte",
            ),
        ),
        "shuffled-ppl": _perplexity(
            "ppl when each reference follows another conversation's context",
            (shuffled,),
            perplexity,
            better=None,
        ),
        "context-gain": Metric(
            "Nats a token that the right context saves over a shuffled one",
            (true, shuffled),
            likelihood.context_gain,
        ),
        "document-gain": Metric(
            "Nats a token that the right document saves over another topic's",
            (true, misgrounded),
            likelihood.context_gain,
        ),
        "unknown-rate": _percent(
            "Share of reference tokens outside a closed vocabulary",
            (true,),
            likelihood.unknown_rate,
            better=None,
        ),
        "bits-per-byte": _positive(
            "Bits a byte of the references, for an open vocabulary",
            (true,),
            likelihood.bits_per_byte,
            better="lower",
        ),
        **_of_evidence(),
    }


def _of_assistants() -> dict[str, Metric]:
    citations = Citations()
    return {
        "faithfulness": _percent(
            "How far what the outputs state is supported by what the system read",
            (Faithfulness(),),
            percentage,
            checks=("relevance", "avg-len"),
            topped_by_floors=True,
            rewards_pasting=True,
            for_english=True,
        ),
        "relevance": _percent(
            "How near the outputs are to their questions, in meaning",
            (answers.Relevance(),),
            percentage,
            topped_by_floors=True,
            for_english=True,
        ),
        "refusal": _percent(
            "Share of outputs that decline", (answers.Refusals(),), percentage, better=None
        ),
        "answerability": _percent(
            "Mean of the shares of unanswerable turns declined and of answerable ones answered",
            (answers.Answerability(),),
            answers.answerability,
            topped_by_floors=True,
        ),
        "citation-precision": _percent(
            "Share of citations that support their sentence",
            (citations,),
            citation_precision,
            for_english=True,
        ),
        "citation-recall": _percent(
            "Share of claims that are supported by what they cite",
            (citations,),
            percentage,
            for_english=True,
        ),
    }


def _at_cutoff(name: str) -> Metric | None:
    """Such as `ndcg@3`."""
    kind, _, k = name.partition("@")
    if kind not in _AT_CUTOFF or not re.fullmatch(r"[1-9][0-9]{0,5}", k):
        return None
    ranks = retrieval.RanksAt(int(k))
    formula = partial(retrieval.share, column=ranks.columns.index(kind.replace("-", "_")))
    return _percent(f"{_AT_CUTOFF[kind]} in the top {k}", (ranks,), formula)


def _of_evidence() -> dict[str, Metric]:
    ranks, grounding = retrieval.Ranks(), retrieval.GroundingOverlap()

    def share(description: str, statistic: Statistic, column: str) -> Metric:
        formula = partial(retrieval.share, column=statistic.columns.index(column))
        return _percent(description, (statistic,), formula)

    return {
        **{
            f"{kind}@{k}": share(f"{_AT_CUTOFF[kind]} in the top {k}", ranks, f"{unit}_in_{k}")
            for kind, unit in (("recall", "passage"), ("doc-recall", "document"))
            for k in retrieval.CUTOFFS
        },
        **{name: each for name in ("ndcg@10", "full-recall@10") if (each := _at_cutoff(name))},
        "mrr": share(
            "Mean reciprocal rank of a gold passage in the top 10", ranks, "reciprocal_rank"
        ),
        "grounding-f1": share("f1 of the top span against the grounding", grounding, "f1"),
        "grounding-em": share("em of the top span against the grounding", grounding, "em"),
    }


METRICS = Registry("metric", Metric, _built_in, own.adapt)


def metric_names(typed: Iterable[str]) -> list[str]:
    """Unrepeated, with each of the `GROUPS` spelled out. A user's own code is loaded here."""
    specs = list(typed)
    loaded = own.load_metrics([each for each in specs if ":" in each.partition(",")[0]])
    names = (loaded.get(each) or _name(each) for each in specs)
    groups = (_judges([name]) or GROUPS.get(name, [name]) for name in names)
    return list(dict.fromkeys(each for group in groups for each in group))


def find_metrics(typed: Iterable[str]) -> dict[str, Metric]:
    """By name. Only here does a judge's metric come with its model."""
    specs = list(typed)
    judged = _judges(map(_name, specs))
    return {name: judged.get(name) or find_metric(name) for name in metric_names(specs)}


def _judges(specs: Iterable[str]) -> dict[str, Metric]:
    if not (judges := list(filter(judge_names.is_judge, specs))):
        return {}
    from harness.metrics.judge.spec import judge_metrics

    return judge_metrics(judges)


def _judge_name(name: str) -> judge_names.JudgeName | None:
    """A plug-in's metric keeps its name, whatever that starts with."""
    found = judge_names.parse(name)
    return found if found and name not in METRICS.names() else None


def _name(typed: str) -> str:
    name, *settings = typed.split(",")
    keys_and_values = (each.partition("=") for each in settings)
    return ",".join([name.lower(), *(k.lower() + equals + v for k, equals, v in keys_and_values)])


def metric_code(name: str) -> own.OwnCode | None:
    """For a loaded metric that is not built in."""
    head, comma, settings = name.partition(",")
    if not own.is_loaded(name) and (code := METRICS.code(head)):
        point = METRICS.entry_point(head)
        with code.running():
            module = import_module(point.module)
            return own.OwnCode.of(point.attr + comma + settings, module, code, is_file=False)
    return own.own_code(name)


def stored_metric(name: str, signatures: Iterable[str]) -> Metric:
    """The metric behind stored values. Of a user's unloaded code, only a function's are known."""
    unloaded = ":" in name.partition(",")[0] and not own.is_loaded(name)
    if unloaded and not all(each.startswith(own.FUNCTION_SIGNATURE) for each in signatures):
        raise InputError(f"{name} is not loaded")
    if judged := _judge_name(name):
        return stored_judge(judged, signatures)
    return find_metric(name)


def find_metric(spec: str) -> Metric:
    """The metric that `NAME` or `NAME,KEY=VALUE` stands for."""
    if ":" in spec.partition(",")[0]:
        return own.own_metric(spec)
    if judged := _judge_name(spec):
        return stored_judge(judged)
    name, settings = split_spec(spec)
    any_cutoff = None if METRICS.is_built_in(name) else _at_cutoff(name)
    return (any_cutoff or METRICS.get(name)).with_settings(name, settings)
