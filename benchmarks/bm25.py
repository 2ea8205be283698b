"""`bm25_official` beside rank_bm25, which the official baseline uses: indexing and every query.

Usage: python -m benchmarks.bm25 MULTIDOC2DIAL_ZIP
"""

import sys
import time

import numpy as np
import scipy.sparse  # noqa: F401  # imported before the clock starts, as the peer is
from rank_bm25 import BM25Okapi

import harness
from baselines.retrieval.bm25 import Bm25
from baselines.retrieval.queries import query_text
from benchmarks.timing import check
from harness.runs.evidence import as_hits

DEPTH = 10


def main(data: str) -> bool:
    split = harness.load_suite("multidoc2dial", data).split("validation")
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
        "ms a query: rank_bm25 {:.1f}, ours {:.2f}".format(
            *(1000 * s / len(found) for s in (peers, ours))
        )
    )
    return check("times the peer's speed, with equal rankings", peers / ours, over=50)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1]))
