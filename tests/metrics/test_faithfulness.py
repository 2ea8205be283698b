from pathlib import Path

import pytest
import torch
import transformers

import harness
from harness.engine.tiny_backbones import tiny_backbone
from harness.records import Document
from tests.support import measure, values, write_rows

CATS = Document("d", "d", "The cat sat on the mat.")


def test_knowledge_f1():
    assert measure("knowledge-f1", ["a cat sat down"], ["unused"], [CATS]) == pytest.approx(400 / 7)
    assert measure("knowledge-f1", ["", "Cat sat on mat"], ["x", "x"], [CATS] * 2) == 50


def test_rows_with_a_document_need_no_reference(cli):
    write_rows("a.jsonl", [{"prediction": "cat sat on mat", "document": CATS.text}])
    assert values(harness.score("a.jsonl")["a"])["knowledge-f1"] == 100
    assert "f1 needs references" in cli("score a.jsonl --metric knowledge-f1 --metric f1").mistake


@pytest.fixture
def judge():
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("tiny-encoder"))
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_attention_heads": 2,
        "num_hidden_layers": 1,
    }
    config = transformers.BertConfig(
        vocab_size=len(tokenizer),
        max_position_embeddings=32,
        initializer_range=0.5,
        id2label={0: "contradiction", 1: "neutral", 2: "ENTAILMENT"},
        **sizes,
    )
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(config).eval()
    for each in (model, tokenizer):
        each.save_pretrained("Judge")

    def probability(premise, hypothesis):
        inputs = tokenizer(premise, hypothesis, return_tensors="pt", return_token_type_ids=True)
        return 100 * model(**inputs).logits.softmax(-1)[0, 2].item()

    return probability


def entailment(prediction, document):
    write_rows("a.jsonl", [{"prediction": prediction, "document": document}])
    return harness.score("a.jsonl", metrics="Entailment,model=./Judge")["a"].scores[
        "entailment,model=./Judge"
    ]


def test_entailment_is_the_classifiers_probability_in_the_best_window(judge, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    found = entailment("it is", "go up")
    assert found.value == pytest.approx(judge("go up", "it is"), rel=1e-4)
    assert "model:Judge@" in found.signature
    words = [a + b for a in "bcd" for b in "abcdefghijklmnopqr"]
    windows = [" ".join(words[start : start + 27]) for start in (0, 13, 26, 27)]
    assert entailment("it is", " ".join(words)).value == pytest.approx(
        max(judge(each, "it is") for each in windows), rel=1e-4
    )
    halves = " ".join(words[:10]), " ".join(words[10:20])
    assert entailment(" ".join(halves), "go up").value == pytest.approx(
        min(judge("go up", each) for each in halves), rel=1e-4
    )
    assert entailment(" ", "go up").value == 0


def test_a_model_that_is_no_entailment_classifier(cli):
    write_rows("a.jsonl", [{"prediction": "a", "document": "b"}])
    assert (
        "no label named entailment"
        in cli(f"score a.jsonl --metric entailment,model={tiny_backbone('tiny-encoder')}").mistake
    )
    assert not Path("runs").exists()


def test_entailment_keeps_to_the_device_and_signs_its_precision(judge, cli, monkeypatch):
    write_rows("a.jsonl", [{"prediction": "it is", "document": "go up"}])
    # With a GPU that is not there, any work that strays from the CPU fails.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    metrics = "entailment,model=./Judge", "entailment,model=./Judge,precision=bfloat16"
    outcome = cli("score a.jsonl --device cpu --json", *(f"--metric={each}" for each in metrics))
    usual, fast = outcome.json["systems"][0]["scores"].values()
    assert usual["value"] == pytest.approx(judge("go up", "it is"), rel=1e-4) != fast["value"]
    assert "precision:float32" in usual["signature"]
    assert "precision:bfloat16" in fast["signature"]
    run = f"run --suite demo --model echo --limit 9 --metric {metrics[0]} --device"
    assert "--device cuda:9" in cli(run, "cuda:9").err
    assert cli(run, "cpu").status == 0
