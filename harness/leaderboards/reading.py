"""Reading an entry of any format, and testing two against each other."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter, ValidationError

from harness.analysis.estimate import Gap
from harness.analysis.seeds import SeedValue, paired_seed_variance
from harness.analysis.student import Variance
from harness.errors import InputError, explain
from harness.leaderboards.entry import Entry
from harness.leaderboards.format_1 import BootstrapEntry, as_draws
from harness.metrics.metric import Numbers

MOST_BYTES = 32 << 20

AnyEntry = Entry | BootstrapEntry

_ANY_FORMAT: TypeAdapter[AnyEntry] = TypeAdapter(Annotated[AnyEntry, Field(discriminator="format")])


def read_entry(path: Path) -> AnyEntry:
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is not an entry: it is over the limit of {MOST_BYTES >> 20} MiB")
    try:
        return _ANY_FORMAT.validate_json(path.read_text("utf-8-sig", errors="replace"))
    except ValidationError as error:
        if error.errors()[0]["type"] == "union_tag_invalid":
            raise InputError(f"{path} has an unknown format; upgrade harness") from error
        raise InputError(f"{path} is not a valid entry: {explain(error)}") from error


def gap_between(a: AnyEntry, b: AnyEntry, metric: str) -> Gap:
    value = a.scores[metric].value - b.scores[metric].value
    if isinstance(a, Entry) and isinstance(b, Entry):
        if a.scores[metric].sizes != b.scores[metric].sizes:
            return Gap(value, None, obstacle="the metric covers other examples in each")
        return a.estimate(metric) - b.estimate(metric)
    if not (a.can_be_tested(metric) and b.can_be_tested(metric)):
        return Gap(value, None, obstacle="an entry has too few conversations")
    ours, our_stream, our_runs = _bootstrap(a, metric)
    theirs, their_stream, their_runs = _bootstrap(b, metric)
    paired = our_stream == their_stream
    spread = np.var(ours - theirs, ddof=1) if paired else ours.var(ddof=1) + theirs.var(ddof=1)
    # The bootstrap understates a variance by (count - 1) / count.
    count = a.conversations
    variance = Variance(float(spread) * count / (count - 1), count - 1)
    if not (a.can_be_ranked(metric) and b.can_be_ranked(metric)):
        return Gap(value, variance, seeds=None)
    return Gap(value, variance, paired_seed_variance(our_runs, their_runs))


def _bootstrap(entry: AnyEntry, metric: str) -> tuple[Numbers, str, Sequence[SeedValue]]:
    """The draws of an entry that can be tested, their name, and its runs."""
    if isinstance(entry, BootstrapEntry):
        offsets = entry.scores[metric].offsets
        assert offsets is not None
        return offsets, entry.resampling, ()
    estimate = entry.estimate(metric)
    assert estimate.jackknife
    return *as_draws(estimate.jackknife.changes), estimate.runs
