"""Sharing a statistic's examples among the cores."""

import atexit
import gc
import multiprocessing
import signal
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from harness.metrics.metric import Numbers, Outputs, Statistic

# Fewer pairs than this take less time than a worker takes to start.
_PAIRS_A_CORE, _MOST_CORES = 4000, 8
# A worker whose command was killed ends by itself after this.
_IDLE_SECONDS = 20


def table(statistic: Statistic, outputs: Outputs) -> Numbers:
    """[examples, columns]."""
    size = len(outputs.examples)
    cores = min(size // _PAIRS_A_CORE, _MOST_CORES) if statistic.by_pair else 1
    # A process that is itself a worker has no cores to spare, and may not be allowed any children.
    if cores < 2 or multiprocessing.parent_process():
        return _table(statistic, outputs)
    from loky import cpu_count

    ends = np.linspace(0, size, min(cores, cpu_count()) + 1, dtype=int).tolist()
    own, *others = (outputs.pairs_only(slice(*each)) for each in pairwise(ends))
    futures = [_worker(n).submit(_table, statistic, part) for n, part in enumerate(others)]
    return np.concatenate([_table(statistic, own), *(each.result() for each in futures)])


def _table(statistic: Statistic, outputs: Outputs) -> Numbers:
    rows = statistic.rows(outputs)
    return np.asarray(rows if isinstance(rows, np.ndarray) else list(rows), np.float64)


@cache
def _worker(share: int) -> Any:
    """A share always goes to the same process, which has its references already prepared."""
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_prepare_worker)


# While loky's own modules are still there to see its executors go.
atexit.register(_worker.cache_clear)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command to answer
    gc.disable()  # the caches hold no cycles, and collecting would only rescan them
