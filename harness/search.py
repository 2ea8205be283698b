"""A BM25 index from bm25s, which is imported only when one is needed."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray


def bm25_index(documents: list[list[str]]) -> Any:
    index = _import_bm25s().BM25()
    # bm25s cannot index a collection that has no word at all.
    index.index([words or [""] for words in documents], show_progress=False)
    return index


def stop_words() -> frozenset[str]:
    return frozenset(_import_bm25s().stopwords.STOPWORDS_EN)


def _import_bm25s() -> Any:
    """Without JAX, which it would start, and which then reserves most of a GPU's memory."""
    before = {name: sys.modules[name] for name in ("jax.lax",) if name in sys.modules}
    sys.modules["jax.lax"] = None  # type: ignore[assignment]
    try:
        import bm25s
    finally:
        del sys.modules["jax.lax"]
        sys.modules.update(before)
    return bm25s


def best(scores: NDArray[np.floating[Any]], number: int) -> NDArray[np.intp]:
    """The places of the highest scores. Ties go to the lower id, as many passages are copies."""
    if len(scores) <= number:
        return np.argsort(-scores, kind="stable")
    contenders = np.flatnonzero(scores >= np.partition(scores, -number)[-number])
    return contenders[np.argsort(-scores[contenders], kind="stable")[:number]]
