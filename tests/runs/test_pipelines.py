import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import harness
from harness.engine import backbone_files
from harness.engine.tiny_backbones import tiny_backbone
from harness.store.outputs import read_predictions
from harness.suites import catalog
from harness.suites.demo_multidoc import DEMO_MULTIDOC
from tests.support import stage_folders, to_run, values, write_code

SMOKE = "run --suite demo_multidoc --preset smoke --no-floors"


def run(*models, **options):
    options = {"metrics": ["f1", "recall@1", "grounding-em"], "floors": False} | options
    return harness.run("demo_multidoc", models=models, preset="smoke", **options)


def trainings():
    manifests = [
        json.loads((each / "manifest.json").read_text()) for each in stage_folders(kind="train")
    ]
    return [each["identity"]["model"]["code"][0].rpartition(":")[2] for each in manifests]


def rows(system, role):
    return read_predictions(Path(system.folders[role]))


def test_all_variants_together_train_each_retriever_and_reader_once():
    variants = [
        "g4_base",
        "g4_concat",
        "g4_fin",
        "g4_nbest",
        "g4_aug",
        "g4",
        "g4_reject",
        "g4_plus",
    ]
    result = run("fid", *variants, limit=8)
    trained = trainings()
    assert trained.count("DenseRetriever") == 2  # dpr and ance
    assert trained.count("Reader") == 2  # with and without rejection
    assert trained.count("Reranker") == 1
    assert len({result[name].folders["training"] for name in variants}) == 8
    alone = run("dpr", "ance", "hybrid", "reader", "reader_reject", "g4,beams=2", limit=8)
    assert trainings() == trained
    assert alone["reader"].folders["evidence"] == result["g4_base"].folders["evidence"]


@pytest.fixture
def no_hub(monkeypatch):
    """Every backbone exists, and says nothing of itself."""
    for name, answer in (("revision", "1"), ("configuration", {}), ("side_file", None)):
        monkeypatch.setattr(backbone_files, name, lambda *_, answer=answer, **__: answer)


def test_the_default_line_up_depends_on_the_preset(no_hub):
    def names(preset):
        return [
            each.name for each in harness.run("demo_multidoc", preset=preset, dry_run=True).plan
        ]

    floors = ["echo", "generic", "lookup", "extract"]
    assert names("quick") == [*floors, "rag", "fid", "g4_base"]
    table = {"rag", "emdr2", "fid", "g4_base", "g4_fin", "g4_aug", "g4"}
    assert set(names("standard")) == {*floors, *table, "g4_plus"}


def test_quick_has_one_dense_retriever(no_hub):
    from harness.systems.selection import choose

    keys = {
        repr(
            choice.variants("quick", [1], "cpu")[0].components["retriever"].identity(decoding=False)
        )
        for choice in choose(DEMO_MULTIDOC.models, {})
    }
    assert len(keys) == 1


def _with_wrong_gold(path):
    """The demo, each test example having the gold labels and reference of another."""
    data = DEMO_MULTIDOC.load(path)
    test = data.split("test")
    others = iter(test.examples[::-1])
    wrong = test.with_examples(
        lambda each: replace(next(others), context=each.context, conversation=each.conversation)
    )
    return replace(data, builders={**data.builders, "test": lambda: wrong})


def test_gold_never_reaches_a_system_outside_the_oracle_setting(monkeypatch):
    honest = [
        "extract",
        "bm25",
        "ance",
        "reranker",
        "reader_reject",
        "first_span",
        "rag",
        "emdr2",
        "g4_plus",
    ]
    oracles = ["reader,oracle=passage", "g4_base,oracle=span", "rag,oracle=passage"]
    before = run(*honest, *oracles, limit=96)
    changed = replace(DEMO_MULTIDOC, load=_with_wrong_gold)
    monkeypatch.setattr(catalog.SUITES, "get", lambda name: changed)
    after = run(*honest, *oracles)
    assert after.fingerprint != before.fingerprint
    for name in [*honest, *oracles]:
        roles = {"predictions", "evidence"} & before[name].folders.keys()
        same = all(rows(before[name], role) == rows(after[name], role) for role in roles)
        assert same == (name in honest), name


def test_a_context_holds_nothing_of_the_gold():
    for example in harness.load_suite("demo_multidoc").split("test").examples:
        context = example.context
        assert (context.document, context.retrieved) == (None, ())
        assert {turn.document for turn in context.turns} == {None}


def test_the_oracle_supplies_the_gold_to_the_same_trained_models(cli):
    result = run("g4_base", "p=g4_base,oracle=passage", "s=g4_base,oracle=span", "reader")
    assert len(trainings()) == 3
    assert values(result["p"])["recall@1"] > 90 > values(result["g4_base"])["recall@1"]
    assert values(result["s"])["grounding-em"] == 100 > values(result["p"])["grounding-em"]
    shown = cli(
        SMOKE, "--model", "reader", "--model", "s=g4_base,oracle=span", "--metric", "grounding-em"
    ).out
    assert "s (smoke, oracle span)" in shown
    assert "*100" not in shown


def test_scores_split_by_domain_and_by_whether_the_gold_passage_was_retrieved():
    result = run("reader,retriever=bm25,passages=5", "bm25", metrics=["f1", "recall@5"])
    reader = result.systems[0]
    assert set(reader.slices["domain"]) == {"leisure", "permits", "travel"}
    found, missed = (reader.slices["gold passage"][each] for each in ("retrieved", "missed"))
    assert 100 * found.examples / 96 == pytest.approx(values(reader)["recall@5"])
    assert found.examples + missed.examples == 96
    whole = (
        found.examples * found.scores["f1"].value + missed.examples * missed.scores["f1"].value
    ) / 96
    assert whole == pytest.approx(values(reader)["f1"])
    assert "f1" not in result["bm25"].scores
    assert "gold passage" not in result["bm25"].slices


def test_a_stages_settings_reach_it_wherever_it_runs():
    Path("run.toml").write_text("[set]\nretriever.steps = 2\n")
    result = run("dpr", "reader", config="run.toml")
    assert (result["dpr"].overrides, result["reader"].overrides) == (
        {"steps": 2},
        {"retriever.steps": 2},
    )
    assert result["dpr"].folders["training"] == result["reader"].folders["retriever-training"]
    plan = to_run(
        run("reader,retriever.steps=3", "fid,passages=60,retriever.steps=2", dry_run=True)
    )
    assert plan["reader,retriever.steps=3"] == ["train retriever", "retrieve", "read", "score"]
    assert "train retriever" not in plan["fid,passages=60,retriever.steps=2"]


def test_earlier_stages_supply_as_many_passages_as_the_generator_takes():
    first = rows(run("g4_base,passages=3", limit=4).systems[0], "evidence")[0]
    assert len(first["spans"]) == 3


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ("--model fid,retriever=reader", "reader is not a retriever; use ance, bm25"),
        ("--model fid,retriever=bm52", "did you mean 'bm25'"),
        ("--model fid,retriever.step=1", "did you mean 'retriever.steps'"),
        ("--model fid --set reader.steps=1", "unknown setting 'reader.steps'"),
        ("--model fid,oracle=span", "needs a system with a reader"),
        ("--model rag,retriever=bm25", "needs a dense one, not bm25"),
        ("--model triple_channel,retriever=none", "reads one given document"),
        ("--model t5,retriever=none", "set its retriever"),
        ("--model fid --suite demo", "needs passages to retrieve"),
        ("--model echo --suite demo --metric mrr", "needs gold groundings"),
        ("--model reader,input_tokens=600", "backbone takes 512"),
        ("--model dpr --model reader,backbone=./absent", "./absent is not a folder"),
        ("--model dpr --model reader,backbone=tiny-t5", "needs an encoder"),
        ("--model dpr --model g4,backbone=tiny-encoder", "needs an encoder-decoder"),
    ],
)
def test_mistakes_are_named_before_any_training(cli, more, said):
    run = "run --preset smoke --no-floors" if "--suite" in more else SMOKE
    assert said in cli(f"{run} {more}").mistake
    assert not Path("runs").exists()


def test_a_backbone_that_the_hub_does_not_give(cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    line = cli(f"{SMOKE} --model g4,reader.backbone=nobody/nothing").mistake
    assert "nobody/nothing is not a folder here" in line


@pytest.mark.parametrize(
    ("file", "content", "said"),
    [
        ("model.safetensors", None, "has no weights"),
        ("tokenizer.json", None, "has no tokeniser"),
        ("model.safetensors", "cut off", "does not load"),
        ("config.json", '{"model_type": "roberta"}', "its weights lack"),
    ],
)
def test_a_damaged_backbone_folder(cli, file, content, said):
    path = Path(shutil.copytree(tiny_backbone("tiny-encoder"), "mine"), file)
    path.write_text(content) if content else path.unlink()
    assert said in cli(f"{SMOKE} --model reader,backbone=mine").mistake


def test_changed_weights_at_the_same_path_are_a_cache_miss():
    weights = Path(shutil.copytree(tiny_backbone("tiny-encoder"), "mine"), "model.safetensors")
    run("dpr,backbone=mine,tune=false")
    assert not any(to_run(run("dpr,backbone=mine,tune=false", dry_run=True)).values())
    weights.write_bytes(weights.read_bytes()[:-4] + b"\0\0\x80\x3f")
    assert all(to_run(run("dpr,backbone=mine,tune=false", dry_run=True)).values())


def test_a_users_class_can_rank_and_can_be_a_pipelines_retriever():
    write_code(
        "first.py",
        """
        from harness import Prediction

        class First:
            def generate(self, contexts):
                return [Prediction("hi", passages=list(each.collection)[:9]) for each in contexts]
        """,
    )
    result = run(
        "first.py:First",
        "span=first_span,retriever=first.py:First",
        metrics=["recall@5", "grounding-f1"],
    )
    assert values(result["First"]) == {"recall@5": values(result["span"])["recall@5"]}
    assert values(result["span"])["recall@5"] > 0


def test_a_wrong_passage_of_the_right_document_counts_only_for_doc_recall():
    examples = harness.load_suite("demo_multidoc").split("test").examples
    with Path("near.jsonl").open("w") as file:
        for each in examples:
            (gold,) = each.grounding.passages
            neighbour = gold - gold % 3 + (gold + 1) % 3
            print(json.dumps({"id": each.id, "passages": [neighbour, gold]}), file=file)
    found = values(harness.score("near.jsonl", suite="demo_multidoc")["near"])
    assert (found["recall@1"], found["doc-recall@1"], found["recall@5"], found["mrr"]) == (
        0,
        100,
        100,
        50,
    )
    assert {"f1", "grounding-f1"}.isdisjoint(found)


def test_single_document_generators(cli):
    result = cli("run --suite demo --preset smoke --model t5 --model bart --limit 20 --json").json
    assert all(each["scores"]["ppl"]["value"] > 1 for each in result["systems"])


@pytest.mark.parametrize("table", ["g4/1", "g4/2", "g4/3"])
def test_reproduce(cli, table):
    result = cli(f"reproduce {table} --suite demo_multidoc --preset smoke --limit 8 --json").json
    printed = [cell for cell in result["cells"] if cell["published"] is not None]
    assert len(printed) == {"g4/1": 35, "g4/2": 25, "g4/3": 12}[table]
    assert all(cell["ours"] and cell["difference"] is None and cell["differs"] for cell in printed)


def test_at_paper_size_reproduce_uses_the_official_dpr(no_hub, monkeypatch):
    asked = set()
    monkeypatch.setattr("harness.engine.backbone_files.revision", lambda name: asked.add(name))
    options = {"suite": "demo_multidoc", "preset": "paper", "dry_run": True, "floors": False}
    plan = harness.reproduce("g4/1", models=["fid"], **options).comparison.plan
    assert [(each.name, each.to_run[0]) for each in plan] == [
        ("fid,retriever=dpr_official", "retrieve")
    ]
    assert "sivasankalpp/dpr-multidoc2dial-structure-ctx-encoder" in asked
