import re
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

import harness
from harness.systems.selection import SYSTEMS
from tests.support import write_code, write_rows


def test_the_default_line_up_prints_the_json_result(cli):
    result = cli("run --suite demo --preset smoke --limit 30 --json").json
    systems = {system["name"]: system for system in result["systems"]}
    assert (result["suite"], result["split"], result["partial"]) == ("demo", "test", True)
    assert list(systems)[:4] == ["echo", "generic", "lookup", "extract"]
    assert systems["triple_channel"]["preset"] == "smoke"
    assert list(systems["triple_channel"]["scores"]) == result["metrics"]
    assert "ppl" not in systems["echo"]["scores"]
    bleu = systems["echo"]["scores"]["bleu-1"]
    assert bleu["low"] < bleu["value"] < bleu["high"]
    assert bleu["signature"].startswith("bleu-1|tok:13a|case:lower|")
    gap = result["comparisons"][0]
    assert (gap["a"], gap["b"], gap["metric"]) == ("echo", "generic", "bleu-1")
    assert gap["delta"] == bleu["value"] - systems["generic"]["scores"]["bleu-1"]["value"]
    assert 0 <= gap["p_uncorrected"] <= gap["p"] <= 1


def test_the_report_adds_the_floors_to_a_named_model(cli):
    outcome = cli("run --suite demo --model transformer --preset smoke --limit 30 --metric f1")
    assert "transformer (smoke)" in outcome.out
    assert "Partial result" in outcome.out
    table, _, summary = outcome.out.partition("From the report, which has all 5 systems")
    assert "lookup" not in table
    assert "behind lookup" in summary
    assert "lookup" in Path("runs/report.html").read_text()


def test_a_dry_run_prints_the_plan_and_writes_nothing(cli):
    outcome = cli("run --suite demo --device cpu --dry-run")
    assert "transformer at quick: train, fit-length, generate, likelihood, score" in outcome.out
    assert list(Path().iterdir()) == []


def test_flags_override_a_configuration_file(cli):
    Path("lab").mkdir()
    write_code(
        "lab/run.toml",
        """
        suite = "demo"
        model = ["small=transformer,layers=2", "echo"]
        preset = "smoke"
        metric = "f1"
        limit = 9
        out = "store"
        floors = false
        [set]
        layers = 3
        steps = 2
        width = 8
        """,
    )
    result = cli("run --config lab/run.toml --limit 18 --set steps=3 --json").json
    assert [(s["name"], s["examples"]) for s in result["systems"]] == [("small", 18), ("echo", 18)]
    page = Path("lab/store/report.html").read_text()
    assert "--set layers=2 --set steps=3 --set width=8" in page


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run", "name a suite with --suite"),
        ("run --suite cmudog", "did you mean 'cmu_dog'?"),
        ("run --suite demo --model tripple", "unknown model 'tripple'"),
        ("run --suite demo --model echo,generic", "repeat the option"),
        ("run --suite demo --model echo,layers=2", "unknown setting of echo"),
        ("run --suite demo --model gone.py:Model", "gone.py does not load"),
        ("run --suite demo --model json:JSONDecoder", "must be a class with a method generate"),
        ("run --suite demo --set layer=2", "did you mean 'layers'?"),
        ("run --suite demo --set layers=two", "layers cannot be 'two'"),
        ("run --suite demo --set layers", "is not KEY=VALUE"),
        ("run --suite demo --set precision=half", "precision cannot be 'half'"),
        ("run --suite demo --model transformer --set heads=7", "must be a multiple of heads"),
        ("run --suite demo --metric bleu4", "did you mean 'bleu-4'?"),
        ("run --suite demo --metric f1,tokenizer=zh", "has no settings"),
        ("run --suite demo --suite cmu_dog", "--suite takes one value"),
        ("data stats --suite=demo --suite cmu_dog", "--suite takes one value"),
        ("run --suite demo --metric bleu-1,tokenizer=moses", "cannot be 'moses'"),
        ("run --suite demo --preset fast", "preset cannot be 'fast'"),
        ("run --suite demo --split tst", "did you mean 'test'?"),
        ("run --suite demo --limit 0", "limit cannot be 0"),
        ("run --suite demo --limit many", "--limit"),
        ("run --suite demo --seed -1", "seeds cannot be -1"),
        ("run --suite demo --device gpu", "use auto, cpu, cuda or cuda:N"),
        ("run --suite demo --device cuda:99", "use --device cpu"),
        ("run --suite demo --data x", "leave out --data"),
        ("run --suite demo --out a.jsonl", "a.jsonl is a file"),
        ("run --config a.jsonl", "is not valid TOML"),
        ("run --config gone.toml", "cannot read gone.toml"),
        ("run --sute demo", "--suite"),
        ("score a.jsonl --metric doc-bleu", "needs the documents"),
        ("score a.jsonl --metric output-ppl", "needs a training split"),
        ("score a.jsonl --suite demo --references a.jsonl", "not both"),
        ("score a.jsonl --split test", "name it with --suite"),
        ("score .", "cannot read ."),
        ("report", "runs is not a store"),
        ("list model", "did you mean 'models'?"),
        ("data show --suite demo nothing", "'nothing' is not an id"),
        ("data stats", "--suite"),
        ("train", "No such command"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(cli, command, message):
    write_rows("a.jsonl", [{"prediction": "a", "reference": "b"}])
    assert message in cli(command).mistake
    assert not Path("runs").exists()


def test_meteor_java_without_java_is_refused_before_any_work(cli, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "meteor-1.5 needs" in cli("run --suite demo --metric meteor-1.5").mistake


def test_a_broken_plug_in_names_itself_and_stops_no_other(cli, monkeypatch):
    broken = EntryPoint("broken", "no_such_module:thing", "harness.models")
    monkeypatch.setitem(SYSTEMS._entry_points, "broken", broken)
    listed = {row["name"]: row["description"] for row in cli("list models --json").json}
    assert "no_such_module" in listed["broken"]
    assert listed["echo"] == "Repeats the last message"
    assert "no_such_module" in cli("run --suite demo --model broken").mistake


def test_data_show_and_stats(cli):
    assert "reference, from reader:" in cli("data show --suite demo test-003_1").out
    assert cli("data stats --suite demo --json").json["splits"]["test"]["examples"] == 360


def test_only_networks_import_torch():
    write_rows("a.jsonl", [{"prediction": "a", "reference": "b"}])
    program = """if True:
        import sys
        from harness.cli.main import main
        for line in ["list", "score a.jsonl", "report", "run --suite demo --model lookup"]:
            assert main(line.split()) == 0
            assert "torch" not in sys.modules, line
    """
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)


def test_harness_never_imports_baselines():
    sources = Path(harness.__file__).parent.rglob("*.py")
    naming = re.compile(r"(import|from) baselines|[\"']baselines[\"'.:]")
    assert not [path for path in sources if naming.search(path.read_text())]


def test_every_public_name_resolves():
    assert [getattr(harness, name).__name__ for name in harness.__all__] == harness.__all__


def test_the_report_is_refreshed_after_each_model(cli):
    write_code(
        "peek.py",
        """
        from pathlib import Path

        class Peek:
            def generate(self, contexts):
                Path("seen.html").write_text(Path("runs/report.html").read_text())
                return ["" for _ in contexts]
        """,
    )
    cli("run --suite demo --model bctce --model peek.py:Peek --preset smoke --limit 9 --metric f1")
    seen = Path("seen.html").read_text()
    assert [name in seen for name in ("lookup", "bctce", "Peek")] == [True, True, False]


def test_a_reconstruction_is_marked_wherever_it_appears(cli):
    outcome = cli(
        "run --suite demo --model bctce --preset smoke --limit 18 --metric ppl --metric f1"
    )
    texts = [outcome.out, outcome.err.split("Report so far")[0], cli("list models").out]
    texts += [harness.write_report(output=f"t.{form}").read_text() for form in ("md", "tex", "csv")]
    unwrapped = [text.replace("bctce\n", "bctce") for text in texts]
    lines = [line for text in unwrapped for line in text.splitlines() if "bctce" in line]
    assert all("bctce" in text for text in texts)
    assert all(re.search("reconstruction|†|dagger", line) for line in lines)
    page = Path("runs/report.html").read_text()
    assert not re.search(r'[>"]bctce(?!†|</a> <span class="tags">.*reconstruction)', page)


def test_several_seeds_show_as_mean_and_deviation(cli):
    command = (
        "run --suite demo --model seq --preset smoke --limit 18 --metric ppl --seed 1 --seed 2"
    )
    text, ppl = cli(command).out, cli(command, "--json").json["systems"][0]["scores"]["ppl"]
    shown = f"{ppl['value']:.2f} ± {ppl['sd']:.2f}"
    assert "2 seeds" in text
    assert shown in text
    assert shown in Path("runs/report.html").read_text()


def test_cut_inputs_and_outputs_are_counted(cli):
    command = "run --suite demo --model seq,output_tokens=1,turn_tokens=1 --preset smoke --limit 18"
    (system,) = cli(command, "--no-floors", "--json").json["systems"]
    assert (system["counts"]["cut-turn"], system["shares"]["hit-limit"]) == (18, 100)
    assert "hit-limit" in Path("runs/report.html").read_text()
