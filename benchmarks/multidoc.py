"""The default line-up at `quick` on a CPU: demo_multidoc, and then MultiDoc2Dial.

Usage: python -m benchmarks.multidoc MULTIDOC2DIAL_ZIP NEW_FOLDER
"""

import sys
from pathlib import Path

from benchmarks.timing import check, timed


def main(data: str, folder: Path) -> bool:
    if folder.exists():
        raise SystemExit(f"{folder} exists, and stored stages would not be timed")
    common = ["harness", "run", "--device", "cpu"]
    demo = timed(*common, "--suite", "demo_multidoc", "--out", folder / "demo")
    met = [check("demo_multidoc, minutes", demo.seconds / 60, under=5)]
    real = timed(*common, "--suite", "multidoc2dial", "--data", data, "--out", folder / "real")
    met.append(check("multidoc2dial, minutes", real.seconds / 60, under=120))
    return all([*met, check("multidoc2dial, GiB", real.gibibytes, under=8)])


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], Path(sys.argv[2])))
