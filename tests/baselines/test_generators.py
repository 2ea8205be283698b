from dataclasses import replace
from functools import cache

import pytest
import torch
import transformers
from hypothesis import given, strategies as st
from torch.nn.utils.rnn import pad_sequence

from baselines.generation.passage_inputs import Marked, PassageInputs
from baselines.generation.seq2seq import Exchange
from harness.engine.devices import autocast
from harness.errors import InputError
from harness.model import Training
from harness.records import Passage
from tests.baselines.test_pretrained_contract import lively
from tests.multidoc import contexts, demo, model, variant

TARGET = [40, 41, 42, 3]


def padded(inputs):
    ids = pad_sequence([torch.tensor(each.ids) for each in inputs], batch_first=True)
    return ids, (ids != 0).long()


def test_fid_with_one_passage_is_the_plain_model():
    built = lively("fid", passages=1)
    network, given = built.network, contexts(demo())
    ids, mask = padded([network.inputs(each)[0][0] for each in given])
    plain = network.backbone.model
    wanted = plain(input_ids=ids, attention_mask=mask, labels=torch.tensor([TARGET] * 6)).loss
    ours = network.losses([Exchange(each, TARGET) for each in given])["response"] / 24
    assert ours.item() == pytest.approx(wanted.item(), rel=1e-5)
    banned = [0, *network.special_tokens.banned]
    written = plain.generate(
        ids, attention_mask=mask, max_new_tokens=12, min_new_tokens=1, suppress_tokens=banned
    )
    assert [each.text for each in built.generate(given)] == [
        network.subwords.text(row) for row in written.tolist()
    ]


@pytest.mark.parametrize("name", ["fid", "g4_base", "g4_concat"])
def test_passage_order_changes_nothing(name):
    built, given = lively(name, passages=4), contexts(demo())
    turned = [replace(each, retrieved=each.retrieved[::-1]) for each in given]
    fewer = [replace(each, retrieved=each.retrieved[:3]) for each in given]
    a, b, c = (
        [e.nll for e in built.likelihood(each, ["the fee"] * 6)] for each in (given, turned, fewer)
    )
    assert a == pytest.approx(b, rel=1e-6)
    assert a != pytest.approx(c, rel=1e-6)
    assert built.generate(given) == built.generate(turned)


def their_rag(network, given):
    """transformers' RAG around our generator, and the inputs that it takes."""
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1, "vocab_size": 8}
    unused = transformers.DPRQuestionEncoder(transformers.DPRConfig(num_hidden_layers=1, **sizes))
    theirs = transformers.RagTokenForGeneration(
        question_encoder=unused, generator=network.backbone.model
    ).eval()
    _, rankings = network.search(given, 3)
    pairs = zip(given, rankings, strict=True)
    ids, mask = padded(
        [each for context, hits in pairs for each in network.inputs(context, hits[:3])]
    )
    scores = torch.tensor([[hit.score for hit in hits[:3]] for hits in rankings])
    return theirs, {
        "context_input_ids": ids,
        "context_attention_mask": mask,
        "doc_scores": scores,
        "n_docs": 3,
    }


@pytest.mark.parametrize("smoothing", [0, 0.1])
def test_rags_loss_is_that_of_transformers_rag(smoothing):
    network = lively("rag", train_passages=3, label_smoothing=smoothing).network
    given = contexts(demo(passages=0), 2)
    theirs, inputs = their_rag(network, given)
    tokens = torch.tensor([[0, *TARGET], [0, *TARGET[2:], 0, 0]])
    logits = theirs(decoder_input_ids=tokens, use_cache=False, **inputs).logits
    wanted = theirs.get_nll(logits, inputs["doc_scores"], tokens, True, smoothing, 3)
    ours = network.losses(list(map(Exchange, given, [TARGET, TARGET[2:]])))["response"]
    assert ours.item() == pytest.approx(wanted.item(), rel=1e-5)


@pytest.mark.parametrize("beams", [1, 4])
def test_rags_beam_search_is_that_of_transformers_rag(beams):
    """Without an end token, since the two searches keep finished hypotheses differently."""
    built = lively("rag", passages=3, beams=beams, output_tokens=6)
    network, given = built.network, contexts(demo(passages=0), 4)
    network.special_tokens = network.special_tokens._replace(
        banned=(*network.special_tokens.banned, 3)
    )
    theirs, inputs = their_rag(network, given)
    config = transformers.GenerationConfig(
        num_beams=beams,
        max_length=7,
        suppress_tokens=[0, *network.special_tokens.banned],
        decoder_start_token_id=0,
        pad_token_id=0,
        eos_token_id=3,
    )
    wanted = [
        network.subwords.text(row)
        for row in theirs.generate(generation_config=config, **inputs).tolist()
    ]
    assert [each.text for each in built.generate(given)] == wanted
    assert len(set(wanted)) > 1


def test_rag_tunes_its_query_encoder_and_keeps_the_passage_vectors(tmp_path):
    start, built, split = model("rag").network, model("rag"), demo("train", 0).limited(16)
    built.fit(Training(split, split, 1, tmp_path))
    before, after = start.towers, built.network.towers
    assert torch.equal(before.vectors(split.collection), after.vectors(split.collection))
    torch.testing.assert_close(
        before.passage_encoder.state_dict(), after.passage_encoder.state_dict()
    )
    inputs = [before.query_input(each) for each in contexts(split)]
    assert not torch.allclose(before.queries(inputs), after.queries(inputs))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    ("loss", "owner"), [("response", "generator"), ("retriever", "query passage")]
)
def test_each_emdr2_loss_reaches_only_its_own_model(loss, owner, precision):
    network = model("emdr2", precision=precision, **{"retriever.shared": False}).network.train()
    with autocast(network.device, precision):
        network.losses(network.items(demo(passages=0))[:3])[loss].backward()
    for backbone in (network.backbone, *network.towers.encoders):
        matrices = [
            p for name, p in backbone.named_parameters() if p.ndim == 2 and "pooler" not in name
        ]
        assert {each.grad is not None for each in matrices} == {backbone.role in owner}


def test_emdr2s_retriever_loss_is_the_mixture_of_each_passage_alone():
    network = lively("emdr2", **{"retriever.cosine_scale": "none"}).network
    (context,) = contexts(demo(passages=0), 1)
    hits = network.search([context], 2)[1][0][:2]
    weights = (torch.tensor([hit.score for hit in hits]) / 32**0.5).softmax(0)
    targets = network.targets([Exchange(context, TARGET)])
    alone = [
        network.gold_log_probs([replace(context, retrieved=(hit,))], targets).exp() for hit in hits
    ]
    wanted = -(weights[0] * alone[0] + weights[1] * alone[1]).log().sum()
    assert network.losses([Exchange(context, TARGET)])["retriever"].item() == pytest.approx(
        wanted.item(), rel=1e-5
    )


def test_emdr2_rebuilds_its_index_on_schedule():
    network = model("emdr2").network
    items = network.items(demo(passages=0))
    (hook,), first = network.hooks(items, 1), network.towers.vectors(network.collection)
    with torch.no_grad():
        network.towers.passage_encoder.model.get_input_embeddings().weight.neg_()
    for step in range(4):
        hook.before_step(step)
        assert torch.equal(network.towers.vectors(network.collection), first) == (step < 3)


@cache
def subwords():
    return model("g4_base").network.subwords


def between(ids, opening, closing):
    text, opening, closing = (f" {' '.join(map(str, each))} " for each in (ids, opening, closing))
    before, _, rest = text.partition(opening)
    inside, _, after = rest.partition(closing)
    return [list(map(int, each.split())) for each in (before, inside, after)]


@given(st.integers(1, 150), st.integers(40, 120), st.data())
def test_tag_never_truncates_a_span_that_fits(length, limit, data):
    words = [f"{a}{b}" for a in "bcdfgh" for b in "abcdefghijklmnopqrstuvwxyz"][:length]
    passage, forms = Passage(0, "", " ".join(words), 0, ()), PassageInputs(subwords(), limit, 8)
    start = data.draw(st.integers(0, length - 1))
    end = data.draw(st.integers(start + 1, length))
    built, cut = forms.build([7] * 8, Marked(passage, (start, end)), "tag")
    ids, head = subwords().ids(passage.text), 8 + len(forms.context)
    before, inside, after = between(built.ids[head:-1], forms.opening, forms.closing)
    room = limit - 1 - head - len(forms.opening) - len(forms.closing)
    assert inside == ids[start:end][:room]
    assert (len(before + inside + after), cut) == (min(room, length), length > room)
    assert before + inside + after == ids[start - len(before) :][:room]
    centred = abs(len(before) - len(after)) <= 1
    assert centred or len(before) == start or len(after) == length - end


def test_concat_puts_the_span_first_and_a_rejected_passage_has_no_marks():
    forms, passage = PassageInputs(subwords(), 64, 16), Passage(0, "", "aa bb cc", 0, ())

    def text(span, form):
        return subwords().text(forms.build([], Marked(passage, span), form)[0].ids).replace(" ", "")

    assert text((1, 2), "concat") == "answer:bbcontext:aabbcc"
    assert text(None, "concat") == "answer:context:aabbcc"
    assert text((1, 2), "tag") == "context:aa[[answer:bb]]cc"
    assert text(None, "tag") == "context:aabbcc"


@pytest.mark.parametrize(("name", "rate"), [("g4_base", 0), ("g4_aug", 0.3), ("g4_nbest", 0.3)])
def test_noise_is_applied_in_training_only_and_at_its_rate(name, rate):
    network, given = model(name, passages=4).network, contexts(demo(), 96)
    hits = [hit for each in given for hit in each.retrieved]
    clean = list(map(network.forms.marked, hits))
    assert [each for context in given for each in network.passages(context)] == clean
    network.train()
    changed = []
    for network.step in range(10):
        noisy = [each for context in given for each in network.passages(context)]
        for hit, (_, span), (_, best) in zip(hits, noisy, clean, strict=True):
            changed.append(span != best)
            tokens = network.subwords.tokens(hit.passage.text)
            if name == "g4_nbest":
                assert span in map(tokens.within, hit.spans)
            else:
                assert span[1] - span[0] == best[1] - best[0]
                assert tokens.starts[span[0]] >= hit.passage.body
    # One of the n best may be the best again.
    others = sum(1 - 1 / len(hit.spans) for hit in hits) / len(hits) if name == "g4_nbest" else 1
    assert sum(changed) / len(changed) == pytest.approx(rate * others, abs=0.02)


def test_passage_dropout_is_for_training_and_leaves_a_passage():
    network, given = model("g4_plus", passages=4, passage_dropout=0.5).network, contexts(demo(), 96)
    assert {len(network.passages(each)) for each in given} == {4}
    assert {len(network.train().passages(each)) for each in given} == {1, 2, 3, 4}


def test_t5_never_runs_in_float16(monkeypatch):
    with pytest.raises(InputError, match="T5 overflows in float16"):
        variant("fid", precision="float16")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: (7, 0))
    old_gpu = variant("fid", device="cuda", precision="auto")
    assert old_gpu.settings.precision == "float32"
    assert old_gpu.components["retriever"].settings.precision == "float16"
