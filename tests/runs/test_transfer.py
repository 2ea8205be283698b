import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.store.results import load_results
from harness.store.store import Store
from tests.support import stage_folders, to_run, write_code

TINY = {"preset": "smoke", "metrics": ["f1", "ppl", "output-ppl"], "floors": False, "limit": 40}


def run(*models, **options):
    return harness.run("demo", models=models, **TINY | options)


def table(store, **options):
    return harness.write_report(store, output="table.csv", **options).read_text()


@pytest.fixture
def export(cli):
    run("transformer", "echo", out="server")
    assert cli("store export server -o results.zip").status == 0
    return Path("results.zip")


def altered(export, change):
    with zipfile.ZipFile(export) as source, zipfile.ZipFile("altered.zip", "w") as copy:
        for name in source.namelist():
            copy.writestr(name, change(name, source.read(name)))
    return "altered.zip"


def test_an_export_has_no_weights_and_merges_beside_other_results(export):
    assert not [name for name in zipfile.ZipFile(export).namelist() if "/model/" in name]
    run("generic", "echo")
    assert [harness.merge_results(export), harness.merge_results(export)] == [1, 0]
    run("generic", out="server")
    assert table("runs") == table("server")
    assert to_run(run("transformer")) == {"transformer": []}


def test_merged_results_are_scored_and_reported_without_torch(export):
    program = """if True:
        import sys, harness
        harness.merge_results("results.zip", "laptop")
        harness.write_report("laptop")
        harness.write_report("laptop", metrics=["rouge-l", "output-ppl", "ppl"], output="new.csv")
        assert "torch" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)
    assert "<h2>Training</h2>" in Path("laptop/report.html").read_text()
    run("transformer", "echo", out="server", metrics=["rouge-l"])
    assert Path("new.csv").read_text() == table("server", metrics=["rouge-l", "output-ppl", "ppl"])


def test_work_that_needs_the_missing_weights_trains_again(export):
    harness.merge_results(export)
    here, there = (run("transformer,beams=2", out=out).systems[0] for out in ("runs", "server"))
    assert here.scores == there.scores
    assert (stage_folders(kind="train")[0] / "model" / "weights.safetensors").exists()


def test_two_results_of_one_key_both_survive_a_merge():
    write_code(
        "dice.py",
        """
        import uuid
        class Dice:
            def generate(self, contexts):
                return [str(uuid.uuid4()) for _ in contexts]
        """,
    )
    for out in ("runs", "server"):
        run("dice.py:Dice", out=out)
    harness.export_results("server", "dice.zip")
    assert harness.merge_results("dice.zip") == 1
    assert len(stage_folders(kind="generate")) == 2


def test_a_damaged_export_adds_nothing(cli, export):
    archive = altered(export, lambda name, content: content + b" " * ("predictions" in name))
    assert "has changed since it was written" in cli("store merge", archive).mistake
    Path("cut.zip").write_bytes(export.read_bytes()[:999])
    assert "cut.zip is not a file from" in cli("store merge cut.zip").mistake
    assert [path.name for path in Path("runs").iterdir()] == ["store.json"]


def test_an_export_cannot_write_outside_the_store(cli, export):
    shutil.unpack_archive(export, "unpacked")
    store = Store(Path("unpacked"))
    replace(load_results(store)[0], stages={"predictions": "../../x"}).save(store)
    escaping = shutil.make_archive("escaping", "zip", "unpacked")
    assert "is not the name of a stage" in cli("store merge", escaping).mistake
    with zipfile.ZipFile(export, "a") as packed:
        packed.writestr("../../x", "out")
    assert harness.merge_results(export) == 2
    assert not list(Path().rglob("x"))


def test_a_newer_format_is_refused(cli, export):
    Path("server/store.json").write_text('{"format": 2}')
    assert "upgrade harness" in cli("report server").mistake
