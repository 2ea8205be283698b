import numpy as np
from hypothesis import given, strategies as st

from harness.engine.batch_order import Grouping, batch_places


def epoch(seed, number, examples, size, grouping):
    steps = -(-examples // size)
    places = range(number * steps, (number + 1) * steps)
    return np.concatenate([batch_places(seed, step, examples, size, grouping) for step in places])


@given(st.lists(st.integers(0, 5), min_size=1, max_size=80), st.integers(1, 9), st.integers(1, 20))
def test_an_epoch_has_each_example_once(groups, together, size):
    order = epoch(1, 0, len(groups), size, Grouping(np.array(groups), together))
    assert sorted(order) == list(range(len(groups)))


def test_a_batch_has_few_documents_and_each_epoch_other_neighbours():
    groups = np.arange(4000) % 50
    first, second = (epoch(1, number, 4000, 40, Grouping(groups, 8)) for number in (0, 1))
    documents = [len(set(batch)) for batch in groups[first].reshape(-1, 40)]
    assert max(documents) == 5
    assert np.mean(documents) > 4.5
    runs = [{frozenset(run) for run in order.reshape(-1, 8)} for order in (first, second)]
    assert not runs[0] & runs[1]
