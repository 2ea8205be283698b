"""Running a statistic on the examples that it applies to, and sharing them among the cores."""

import atexit
import gc
import multiprocessing
import signal
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from harness.credentials import scrubbed
from harness.errors import HarnessError
from harness.metrics.metric import Explained, Failed, Measurements, Statistic
from harness.metrics.outputs import Outputs, Work

# Fewer pairs than this take less time than a worker takes to start.
_PAIRS_A_CORE, _MOST_CORES = 4000, 8
# A worker whose command was killed ends by itself after this.
_IDLE_SECONDS = 20
# The examples that fail are seldom a random few, so beyond this share the rest say too little.
MOST_FAILED = 0.1


def measure(statistic: Statistic, outputs: Outputs, work: Work) -> Measurements:
    places = [n for n, example in enumerate(outputs.examples) if statistic.applies_to(example)]
    rows = _shared_rows(statistic, outputs.only(places, work)) if places else []
    if len(rows) != len(places):
        raise HarnessError(f"it gave {len(rows)} results for {len(places)} examples")
    found = Measurements(np.zeros((len(outputs.examples), len(statistic.columns))))
    numbers = {}
    for place, row in zip(places, rows, strict=True):
        if isinstance(row, Failed):
            found.failed[place] = scrubbed(row.why)
        elif isinstance(row, Explained):
            numbers[place], found.explanations[place] = row.numbers, row.explanation
        elif row is not None:
            numbers[place] = row
    if len(found.failed) > MOST_FAILED * len(places):
        why = next(iter(found.failed.values()))
        raise HarnessError(f"{len(found.failed)} of {len(places)} examples failed, such as: {why}")
    table = np.array(list(numbers.values()) or found.table[:0], np.float64)
    if table.shape[1:] != found.table.shape[1:] or not np.isfinite(table).all():
        raise HarnessError("it must give finite numbers for each example")
    found.table[list(numbers)] = table
    found.left_out.extend(n for n in range(len(found.table)) if n not in numbers)
    return found


def _shared_rows(statistic: Statistic, outputs: Outputs) -> list[Any]:
    size = len(outputs.examples)
    cores = min(size // _PAIRS_A_CORE, _MOST_CORES) if statistic.by_pair else 1
    # A process that is itself a worker has no cores to spare, and may not be allowed any children.
    if cores < 2 or multiprocessing.parent_process():
        return _rows(statistic, outputs)
    from loky import cpu_count

    ends = np.linspace(0, size, min(cores, cpu_count()) + 1, dtype=int).tolist()
    own, *others = (outputs.pairs_only(slice(*each)) for each in pairwise(ends))
    futures = [_worker(n).submit(_rows, statistic, part) for n, part in enumerate(others)]
    return _rows(statistic, own) + [row for each in futures for row in each.result()]


def _rows(statistic: Statistic, outputs: Outputs) -> list[Any]:
    return list(statistic.rows(outputs))


@cache
def _worker(share: int) -> Any:
    """A share always goes to the same process, which has its references already prepared."""
    from loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, initializer=_prepare_worker)


# Registered at exit, since loky cannot shut down once Python has unloaded its modules.
atexit.register(_worker.cache_clear)


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command to answer
    gc.disable()  # the caches hold no cycles, and collecting would only rescan them
