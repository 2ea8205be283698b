"""`bm25_official` beside rank_bm25, which the official baseline uses: indexing and every query."""

import time
from collections.abc import Iterator

import numpy as np
import scipy.sparse  # noqa: F401  # imported before the clock starts, as the peer is
from rank_bm25 import BM25Okapi

import harness
from baselines.retrieval.bm25 import Bm25
from baselines.retrieval.queries import query_text
from benchmarks.timing import Inputs, check
from harness.evidence import as_hits

DEPTH = 10


def compare(inputs: Inputs) -> Iterator[bool]:
    split = harness.load_suite(*inputs.suite("multidoc2dial")).split("validation")
    contexts = [example.context for example in split.examples]
    began = time.perf_counter()
    peer = BM25Okapi([each.text.lower().split() for each in split.collection or ()])
    scores = (peer.get_scores(query_text(each).lower().split()) for each in contexts)
    theirs = [np.argsort(-each, kind="stable")[:DEPTH].tolist() for each in scores]
    halfway = time.perf_counter()
    found = Bm25(stemmed=False, passages=DEPTH).generate(contexts)
    ours, peers = time.perf_counter() - halfway, halfway - began
    if [[hit.passage.id for hit in as_hits(each.passages or ())] for each in found] != theirs:
        raise SystemExit("the rankings differ")
    print(
        "  ms a query: rank_bm25 {:.1f}, ours {:.2f}".format(
            *(1000 * s / len(found) for s in (peers, ours))
        )
    )
    yield check("bm25_official: times the peer, with equal rankings", peers / ours, over=50)
