"""The manual's examples, run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import harness
from tests.studies import demo_examples
from tests.support import write_rows

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.S | re.M)


def shell(script):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_from_a_folder_of_markdown_to_a_report(tiny_chat_model):
    # The page's model is a download, so a tiny one takes its place.
    script = "".join(blocks("own-data.md", "sh")).replace(
        "HuggingFaceTB/SmolLM2-135M-Instruct", str(tiny_chat_model)
    )
    printed = shell(script)
    assert "helpdesk test: 4 examples" in printed
    page = Path("helpdesk.html").read_text("utf-8")
    assert all(name in page for name in ("extract", "bm25", "current", "hf:", "Sale items"))
    assert harness.compare_systems("echo", "extract", metrics="f1").comparisons[0].delta > 0


@pytest.fixture
def plug_ins():
    for source in blocks("own-models.md", "python"):
        Path(source.partition("\n")[0].removeprefix("# ")).write_text(source)
    return {
        re.search(r"(\w+)\.(py|jsonl)", each)[1]: each for each in blocks("own-models.md", "sh")
    }


def test_the_adapter(cli, plug_ins):
    assert len(Path("longest.py").read_text().splitlines()) <= 15
    (system,) = cli(plug_ins["longest"].removeprefix("harness"), "--json").json["systems"]
    assert system["name"] == "Longest,turns=2"
    assert system["scores"]["f1"]["value"] > 5


def test_the_trainable_network_learns_in_the_shared_vocabulary(cli, plug_ins):
    (system,) = cli(plug_ins["bag"].removeprefix("harness"), "--seed", 1, "--json").json["systems"]
    assert system["scores"]["ppl"]["value"] < 5
    assert system["checks"]["context-gain"]["low"] > 0
    assert system["scores"]["f1"]["value"] > 20
    ours = harness.run("demo", models="seq", preset="smoke", metrics="ppl", floors=False)
    assert system["scores"]["ppl"]["signature"] == ours["seq"].scores["ppl"].signature
    assert harness.Chat("Bag,beams=2", "Mars").reply("How big is it?")


def test_the_metric(cli, plug_ins):
    (system,) = cli(plug_ins["asks"].removeprefix("harness"), "--json").json["systems"]
    assert 0 < system["scores"]["asks.py:asks"]["low"] < 100


def test_the_metric_with_settings_and_the_suite(cli, plug_ins):
    found = cli(plug_ins["figures"].removeprefix("harness"), "--json").json
    (score,) = found["systems"][0]["scores"].values()
    assert (score["examples"], found["systems"][0]["examples"]) == (22, 360)
    (system,) = cli(plug_ins["quiz"].removeprefix("harness"), "--json").json["systems"]
    assert system["scores"]["em"]["value"] == 100


def test_the_gate(cli, plug_ins):
    for name, share in (("main", 1), ("branch", 2)):
        write_rows(
            f"{name}.jsonl",
            [
                {"id": e.id, "prediction": e.references[0] * (n % share == 0)}
                for n, e in enumerate(demo_examples())
            ],
        )
    assert cli(plug_ins["main"].removeprefix("harness")).status == 1
