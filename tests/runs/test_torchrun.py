"""Two processes under the real torchrun, against one."""

import json
import sys
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import harness
from harness.files import read_json, read_json_lines
from tests.isolation import isolated
from tests.support import write_code

TORCHRUN = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
# Adam would blow the rounding of a gradient that is nearly zero up to a whole step, so the rate is
# low. `fid`'s batch leaves one process without an example.
EXACT = {"dropout": 0, "precision": "float32", "learning_rate": 1e-4, "keep": "last"}
RETRIEVER = ",".join(f"retriever.{key}={value}" for key, value in EXACT.items())
RUNS = {
    "demo": ["transformer,batch_size=7,micro_batch=3"],
    "demo_multidoc": [
        "ance,batch_size=5,mine_every=2",
        f"fid,batch_size=1,{RETRIEVER}",
        f"emdr2,batch_size=3,{RETRIEVER}",
    ],
}
PROGRAM = """
import json, sys
import harness
from harness.process_group import ProcessGroup
from baselines.scratch.transformer import Transformer

seen, collate = [], Transformer.collate

def watching(self, items):
    if self.training:
        seen.extend([self.step, item.target.tokens.tolist()] for item in items)
    return collate(self, items)

Transformer.collate = watching
runs, exact, out = json.loads(sys.argv[1])
for suite, models in runs.items():
    result = harness.run(suite, models=models, settings=exact, preset="smoke", out=out,
                         floors=False, metrics=["f1", "ppl"], limit=150)
    json.dump(result.to_dict(), open(f"{out}-{suite}-{ProcessGroup.launched().rank}.json", "w"))
json.dump(seen, open(f"{out}-seen-{ProcessGroup.launched().rank}.json", "w"))
"""


def weights(folder):
    files = sorted(Path(folder, "model").rglob("*.safetensors"))
    return {
        (str(f.relative_to(folder)), name): e for f in files for name, e in load_file(f).items()
    }


def test_two_processes_give_the_weights_and_examples_of_one():
    write_code("program.py", PROGRAM)
    for out, launcher in (("one", [sys.executable]), ("two", TORCHRUN)):
        ended = isolated(*launcher, "program.py", json.dumps([RUNS, EXACT, out]))
        assert ended.returncode == 0, ended.stderr
    first, second, alone = (
        read_json(Path(f"{n}.json")) for n in ("two-seen-0", "two-seen-1", "one-seen-0")
    )
    assert sorted(first + second) == sorted(alone)
    assert (len(first), len(second)) == (4 * 8, 3 * 8)
    for suite in RUNS:
        one, two, other = (
            read_json(Path(f"{n}.json"))
            for n in (f"one-{suite}-0", f"two-{suite}-0", f"two-{suite}-1")
        )
        assert two == other
        for a, b in zip(one["systems"], two["systems"], strict=True):
            a, b = ({role: Path(each) for role, each in x["folders"].items()} for x in (a, b))
            assert read_json(b["training"] / "manifest.json")["facts"]["processes"] == 2
            ours, wanted = weights(b["training"]), weights(a["training"])
            torch.testing.assert_close(ours, wanted, atol=5e-5, rtol=0)
            gaps = torch.cat([(ours[name] - wanted[name]).abs().flatten() for name in ours])
            assert (gaps < 1e-6).float().mean() > 0.99
            logs = (
                [e["loss"] for e in read_json_lines(x["training"] / "log.jsonl")] for x in (a, b)
            )
            assert next(logs) == pytest.approx(next(logs), rel=1e-4)
            role = "predictions" if "predictions" in a else "evidence"
            rows = (read_json_lines(x[role] / "predictions.jsonl") for x in (a, b))
            found = (
                [(e["id"], e.get("prediction"), e.get("passages", [])[:1]) for e in x] for x in rows
            )
            assert next(found) == next(found)


def test_five_examples_give_five_predictions_and_one_table():
    Path("suite/documents").mkdir(parents=True)
    Path("suite/documents/fees.md").write_text("The fee is ten pounds.")
    for split, count in (("train", 9), ("valid", 2), ("test", 5)):
        talks = [
            [{"role": "user", "content": f"{split} {n}?"}, {"role": "assistant", "content": "ten"}]
            for n in range(count)
        ]
        lines = (json.dumps({"document": "fees", "messages": each}) for each in talks)
        Path(f"suite/{split}.jsonl").write_text("\n".join(lines))
    command = (
        "-m harness run --suite ./suite --model transformer,batch_size=8 --preset smoke --json"
    )
    ended = isolated(*TORCHRUN, *command.split())
    assert ended.returncode == 0, ended.stderr
    (system,) = json.loads(ended.stdout)["systems"]
    rows = read_json_lines(Path(system["folders"]["predictions"], "predictions.jsonl"))
    examples = harness.load_suite("./suite").split("test").examples
    assert [row["id"] for row in rows] == [each.id for each in examples]
    assert (len(rows), ended.stderr.count("Plan:")) == (5, 1)
