import io
from pathlib import Path

import pytest

import harness
from harness.files import read_json_lines
from tests.support import write_code

PARROT = """
    class Parrot:
        def fit(self, training):
            self.word = "learned"

        def save(self, folder):
            (folder / "word").write_text(self.word)

        def load(self, folder):
            self.word = (folder / "word").read_text()

        def generate(self, contexts):
            c, n = contexts[0], len(contexts)
            return [f"{self.word} {c.document.id} {len(c.turns)} {c.turns[-1].text}"] * n
"""


def run(*models, **options):
    return harness.run(
        "demo", models=models, preset="smoke", metrics=["f1"], floors=False, **options
    )


@pytest.fixture
def chat(cli, monkeypatch):
    def typed(command, *lines):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\n".join(lines).encode())))
        return cli(f"chat {command}")

    return typed


@pytest.mark.parametrize("name", ["triple_channel", "d3g"])
def test_a_stored_network_answers_as_it_did_in_its_run(chat, name):
    (system,) = run(name, settings={"steps": 60}).systems
    stored = read_json_lines(Path(system.folders["predictions"], "predictions.jsonl"))[0]
    opening = harness.load_suite("demo").split("test").examples[0].context.turns[0].text
    for place in (name, "runs", system.folders["training"]):
        outcome = chat(f"{place} --document mercury", opening)
        assert outcome.out == stored["prediction"] + "\n"
        assert ("reconstruction" in outcome.err) == (name == "d3g")


def test_history_documents_and_commands(chat):
    write_code("parrot.py", PARROT)
    run("parrot.py:Parrot")
    Path("mine.txt").write_text("My own page.")
    lines = ["a", "", "/next", "b", "/document nowhere", "/what", "/reset", "/document mine.txt"]
    outcome = chat("Parrot --document Mars", *lines, "c", "/next", "/quit", "d")
    expected = ["learned Mars_0 1 a", "learned Mars_1 3 b", "learned mine.txt 1 c"]
    assert (outcome.status, outcome.out.splitlines()) == (0, expected)
    assert outcome.err.count("error:") == 3


def test_mistakes(chat):
    assert "is not a store" in chat("seq").mistake
    run("echo")
    assert "has no trained model" in chat("echo").mistake
    write_code("parrot.py", PARROT)
    run("parrot.py:Parrot", "seq")
    assert "did you mean 'seq'" in chat("sek").mistake
    assert "name a model of runs" in chat("runs").mistake
    assert "one of Earth, Jupiter" in chat("seq").mistake
    assert "did you mean 'Mars'" in chat("seq --document marz").mistake
    write_code("parrot.py", PARROT.replace("learned", "edited"))
    assert "code has changed" in chat("Parrot --document Mars").mistake
    harness.export_results("runs", "a.zip")
    harness.merge_results("a.zip", "laptop")
    assert "without weights" in chat("seq --store laptop --document Mars").mistake
