"""`harness score` beside the usual libraries, on `lookup`'s outputs for cmu_dog's test split.

Usage: NLTK_DATA=/path/to/nltk_data python -m benchmarks.scoring CMU_DOG_ZIP
"""

import json
import sys
import tempfile
from pathlib import Path

import harness
from benchmarks.timing import check, timed
from harness.files import json_lines, read_json_lines


def main(data: str, folder: Path) -> bool:
    lookup = harness.run("cmu_dog", models=["lookup"], data=data, metrics=["em"], out=folder / "a")
    rows = read_json_lines(Path(lookup.systems[0].folders["predictions"], "predictions.jsonl"))
    examples, file = harness.load_suite("cmu_dog", data).split("test").examples, folder / "p.jsonl"
    pairs = zip(rows, examples, strict=True)
    file.write_bytes(json_lines(row | {"reference": each.references[0]} for row, each in pairs))

    peer = timed("benchmarks.peers.scoring", file)
    expected = json.loads(peer.output)
    options = ["--suite", "cmu_dog", "--data", data, "--out", folder / "b", "--json"]
    ours = timed("harness", "score", file, *options, *(f"--metric={name}" for name in expected))
    found = json.loads(ours.output)["systems"][0]["scores"]
    for name, run in (("peer", peer), ("harness score", ours)):
        print(f"{name}: {run.seconds:.1f} s, {run.gibibytes:.2f} GiB")
    gap = max(abs(found[name]["value"] - value) for name, value in expected.items())
    if gap > 1e-6:
        raise SystemExit(f"the scores differ by {gap}")
    return check("times the peer's speed, with equal scores", peer.seconds / ours.seconds, over=5)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not main(sys.argv[1], Path(scratch)))
