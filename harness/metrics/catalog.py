"""The built-in metrics, by name."""

import math
from collections.abc import Iterable
from functools import cache, partial
from importlib import import_module

from harness.errors import InputError
from harness.metrics import likelihood, ngrams, own, retrieval
from harness.metrics.faithfulness import Entailment, KnowledgeOverlap
from harness.metrics.meteor import Meteor
from harness.metrics.meteor_java import MeteorJava, meteor_java
from harness.metrics.metric import Metric, Numbers, Statistic, percentage, perplexity
from harness.metrics.overlap import ExactMatch, RougeL, WordF1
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

_percent = partial(Metric, bounds=(0.0, 100.0))
_positive = partial(Metric, bounds=(0.0, math.inf))
_perplexity = partial(Metric, bounds=(1.0, math.inf))


def _total(f1: Numbers, matches: Numbers, meteor: Numbers, rouge: Numbers) -> Numbers:
    return percentage(f1) + ngrams.bleu(matches, 4, True) + percentage(meteor) + percentage(rouge)


@cache
def _built_in() -> dict[str, Metric]:
    lowered, cased = ngrams.NgramMatches(), ngrams.NgramMatches(lower=False)
    f1, meteor, rouge = WordF1(), Meteor(), RougeL()
    true = likelihood.ReferenceLikelihood()
    shuffled = likelihood.ReferenceLikelihood("shuffled-likelihood")
    return {
        **{
            f"bleu-{order}": _percent(
                f"Corpus BLEU up to {order}-grams: unsmoothed, lower-cased",
                (lowered,),
                partial(ngrams.bleu, order=order),
            )
            for order in ngrams.ORDERS
        },
        "sacrebleu": _percent(
            "BLEU with sacrebleu's defaults", (cased,), partial(ngrams.bleu, order=4, smooth=True)
        ),
        "meteor": _percent("NLTK's METEOR, mean over examples", (meteor,), percentage),
        "meteor-1.5": _percent("The Java METEOR 1.5 corpus score", (MeteorJava(),), meteor_java),
        "rouge-l": _percent("rouge-score's ROUGE-L F-measure, unstemmed", (rouge,), percentage),
        "f1": _percent("SQuAD's word F1", (f1,), percentage),
        "em": _percent("SQuAD's exact match", (ExactMatch(),), percentage),
        "total": Metric(
            "f1 + sacrebleu + meteor + rouge-l", (f1, cased, meteor, rouge), _total, bounds=(0, 400)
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
        ),
        "avg-len": _positive("Mean tokens an output", (lowered,), ngrams.mean_length, better=None),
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
            checks=("shuffled-ppl", "context-gain", "unknown-rate", "bits-per-byte"),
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


def _of_evidence() -> dict[str, Metric]:
    ranks, grounding = retrieval.Ranks(), retrieval.GroundingOverlap()

    def share(description: str, statistic: Statistic, column: str) -> Metric:
        formula = partial(retrieval.share, column=statistic.columns.index(column))
        return _percent(description, (statistic,), formula)

    return {
        **{
            f"{prefix}recall@{k}": share(
                f"Queries with {found} in the top {k}", ranks, f"{unit}_in_{k}"
            )
            for prefix, unit, found in (
                ("", "passage", "a gold passage"),
                ("doc-", "document", "a passage of the gold document"),
            )
            for k in retrieval.CUTOFFS
        },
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
    return list(dict.fromkeys(each for name in names for each in GROUPS.get(name, [name])))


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
    return find_metric(name)


def find_metric(spec: str) -> Metric:
    """The metric that `NAME` or `NAME,KEY=VALUE` stands for."""
    if ":" in spec.partition(",")[0]:
        return own.own_metric(spec)
    name, settings = split_spec(spec)
    return METRICS.get(name).with_settings(name, settings)
