"""`harness score` on cmu_dog's test split, and on ten times as many different responses."""

from collections.abc import Iterator

import harness
from benchmarks.timing import Inputs, check, timed
from harness.files import json_lines


def tenfold(inputs: Inputs) -> Iterator[bool]:
    suite, folder = harness.load_suite(*inputs.suite("cmu_dog")), inputs.new_folder()
    pool = [each for name in ("test", "train", "valid") for each in suite.split(name).examples]
    size, runs = len(suite.split("test").examples), []
    for times in (1, 10):
        rows = []
        for number in range(times * size):
            # Past the data's end, a word of their own keeps the texts from hitting any cache.
            lap, example = number // len(pool), pool[number % len(pool)]
            texts = {
                "prediction": example.context.turns[-1].text,
                "reference": example.references[0],
            }
            names = {"id": f"{lap}-{example.id}", "conversation": f"{lap}-{example.conversation}"}
            rows.append(names | {key: text + " again" * lap for key, text in texts.items()})
        (file := folder / f"{times}.jsonl").write_bytes(json_lines(rows))
        runs.append(timed("harness", "score", file, "--out", folder / str(times), "--json"))
        print(f"  {len(rows):,} rows: {runs[-1].seconds:.1f} s, {runs[-1].gibibytes:.2f} GiB")
    once, tenfold = runs
    yield from [
        check("ten times the rows, times as long", tenfold.seconds / once.seconds, under=12),
        check("ten times the rows, GiB", tenfold.gibibytes, under=2),
    ]
