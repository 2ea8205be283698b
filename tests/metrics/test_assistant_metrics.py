"""Faithfulness, refusal, relevance and citations, with a stand-in for the classifier's model."""

import random

import pytest
import pytrec_eval
import torch
import transformers

import harness
from harness.engine import entailment
from harness.engine.entailment import inference_logits
from harness.engine.tiny_backbones import tiny_backbone
from harness.metrics.claims import declines, read
from harness.metrics.markers import cut_markers
from harness.metrics.support import Claim, judge, words
from tests.support import measure, values, write_rows

PRICE, HOURS = "The plan costs $1,200 a year.", "Support is open on weekdays."
DECLINE = "I'm sorry, I don't have that information."


@pytest.fixture
def asked(monkeypatch):
    """The pairs put to a classifier, for which a premise entails the words that it has."""
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("tiny-encoder"))
    labels = {0: "contradiction", 1: "neutral", 2: "entailment"}
    config = transformers.BertConfig(vocab_size=len(tokenizer), id2label=labels, **sizes)
    torch.seed()  # another model for each test, since logits are remembered by model
    for each in (transformers.BertForSequenceClassification(config), tokenizer):
        each.save_pretrained("nli")
    pairs = []

    def logits(title, model, new, device, precision):
        pairs.extend(new)
        return [[9, 0, -9] if {*words(h)} <= {*words(p)} else [-9, 0, 9] for p, h in new]

    monkeypatch.setattr(entailment, "inference_logits", logits)
    return pairs


def scored(metrics, *responses, name="a.jsonl", **fields):
    row = {"question": "How much?", "contexts": [PRICE, {"id": "faq-7", "text": HOURS}]} | fields
    rows = [row | {"id": str(n), "prediction": each} for n, each in enumerate(responses)]
    return harness.score(write_rows(name, rows), metrics=metrics)


def faithfulness(*responses, **fields):
    found = scored("faithfulness,model=./nli", *responses, **fields)["a"]
    return values(found).get("faithfulness,model=./nli")


@pytest.mark.parametrize(
    ("text", "kinds", "declined"),
    [
        ("Hello! It is free. Can I do more? Hope this helps.", "ncqn", False),
        ("Sorry, I don't know. Please contact support.", "dn", True),
        ("The documents discuss prices, but do not mention refunds.", "d", True),
        ("The context does not say. However, it is usually free.", "dc", False),
        ("It is free. The sources do not specify until when.", "cd", False),
        ("I could not find it, but it is probably $99.", "c", False),
        ("We do not provide refunds.", "c", False),
        ("Did you know that it is free? It costs $9, right?", "cc", False),
        ("The steps are:\n1. **Call** us\n- Wait", "ncc", False),
        ("i don ' t know . what about you ?", "dq", True),
        ("", "", False),
    ],
)
def test_what_sentences_do(text, kinds, declined):
    assert "".join(each.kind[0] for each in read(text)) == kinds
    assert declines(read(text)) == declined


def test_a_marker_belongs_to_the_sentence_before_it():
    said = read(
        "It is [a](x) plan.[1] It ends [2-3][faq]. Use `v[1]` [sic] in [2019]. [doc4]", ["faq"]
    )
    assert [each.cited for each in said] == [(0,), (1, 2, 0), (3,)]
    assert said[2].text == "Use v[1] [sic] in [2019]."
    assert cut_markers("So [1, 2]; see [3](http://x).")[0] == "So; see."


def test_only_claims_need_support(asked):
    assert faithfulness(f"Hello! {HOURS} [2] Anything else?") == faithfulness(DECLINE) == 100
    assert faithfulness("Good morning!") is None
    assert faithfulness(HOURS, contexts=[PRICE, {"id": "text-not-logged"}]) is None
    assert faithfulness(HOURS, contexts=[]) == 0
    assert not asked
    assert faithfulness("Support is open.") > 95 > 30 > faithfulness("Support is shut.")


def test_a_number_must_come_from_the_contexts_or_the_user():
    def verdict(text, question=""):
        claim = Claim(read(text)[0], (PRICE, "It has three seats."), question)
        return judge([claim], lambda pairs: [[9, 0, -9]])[0].verdict

    assert verdict("It costs $1200.00 for 3 seats.") == verdict("It is 7.", "7?") == "supported"
    assert verdict("The plan costs $1,300 a year.") == "unsupported"


def test_the_classifier_reads_little_of_a_long_context(asked):
    filler = " ".join(f"Item {n} is on the list." for n in range(3000))
    assert faithfulness("Support is open.", contexts=[f"{filler} {HOURS} {filler}"]) > 95
    ((premise, _),) = asked
    assert HOURS in premise
    assert len(premise.split()) <= 90


def test_a_pipeline_is_judged_by_what_it_read_and_not_by_the_gold(asked):
    names = ["faithfulness,model=./nli", "recall@1"]
    found = harness.run("demo_multidoc", models=["extract"], metrics=names, floors=False)
    faithful, recall = map(values(found["extract"]).get, names)
    assert faithful > 95 > recall


def test_refusals_in_another_language_are_unknown_and_not_none():
    said = [f"Leider habe ich dazu keine Angaben, Nummer {n}." for n in range(40)]
    assert "refusal" not in values(scored(["refusal", "avg-len"], *said)["a"])


def test_the_logits_are_in_one_order_whatever_the_models(asked):
    model = transformers.AutoModelForSequenceClassification.from_pretrained("nli").eval()
    inputs = transformers.AutoTokenizer.from_pretrained("nli")
    wanted = model(**inputs("go up", "it", return_tensors="pt", return_token_type_ids=True)).logits
    found = inference_logits(
        "", "./nli", [("go up", "it"), ("a " * 999, "b " * 999)], "cpu", "float32"
    )
    assert found[0] == pytest.approx(wanted[0].tolist()[::-1], abs=1e-6)


def test_citations(asked):
    names = ["citation-precision,model=./nli", "citation-recall,model=./nli"]

    def citations(*responses):
        return [values(scored(names, *responses)["a"]).get(name) for name in names]

    assert citations(f"{PRICE} [1] {HOURS} [faq-7]") == [100, 100]
    assert citations(f"{PRICE} [1][2]", HOURS, DECLINE) == [50, 50]
    assert citations(f"{PRICE} [2]", f"{PRICE} [9]") == [0, 0]
    assert citations("The plan is open on weekdays [1, 2].") == [100, 100]
    assert citations(PRICE) == [None, 0]


def test_markers_cost_no_overlap_on_a_users_own_data():
    found = scored(["rouge-l", "sacrebleu"], f"{PRICE} [1] [faq-7]", reference=PRICE)
    assert [*values(found["a"]).values()] == pytest.approx([100, 100])
    examples = harness.load_suite("demo").split("test").examples
    rows = [{"id": each.id, "prediction": f"{each.references[0]} [1]"} for each in examples]
    found = harness.score(write_rows("b.jsonl", rows), suite="demo", metrics="f1")
    assert values(found["b"])["f1"] < 99


def test_answerability_weighs_both_kinds_of_turn_alike():
    turns = [
        (True, PRICE),
        (True, PRICE),
        (True, DECLINE),
        (True, ""),
        (False, DECLINE),
        (None, ""),
    ]
    rows = [{"question": "So?", "answerable": can, "prediction": text} for can, text in turns]
    found = harness.score(write_rows("a.jsonl", rows), metrics=["answerability", "refusal"])
    assert values(found["a"]) == pytest.approx({"answerability": 75, "refusal": 100 / 3})


def test_relevance_is_not_won_by_repeating_the_question_or_declining():
    name = "relevance,model=tiny-encoder"
    found = [values(scored(name, each)["a"])[name] for each in ("How much.", DECLINE, PRICE)]
    assert found[0] == found[1] == 0 < found[2]


def test_offline_a_default_metric_is_left_out_and_a_named_one_is_an_error(cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "empty")
    found = scored((), PRICE, answerable=True)
    assert found.metrics == ["answerability", "refusal", "avg-len"]
    assert any(each.startswith("faithfulness was left out") for each in found.notes)
    assert "DeBERTa" in cli("score a.jsonl --metric faithfulness").mistake


def test_ranking_metrics_equal_trec_evals():
    rng, names = random.Random(0), [f"p{n}" for n in range(30)]
    qrels = {
        str(q): {p: rng.randint(1, 3) for p in rng.sample(names, 1 + q % 7)} for q in range(40)
    }
    runs = {query: rng.sample(names, rng.randint(1, 25)) for query in qrels}
    with open("qrels.txt", "w") as file:
        file.writelines(f"{q} 0 {p} {n}\n" for q, own in qrels.items() for p, n in own.items())
    contexts = {query: [{"id": each, "text": each} for each in runs[query]] for query in runs}
    rows = [{"id": q, "question": "So?", "prediction": "a", "contexts": contexts[q]} for q in runs]
    kinds = {"ndcg": "ndcg_cut", "full-recall": "recall", "recall": "success"}
    ours = {f"{a}@{k}": f"{b}_{k}" for a, b in kinds.items() for k in (1, 3, 10, 20)}
    found = values(
        harness.score(write_rows("a.jsonl", rows), qrels="qrels.txt", metrics=[*ours])["a"]
    )
    evaluator = pytrec_eval.RelevanceEvaluator(qrels, {f"{e}.1,3,10,20" for e in kinds.values()})
    wanted = evaluator.evaluate({q: {p: -n for n, p in enumerate(runs[q])} for q in runs}).values()
    means = {a: 100 * sum(each[b] for each in wanted) / len(runs) for a, b in ours.items()}
    assert found == pytest.approx(means)


def test_bertscore_is_the_greedy_matching_of_a_layers_states():
    folder = tiny_backbone("tiny-encoder")
    model = transformers.AutoModel.from_pretrained(folder).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    said, wanted = (
        model(**tokenizer(each, return_tensors="pt"), output_hidden_states=True).hidden_states[1][0]
        for each in (PRICE, HOURS)
    )
    precision, recall = (
        torch.stack([torch.cosine_similarity(token, b).max() for token in a[1:-1]]).mean().item()
        for a, b in ((said, wanted), (wanted, said))
    )
    name = "bertscore,model=tiny-encoder,layer=1"
    f1 = 200 * precision * recall / (precision + recall)
    assert measure(name, [PRICE], [HOURS]) == pytest.approx(f1, rel=1e-4)
    assert measure(name, [PRICE, ""], [[HOURS, PRICE], HOURS]) == pytest.approx(50, rel=1e-4)


def test_the_report_marks_an_unsupported_sentence_beside_its_evidence(asked, open_page):
    faithfulness(HOURS, f"{PRICE} Support is <b>shut.")
    page = open_page(harness.write_report())
    page.get_by_label("support").select_option(index=1)
    assert page.inner_text("#position") == "1 to 1 of 1"
    assert page.locator("mark.fault").all_inner_texts() == ["Support is <b>shut."]
    assert HOURS in page.inner_text("dd > .claim")
    assert "How much?" in page.inner_text("article")
