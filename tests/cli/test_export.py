import io
import json
import shutil
from pathlib import Path

import pytest
import pytrec_eval

import harness
from harness.store.outputs import read_responses
from tests.multidoc import document, write_corpus
from tests.support import values, write_rows

MODELS = ["bm25_official", "reranker", "reader", "g4_plus", "rag", "gold=reader,oracle=passage"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    out = tmp_path_factory.mktemp("store")
    return harness.run("demo_multidoc", models=MODELS, preset="smoke", out=out)


@pytest.fixture(autouse=True)
def _store(result, _own_folder):
    shutil.copytree(Path(result.report).parent, "runs")


def examples():
    return harness.load_suite("demo_multidoc").split("test").examples


def save(name, rows):
    Path(name).write_text(json.dumps(rows, indent=4))
    return name


def inputs(count=6):
    return [
        {
            "id": each.id,
            "ground_doc_id": "a document that must not be used",
            "dial": [{"role": turn.speaker, "utterance": turn.text} for turn in each.context.turns],
        }
        for each in examples()[:count]
    ]


@pytest.mark.parametrize("name", ["bm25_official", "reranker", "g4_plus", "rag", "gold"])
def test_trec_eval_gives_our_scores(cli, result, name):
    assert cli(f"export trec {name} -o run.trec --qrels gold.qrels").status == 0
    run = pytrec_eval.parse_run(Path("run.trec").read_text().splitlines())
    qrels = pytrec_eval.parse_qrel(Path("gold.qrels").read_text().splitlines())
    theirs = pytrec_eval.RelevanceEvaluator(qrels, {"success", "recip_rank"}).evaluate(run).values()
    ours = values(result[name])
    for k in (1, 5, 10):
        assert 100 * sum(each[f"success_{k}"] for each in theirs) / 96 == pytest.approx(
            ours[f"recall@{k}"]
        )
    reciprocal = sum(each["recip_rank"] * each["success_10"] for each in theirs)
    assert 100 * reciprocal / 96 == pytest.approx(ours["mrr"])


def test_a_submission_scores_as_its_system_did(cli, result):
    cli("export dialdoc reader -o mine.json")
    assert json.loads(Path("mine.json").read_text())[0].keys() == {"id", "utterance", "grounding"}
    references = [
        {"id": e.id, "utterance": e.references[0], "grounding": e.grounding.text}
        for e in examples()
    ]
    for against in ("--suite demo_multidoc", f"--references {save('gold.json', references)}"):
        scored = cli(f"score mine.json {against} --json").json
        assert scored["resampled"] == "conversations"
        for metric in ("total", "grounding-f1", "grounding-em"):
            found, wanted = scored["systems"][0]["scores"][metric], result["reader"].scores[metric]
            assert (found["value"], found["low"]) == pytest.approx((wanted.value, wanted.low))


def test_a_submission_for_one_of_the_two_tasks_or_some_of_the_ids(cli):
    part = examples()[:9]
    save("spans.json", [{"id": e.id, "utterance": "", "grounding": e.grounding.text} for e in part])
    save("ids.json", [{"id": e.id, "utterance": "", "grounding": ""} for e in part[::-1]])
    assert "lacks ids" in cli("score spans.json --suite demo_multidoc").mistake
    assert "no utterance or grounding" in cli("score ids.json --suite demo_multidoc").mistake
    scored = cli("score spans.json --suite demo_multidoc --ids ids.json --json").json
    assert scored["partial"]
    assert {n: s["value"] for n, s in scored["systems"][0]["scores"].items()} == {
        "grounding-f1": 100,
        "grounding-em": 100,
    }
    cli("export dialdoc reader --inputs ids.json -o mine.json")
    assert [row["id"] for row in json.loads(Path("mine.json").read_text())] == [
        e.id for e in part[::-1]
    ]


def test_an_exports_gold_is_never_scored_as_a_prediction(cli):
    rows = [
        json.loads(line) | {"prediction": "x"}
        for line in cli("data export --suite demo_multidoc").out.splitlines()
    ]
    scores = harness.score(write_rows("mine.jsonl", rows), suite="demo_multidoc")["mine"].scores
    assert {"recall@1", "grounding-f1"}.isdisjoint(scores)


@pytest.mark.parametrize("name", ["reader", "g4_plus", "rag", "extract"])
def test_a_stored_pipeline_answers_the_tasks_inputs_as_it_did_in_its_run(cli, name):
    assert (
        cli(f"export dialdoc {name} --inputs {save('in.json', inputs())} -o live.json").status == 0
    )
    cli(f"export dialdoc {name} -o stored.json")
    assert (
        json.loads(Path("live.json").read_text()) == json.loads(Path("stored.json").read_text())[:6]
    )


def test_unseen_documents(cli):
    write_corpus([document("new", ("Masks", ["Wear one indoors. "]))])
    save("in.json", inputs(1))
    cli(
        "export dialdoc reader --inputs in.json --documents data/multidoc2dial_doc.json -o out.json"
    )
    assert json.loads(Path("out.json").read_text())[0]["grounding"] == "Wear one indoors."


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("trec echo", "ranks no passages"),
        ("trec raeder", "did you mean 'reader'"),
        ("dialdoc reranker", "only ranks passages"),
        ("dialdoc gold", "given gold evidence"),
        ("dialdoc lookup --inputs in.json", "does not save what it learns"),
        ("dialdoc reader --inputs bad.json", "item 1, turn 1: the role is 'bot'"),
        ("dialdoc reader --inputs ids.json", "not run on: 'x_1'"),
    ],
)
def test_mistakes(cli, command, said):
    save("in.json", inputs())
    save("bad.json", [{"id": "a", "dial": [{"role": "bot", "utterance": ""}]}])
    save("ids.json", [{"id": "x_1"}])
    assert said in cli(f"export {command} -o out").mistake
    assert not Path("out").exists()


def test_chat_cites_its_passage(cli, result, monkeypatch):
    first = examples()[0]
    typed = io.TextIOWrapper(io.BytesIO(f"{first.context.turns[0].text}\n/next\n".encode()))
    monkeypatch.setattr("sys.stdin", typed)
    outcome = cli("chat reader")
    reply, citation = outcome.out.splitlines()
    assert reply == read_responses(Path(result["reader"].folders["predictions"]))[first.id]
    assert "has no sections" in outcome.err
    talk = harness.Chat("reader")
    talk.reply(first.context.turns[0].text)
    assert reply in talk.cited.passage.text
    assert f"[{talk.cited.passage.document}, passage {talk.cited.passage.id}]" in citation
    assert "takes no document" in cli("chat g4_plus --document Mars").mistake


def test_a_pipelines_results_move_to_another_store(cli):
    cli("store export runs -o results.zip")
    cli("store merge results.zip --out laptop")
    assert cli("report laptop --metric doc-bleu --metric doc-recall -o table.md").status == 0
    assert "Doc R@5" in Path("table.md").read_text()
    assert "without weights" in cli("chat g4_plus --store laptop").mistake
