"""Time harness and each peer in one run, check that their results agree, and print the ratios.

Usage: python -m benchmarks --cmu-dog ZIP --multidoc2dial ZIP [NAME]...
Without an archive, the demo data stands in: that checks a benchmark, but times nothing of use.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from benchmarks import (
    bm25,
    commands,
    compiled,
    loading,
    models,
    operations,
    report,
    scaling,
    scoring,
)
from benchmarks.timing import Inputs
from harness.engine.devices import choose_device

BENCHMARKS: dict[str, Callable[[Inputs], Iterable[bool]]] = {
    "start": commands.start_up,
    "score": partial(scoring.compare, 1),
    "score-ten": partial(scoring.compare, 10),
    "bm25": bm25.compare,
    **{name: partial(models.compare, name) for name in models.WITH_PEERS | models.ALONE},
    "compiled": compiled.one_epoch,
    "operations": operations.count,
    "loading": loading.tenfold,
    "scaling": scaling.tenfold,
    "report": report.twelve_systems,
    "commands": commands.loading_and_sheets,
}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--cmu-dog", metavar="ZIP")
    parser.add_argument("--multidoc2dial", metavar="ZIP")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--preset", help="by default, quick on a CPU and paper on a GPU")
    parser.add_argument("--t5", metavar="FOLDER", help="a backbone in place of the preset's T5")
    given = parser.parse_args()
    for name in set(given.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark named {name}")
    with tempfile.TemporaryDirectory() as scratch:
        device = choose_device(given.device)
        archives = given.cmu_dog, given.multidoc2dial
        inputs = Inputs(Path(scratch), *archives, device, given.preset, given.t5)
        met = [each for name in given.names or BENCHMARKS for each in BENCHMARKS[name](inputs)]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
