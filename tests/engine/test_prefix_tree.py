import numpy as np
from hypothesis import given, settings, strategies as st

from harness.engine.prefix_tree import PrefixTree, tree_batches

SEQUENCES = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=6), min_size=1, max_size=8)


def beginnings(sequences):
    return {tuple(each[:n]) for each in sequences for n in range(1, len(each) + 1)}


@settings(max_examples=40, derandomize=True)
@given(SEQUENCES, st.integers(1, 5))
def test_each_distinct_beginning_has_one_slot(sequences, step):
    tree = PrefixTree(sequences := sorted(sequences))
    assert len(tree.ids) == len(beginnings(sequences))
    for sequence, path in zip(sequences, tree.paths, strict=True):
        assert tree.ids[path].tolist() == sequence
        assert tree.positions[path].tolist() == list(range(len(sequence)))
    size = len(tree.ids)
    branches = [e for n in range(0, size, step) for e in tree.branches(n, min(n + step, size))]
    assert np.concatenate([path[n:] for path, n in branches]).tolist() == list(range(size))


@settings(max_examples=40, derandomize=True)
@given(SEQUENCES, st.integers(1, 4), st.integers(1, 12))
def test_batches_keep_to_their_bounds_and_lose_nothing(sequences, rows, tokens):
    batches = list(tree_batches(sequences, rows, tokens))
    assert sorted(place for batch in batches for place in batch) == list(range(len(sequences)))
    for batch in batches:
        assert len(batch) <= rows
        assert len(batch) == 1 or len(beginnings([sequences[n] for n in batch])) <= tokens
