"""Write a release's small store, which every later release must open.

Usage, with that release installed: python tests/stores/freeze.py tests/stores/VERSION.zip
The ratings in it are made up.
"""

import csv
import json
import os
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import harness
from harness.engine.optimizer import Optimizer

SMALL = {"preset": "smoke", "device": "cpu", "floors": False, "metrics": ["f1", "ppl"]}
WORDS = "transformer,width=8,inner_width=8,precision=float32"
FITTED = "fitted=pointer,width=8,inner_width=8,precision=float32,end_penalty=fit,no_repeat_ngram=2"
FINISHED = [{"suite": "demo", "models": ["echo", WORDS]}]
INTERRUPTED = {"suite": "demo", "models": [f"{WORDS},steps=5,checkpoint_seconds=0"], **SMALL}


def stop_at_step_three(self, step, update=Optimizer.update):
    if step == 3:
        raise KeyboardInterrupt
    update(self, step)


def rate_and_rank():
    harness.export_sheets("sheets", suite="demo", models=["echo", WORDS], items=12, annotators=2)
    for path in Path("sheets").glob("*.csv"):
        header, *rows = csv.reader(path.open(encoding="utf-8-sig", newline=""))
        rows = [[*row[:-3], n % 3, n % 2, 1] for n, row in enumerate(rows)]
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([header, *rows])
    harness.add_entries(suite="demo")
    return harness.import_sheets("sheets").to_dict()["systems"]


def fit_and_sweep():
    options = SMALL | {"suite": "demo", "limit": 40, "out": "swept"}
    swept = harness.run(models=[FITTED], sweep={"beams": [1, 2]}, select="f1", **options)
    reply = harness.Chat("fitted", "Mars", store="swept").reply("How big is it?")
    return {"run": swept.to_dict(), "reply": reply}


def freeze():
    expected, runs = {"interrupted": INTERRUPTED}, list(FINISHED)
    runs.append({"suite": "demo_multidoc", "models": ["dpr,precision=float32"], "limit": 12})
    runs[-1]["metrics"] = ["mrr"]
    expected["runs"] = [harness.run(**SMALL | each).to_dict() for each in runs]
    expected["chat"] = [WORDS, harness.Chat(WORDS, "Mars").reply("How big is it?")]
    expected["ratings"] = rate_and_rank()
    expected["swept"] = fit_and_sweep()
    with patch.object(Optimizer, "update", stop_at_step_three), suppress(KeyboardInterrupt):
        harness.run(**INTERRUPTED)
    Path("expected.json").write_text(json.dumps(expected))
    for store in ("runs", "swept"):
        Path(store, "report.html").unlink()
        shutil.rmtree(f"{store}/locks")


if __name__ == "__main__":
    archive = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        freeze()
        shutil.make_archive(str(archive.with_suffix("")), "zip")
