"""`harness run` on a CPU at `quick`: the demo, two models on cmu_dog, then the whole line-up.

Usage: python -m benchmarks.line_up CMU_DOG_ZIP NEW_FOLDER
"""

import json
import sys
from pathlib import Path

from benchmarks.timing import check, timed

FIRST = ("transformer", "triple_channel")


def main(data: str, folder: Path) -> bool:
    if folder.exists():
        raise SystemExit(f"{folder} exists, and stored stages would not be timed")
    common = ["harness", "run", "--device", "cpu", "--json"]
    cmu_dog = [*common, "--suite", "cmu_dog", "--data", data, "--out", str(folder / "cmu_dog")]
    demo = timed(*common, "--suite", "demo", "--out", folder / "demo")
    cmu_dog += ["--seed", "1"]  # the targets are those of a default run's first whole report
    first = timed(*cmu_dog, *(f"--model={name}" for name in FIRST))
    rest, again = timed(*cmu_dog), timed(*cmu_dog)
    met = [
        check("demo, minutes", demo.seconds / 60, under=2),
        check("floors and two models, minutes", first.seconds / 60, under=15),
        check("floors and two models, GiB", first.gibibytes, under=4),
        check("with the other six, minutes", (first.seconds + rest.seconds) / 60, under=30),
        check("the other six, GiB", rest.gibibytes, under=4),
        check("repeating the line-up, seconds", again.seconds, under=30),
    ]
    for system in json.loads(again.output)["systems"]:
        if not system["floor"]:
            name, ppl = system["name"], system["scores"]["ppl"]["value"]
            gain = system["checks"]["context-gain"]["low"]
            met.append(check(f"{name}: ppl", ppl, under=85 if name in FIRST else 110))
            met.append(check(f"{name}: lower bound of context-gain", gain, over=0))
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(sys.argv[1], Path(sys.argv[2])))
