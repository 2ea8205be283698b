"""A store's results as a comparison, with no model run."""

from collections.abc import Sequence
from os import PathLike

from harness.commands.comparing import comparer_of
from harness.commands.framed import FramedComparison, framed
from harness.commands.report_rows import chosen_results
from harness.specs import check_device, listed
from harness.store.selection import StoredResults


def load_comparison(
    store: str | PathLike[str] = "runs",
    *,
    suite: str | None = None,
    split: str | None = None,
    limit: int | None = None,
    models: Sequence[str] = (),
    metrics: Sequence[str] = (),
    device: str = "auto",
) -> FramedComparison:
    """What `run` returns, for the results that `write_report` would show with these arguments.

    It needs no data or weights, and measures only those `metrics` that are new.
    """
    stored = StoredResults.open(store, suite, split, limit)
    results = chosen_results(stored, listed(models), listed(metrics), check_device(device))
    return framed(comparer_of(stored.store, results, stored.examples))
