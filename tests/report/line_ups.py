"""Made-up comparisons with the names, metrics and digits of the two papers' line-ups."""

import random
from itertools import combinations

from harness.analysis.comparison import Comparison, Score, SystemScores
from harness.analysis.verdicts import ONE_RUN, Difference
from harness.metrics.catalog import metric_names
from harness.suites.catalog import SUITES

FLOORS = ["echo", "extract", "generic", "lookup"]
NETWORKS = ["seq", "seqs", "d3g", "transformer", "itdd", "bctce", "triple_channel"]
RETRIEVERS = ["bm25", "bm25_official", "dpr", "dpr_aug", "ance", "hybrid", "reranker"]
PIPELINES = ["reader", "rag", "fid", "fid,tune=false", "g4_base", "g4_base,tune=false", "g4_plus"]
_HUNDREDS = ("ppl", "output-ppl", "doc-bleu", "total")


def system(name, metrics, seeds=0, **facts):
    rng, scores = random.Random(name), {}
    for metric in metrics:
        value = rng.uniform(10, 60) + (90 if metric in _HUNDREDS else 0)
        sd = rng.uniform(0.1, 4) if seeds > 1 else None
        scores[metric] = Score(value, value - 2.5, value + 3, f"{metric}|tok:13a|v1", sd)
    defaults = {"floor": name in FLOORS, "preset": "quick" if seeds else None, "source": None}
    more = {"overrides": {}, "seeds": list(range(1, seeds + 1)), "folders": {}}
    return SystemScores(name, 18686, scores, {}, {}, {}, {}, **defaults | more | facts)


def compared(systems, suite="cmu_dog", **facts):
    """A difference of over 5 is significant, unless a side has one seed."""
    metrics = list(dict.fromkeys(metric for each in systems for metric in each.scores))
    gaps = []
    for metric in metrics:
        for a, b in combinations([each for each in systems if metric in each.scores], 2):
            first, second = a.scores[metric], b.scores[metric]
            if first.signature != second.signature:
                continue
            delta = first.value - second.value
            verdict = {"p": 0.0001 if abs(delta) > 5 else 0.4, "significant": abs(delta) > 5}
            if 1 in (len(a.seeds), len(b.seeds)):
                verdict = {"reason": ONE_RUN, "p_this_run": 0.0001, "would_help": "seeds"}
            gaps.append(Difference(a.name, b.name, metric, delta, delta - 5, delta + 5, **verdict))
    about = {"variant": None, "partial": False, "resampled": "conversations", "notes": []}
    about |= {"headline": None, "headline_slice": "leak", "units": 617} | facts
    return Comparison(
        suite, "test", "f", metrics=metrics, systems=systems, comparisons=gaps, **about
    )


def cmu_dog(seeds=3):
    metrics = metric_names(SUITES.get("cmu_dog").metrics)
    floors = [system(name, [each for each in metrics if each != "ppl"]) for name in FLOORS]
    source = dict.fromkeys(("seq", "seqs", "d3g", "bctce"), "reconstruction")
    return compared(floors + [system(n, metrics, seeds, source=source.get(n)) for n in NETWORKS])


def multidoc2dial(seeds=1):
    metrics = metric_names(SUITES.get("multidoc2dial").metrics)
    of_passages = metric_names(["recall"])
    of_responses = [each for each in metrics if each not in metric_names(["recall", "grounding"])]
    systems = [system(name, metrics if name == "extract" else of_responses) for name in FLOORS]
    systems += [system(name, of_passages, 0 if "bm25" in name else seeds) for name in RETRIEVERS]
    systems += [system(name, metrics, seeds) for name in PIPELINES]
    return compared(systems, "multidoc2dial", variant="437826e1")
