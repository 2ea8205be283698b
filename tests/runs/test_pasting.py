from pathlib import Path

import pytest

import harness
from harness.analysis.ranking import rankings
from harness.store.outputs import read_predictions
from tests.stand_ins import stand_in_for_the_default_models
from tests.support import write_code, write_rows

READ = ["Gate 1 opens at nine.", "Dogs are welcome."]


@pytest.fixture(autouse=True)
def _models(monkeypatch):
    stand_in_for_the_default_models(monkeypatch)


def log(name, response):
    rows = [
        {"id": str(n), "question": f"When does gate {n} open?", "response": response}
        | {"contexts": READ if n else []}
        for n in range(4)
    ]
    return write_rows(name, rows)


def test_pasting_stands_beside_a_log_and_does_not_lead(cli):
    result = harness.score(log("bot.jsonl", "Tickets cost 12 dollars."))
    bot, paste = result.systems
    said = [row["prediction"] for row in read_predictions(Path(paste.folders["predictions"]))]
    assert said == ["", *[READ[0]] * 3]
    assert paste.floor
    assert paste.scores["faithfulness"].value == 100 > bot.scores["faithfulness"].value
    assert any("No floor is marked" in note for note in result.notes)
    printed = cli("score bot.jsonl", log("other.jsonl", "It opens at nine.")).out
    assert "*" not in "".join(line for line in printed.splitlines() if line.startswith("paste"))
    cli("report -o scores.md")
    assert Path("scores.md").read_text().count("| paste") == 1


def test_there_is_no_floor_without_faithfulness():
    result = harness.score(log("bot.jsonl", "At nine."), metrics=["refusal"])
    assert [each.name for each in result.systems] == ["bot"]


def test_a_report_that_asks_for_faithfulness_adds_the_floor_and_stores_no_result():
    harness.score(log("bot.jsonl", "At nine."), metrics=["refusal"])
    for floors in (True, False):
        table = harness.write_report(output="a.md", metrics=["faithfulness"], floors=floors)
        assert ("| paste" in table.read_text()) == floors
    assert "paste" not in harness.write_report(output="a.md").read_text()


@pytest.mark.parametrize("floors", [True, False])
def test_a_run_pastes_what_its_system_read(floors):
    write_code(
        "bot.py",
        f"""
        import harness

        class Bot:
            def generate(self, contexts):
                return [harness.Prediction("At ten.", contexts={READ}) for _ in contexts]
        """,
    )
    result = harness.run(
        "demo", models="bot.py:Bot", metrics="faithfulness", limit=9, floors=floors
    )
    assert ("The first context that Bot read" in Path(result.report).read_text()) == floors


def test_a_users_system_that_pastes_does_not_lead_on_faithfulness():
    result = harness.score([log("bot.jsonl", "At ten."), log("copy.jsonl", " ".join(READ))])
    assert result["copy"].scores["faithfulness"].value > result["bot"].scores["faithfulness"].value
    (ranking,) = rankings(result, "faithfulness")
    assert [each.name for each in ranking.contenders] == ["bot"]
    assert any("copy cannot lead on faithfulness: 75%" in note for note in result.notes)


def test_nor_does_a_pipeline_that_pastes_its_passage_without_saying_what_it_read():
    write_code(
        "bot.py",
        """
        class Pastes:
            uses_retriever = True

            def generate(self, contexts):
                return [each.retrieved[0].passage.text for each in contexts]

        class Answers(Pastes):
            def generate(self, contexts):
                return ["Tickets cost 12 dollars." for _ in contexts]
        """,
    )
    models = ["bot.py:Pastes,retriever=bm25", "bot.py:Answers,retriever=bm25"]
    result = harness.run("demo_multidoc", models=models, metrics="faithfulness", limit=9)
    pastes, answers = result.systems
    assert pastes.scores["faithfulness"].value > answers.scores["faithfulness"].value
    assert pastes.shares["pasted"] == 100
    assert rankings(result, "faithfulness")[0].contenders == [answers]


def test_answers_in_another_language_are_said_to_need_another_model():
    rows = [
        {"question": "Wann?", "id": n, "response": f"Tor {n} öffnet erst morgen um neun Uhr früh."}
        for n in range(40)
    ]
    german = write_rows("de.jsonl", [row | {"contexts": READ} for row in rows])
    assert any("de does not answer in English" in note for note in harness.score(german).notes)
    assert not any("English" in note for note in harness.score(log("en.jsonl", "At ten.")).notes)
