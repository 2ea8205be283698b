"""The analysis behind what a command prints."""

from collections.abc import Sequence

from harness.analysis.comparer import Comparer
from harness.metrics.judge.names import parse
from harness.split import Split
from harness.store.results import Result
from harness.store.store import Store


def comparer_of(
    store: Store, results: Sequence[Result], split: Split, chosen: Sequence[int] | None = None
) -> Comparer:
    """A judge's scores come with what people's ratings say of it, which is slower to load."""
    if not any(parse(name) for result in results for name in result.shown):
        return Comparer(store, results, split, chosen)
    from harness.human.rated import RatedComparer

    return RatedComparer(store, results, split, chosen)
