"""`harness score` beside the usual libraries on cmu_dog's test split, for one system and for ten.

The first system is `lookup`. Each other answers with its own run of training responses, so that
few outputs repeat. The peer needs NLTK's data: set NLTK_DATA.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import harness
from benchmarks.timing import Inputs, check, timed
from harness.files import json_lines
from harness.store.outputs import read_responses

_TARGETS = {1: 5, 10: 8}


def compare(systems: int, inputs: Inputs) -> Iterator[bool]:
    suite, data = inputs.suite("cmu_dog")
    folder = inputs.new_folder()
    files = _write_predictions(suite, data, systems, folder)
    peers = [timed("benchmarks.peers.scoring", file) for file in files]
    expected = [json.loads(each.output) for each in peers]
    options = [f"--suite={suite}", *([f"--data={data}"] if data else []), f"--out={folder}/runs"]
    options += [f"--metric={name}" for name in expected[0]]
    ours = timed("harness", "score", *files, *options, "--json")
    found, seconds = json.loads(ours.output)["systems"], sum(each.seconds for each in peers)
    print(f"  peer: {seconds:.1f} s, {max(each.gibibytes for each in peers):.2f} GiB")
    print(f"  ours: {ours.seconds:.1f} s, {ours.gibibytes:.2f} GiB")
    gap = max(
        abs(system["scores"][name]["value"] - value)
        for system, wanted in zip(found, expected, strict=True)
        for name, value in wanted.items()
    )
    if gap > 1e-6:
        raise SystemExit(f"the scores differ by {gap}")
    what = f"scoring {systems}: times the peer, with equal scores"
    yield check(what, seconds / ours.seconds, over=_TARGETS[systems])


def _write_predictions(suite: str, data: str | None, systems: int, folder: Path) -> list[Path]:
    dataset = harness.load_suite(suite, data)
    examples = dataset.split("test").examples
    said = [each.references[0] for each in dataset.split("train").examples]
    lookup = harness.run(suite, models=["lookup"], data=data, metrics=["em"], out=folder / "lookup")
    outputs = [list(read_responses(Path(lookup.systems[0].folders["predictions"])).values())]
    for start in range(0, (systems - 1) * len(examples), len(examples)):
        outputs.append([said[(start + n) % len(said)] for n in range(len(examples))])
    files = [folder / f"system-{number}.jsonl" for number in range(systems)]
    for file, texts in zip(files, outputs, strict=True):
        rows = (
            {"id": each.id, "prediction": text, "reference": each.references[0]}
            for each, text in zip(examples, texts, strict=True)
        )
        file.write_bytes(json_lines(rows))
    return files
