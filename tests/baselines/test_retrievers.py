import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, strategies as st
from rank_bm25 import BM25Okapi

from baselines.retrieval.bm25 import OfficialIndex, best
from baselines.retrieval.dense import Miner
from baselines.retrieval.queries import query_text
from harness.engine.tiny_backbones import tiny_backbone
from harness.model import Training
from harness.records import Context, Hit, Passage, Turn
from harness.split import collect
from tests.multidoc import assert_same_gradients, contexts, demo, gradients, model

TEXTS = st.lists(st.sampled_from(["a", "B", "c", "d", "e,"]), min_size=1, max_size=8).map(" ".join)


def test_the_query_has_the_newest_turn_first():
    turns = Turn("user", "one"), Turn("agent", "two"), Turn("user", "three")
    assert query_text(Context("", turns, "agent")) == "three [SEP] agent: two||user: one"


@given(st.lists(TEXTS, min_size=1, max_size=9), TEXTS)
def test_official_bm25_is_rank_bm25s(texts, query):
    index = OfficialIndex(collect(Passage(n, "", text, 0, ()) for n, text in enumerate(texts)))
    wanted = BM25Okapi([text.lower().split() for text in texts]).get_scores(query.lower().split())
    assert next(index.scores([f"{query} unseen"])) == pytest.approx(wanted, abs=1e-9)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30), st.integers(1, 40))
def test_ties_go_to_the_lower_id(scores, number):
    wanted = sorted(range(len(scores)), key=lambda place: -scores[place])[:number]
    assert best(np.array(scores, float), number).tolist() == wanted


@pytest.mark.parametrize("spec", ["dpr", "dpr_aug", "ance", "dpr,shared=false,pooling=projected"])
@pytest.mark.parametrize("size", [1, 5])
def test_a_contrastive_batch_has_the_same_gradient_whole_and_in_parts(spec, size):
    network = model(spec).network.train()
    items = network.items(demo("train"))[:12]
    assert_same_gradients(gradients(network, items, 12), gradients(network, items, size))


def test_in_parts_the_encoders_keep_nothing_for_the_backward_pass():
    network = model("dpr").network.train()
    items = network.items(demo("train"))[:32]

    def kept(size):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t: sizes.append(t.numel()), id):
            network.loss_parts(items, size)[0]()
        return sum(sizes)

    assert kept(4) < kept(32) / 20


def test_recomputing_draws_the_same_dropout():
    """The gradient is that of the loss which was computed: a step along it lowers that loss."""
    network = model("dpr", dropout=0.3).network.double().train()
    items = network.items(demo("train"))[:8]

    def loss():
        torch.manual_seed(0)
        return network.loss_parts(items, 2)[0]()["contrast"]

    before = loss()
    before.backward()
    moving = [each for each in network.parameters() if each.grad is not None]
    slope = sum(each.grad.square().sum() for each in moving).item()
    for each in moving:
        each.data -= 1e-2 / slope * each.grad
    assert (before - loss()).item() == pytest.approx(1e-2, rel=0.03)


def test_a_positive_is_never_its_own_querys_negative_nor_is_its_copy():
    split = demo("train")
    first = split.examples[0]
    gold = split.collection[first.grounding.places[0][0]]
    collection = collect([*split.collection, replace(gold, id=len(split.collection))])
    split = split.with_examples(
        lambda e: replace(e, context=replace(e.context, collection=collection))
    )
    network = model("dpr_aug").network.train()
    items = network.items(split)
    assert items[0].label.right == {gold.id, len(collection) - 1}
    batch = network.collate(items)
    assert len(set(batch.passages)) == len(batch.passages)
    for item, row, positive in zip(items, batch.rivals, batch.positives, strict=True):
        rivals = {batch.passages[place] for place in row.nonzero().flatten()}
        assert collection[batch.passages[positive]].text == collection[item.label.positive].text
        assert rivals == set(batch.passages) - item.label.right


def test_how_many_negatives_each_rule_draws():
    for spec, drawn in (("dpr", [1]), ("dpr_aug", [2, 2])):
        for item in model(spec).network.items(demo("train")):
            assert [pool.drawn for pool in item.pools] == drawn
            assert all(item.label.right.isdisjoint(pool.passages) for pool in item.pools)
            assert len(item.pools[-1].passages) == (10 if spec == "dpr" else 11)


def test_ance_compares_with_one_negative_at_a_time_and_none_from_the_batch():
    network = model("ance").network
    items = network.items(demo("train"))[:6]
    alone = [network.losses(network.collate([item]))["contrast"].item() for item in items]
    assert network.losses(network.collate(items))["contrast"].item() == pytest.approx(
        sum(alone), 1e-4
    )
    batch = network.collate(items[:1])
    vectors = network.towers.passages([network.collection[each] for each in batch.passages])
    scores = (network.towers.queries(batch.queries) @ vectors.T)[0].tolist()
    gold = scores.pop(batch.positives[0])
    wanted = [-math.log(math.exp(gold) / (math.exp(gold) + math.exp(each))) for each in scores]
    assert alone[0] == pytest.approx(np.mean(wanted), 1e-4)


def test_ances_negatives_change_as_it_trains(tmp_path, monkeypatch):
    seen, before_step = [], Miner.before_step

    def watch(self, step):
        before_step(self, step)
        seen.append([list(query.pools[-1].passages) for query in self._queries])
        assert all(q.label.right.isdisjoint(q.pools[-1].passages) for q in self._queries)

    monkeypatch.setattr(Miner, "before_step", watch)
    train = demo("train").limited(32)
    model("ance", mine_every="none", steps=9).fit(Training(train, demo("valid"), 1, tmp_path))
    epochs = [seen[0], seen[4], seen[8]]
    assert seen[:4] == [epochs[0]] * 4
    assert epochs[0] != epochs[1] != epochs[2]


def test_fusion_runs_from_the_dense_ranking_to_bm25s():
    def top(spec):
        found = model(spec).generate(contexts(demo()))
        return [[hit.passage.id for hit in each.passages[:4]] for each in found]

    sparse = [[hit.passage.id for hit in each.retrieved] for each in contexts(demo())]
    assert top("dpr,sparse_weight=1") == sparse != top("dpr")
    assert top("dpr,sparse_weight=0.5") not in (sparse, top("dpr"))


def test_the_reranker_reorders_only_its_top_passages():
    given = contexts(demo(passages=10))
    found = model("reranker", passages=5).generate(given)
    ids = [
        ([h.passage.id for h in c.retrieved], [h.passage.id for h in f.passages])
        for c, f in zip(given, found, strict=True)
    ]
    assert all(sorted(a[:5]) == sorted(b[:5]) and a[5:] == b[5:] for a, b in ids)
    assert any(a != b for a, b in ids)
    for each in found:
        scores = [hit.score for hit in each.passages]
        assert scores == sorted(scores, reverse=True)


def test_the_reranker_learns_from_the_retrievers_mistakes():
    for item in model("reranker").network.items(demo("train")):
        retrieved = [hit.passage.id for hit in item.label.example.context.retrieved]
        assert item.mistakes.passages == [
            each for each in retrieved if each not in item.label.right
        ]


def test_dpr_checkpoints_load_and_read_a_passage_with_its_documents_id(tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("tiny-encoder"))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.DPRConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
    question = transformers.DPRQuestionEncoder(config).eval()
    context = transformers.DPRContextEncoder(config).eval()
    for name, each in (("q", question), ("c", context)):
        each.save_pretrained(name)
        tokenizer.save_pretrained(name)
    official = model("dpr_official", backbone="./q", passage_backbone="./c")
    asked = contexts(demo(passages=0))[1]
    hit: Hit = official.generate([asked])[0].passages[0]

    def pooled(encoder, *texts):
        inputs = tokenizer(*texts, return_tensors="pt", return_token_type_ids=False)
        return encoder(**inputs).pooler_output[0]

    wanted = pooled(question, query_text(asked)) @ pooled(
        context, hit.passage.document, hit.passage.text
    )
    assert hit.score == pytest.approx(wanted.item(), abs=1e-4)
    official.save(tmp_path / "saved")
    again = model("dpr_official", backbone="./q", passage_backbone="./c")
    again.load(tmp_path / "saved")
    assert again.generate([asked]) == official.generate([asked])
