"""Time harness and each peer in one run, check that their results agree, and print the ratios.

Usage: python -m benchmarks --cmu-dog ZIP --multidoc2dial ZIP --mtrag-un ZIP [NAME]...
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
    chat,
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
    "chat": partial(chat.compare, chat.CMU_DOG),
    "chat-mtrag": partial(chat.compare, chat.MTRAG),
    "compiled": compiled.one_epoch,
    "operations": operations.count,
    "loading": loading.tenfold,
    "scaling": scaling.tenfold,
    "report": report.twelve_systems,
    "report-hundred": report.hundred_systems,
    "commands": commands.loading_and_sheets,
}


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--cmu-dog", metavar="ZIP")
    parser.add_argument("--multidoc2dial", metavar="ZIP")
    parser.add_argument("--mtrag-un", metavar="ZIP")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--preset", help="by default, quick on a CPU and paper on a GPU")
    parser.add_argument("--t5", metavar="FOLDER", help="a backbone in place of the preset's T5")
    parser.add_argument("--chat", metavar="NAME", default=Inputs.chat, help="the chat rows' model")
    parser.add_argument("--llama-server", metavar="PROGRAM", help="their second peer, on a CPU")
    parser.add_argument("--gguf", metavar="FILE", help="the same model, for that peer")
    given = parser.parse_args()
    for name in set(given.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark named {name}")
    with tempfile.TemporaryDirectory() as scratch:
        options = {name: value for name, value in vars(given).items() if name != "names"}
        inputs = Inputs(Path(scratch), **options | {"device": choose_device(given.device)})
        met = [each for name in given.names or BENCHMARKS for each in BENCHMARKS[name](inputs)]
    return all(met)


if __name__ == "__main__":
    sys.exit(not main())
