"""What must hold of every system on a pretrained backbone."""

from dataclasses import replace

import pytest
import torch
import transformers

from baselines.generation.seq2seq import Exchange
from harness.engine.optimizer import Optimizer
from harness.engine.tiny_backbones import tiny_backbone
from harness.model import Training
from harness.systems.components import PretrainedSystem
from harness.systems.selection import SYSTEMS
from tests.multidoc import assert_same_gradients, contexts, gradients, model, split_for

ALL = [
    n
    for n in SYSTEMS.names()
    if isinstance(SYSTEMS.get(n), PretrainedSystem) and n != "dpr_official"
]
GENERATORS = [name for name in ALL if SYSTEMS.get(name).role == "generator"]
DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def lively(name, **changes):
    """A random T5 repeats one token, which would hide any mix-up of rows."""
    built = model(name, **changes)
    if name in GENERATORS:
        with torch.no_grad():
            built.network.backbone.model.get_input_embeddings().weight.mul_(0.05)
    return built


def outputs(predictions):
    return [
        (e.text, [(h.passage.id, h.spans) for h in (e.passages or ())[:5]]) for e in predictions
    ]


def test_the_lists_are_whole():
    assert {"fid", "rag", "emdr2", "t5", "bart", "g4", "g4_plus", "g4_reject"} <= set(GENERATORS)
    assert {"dpr", "ance", "reranker", "reader", "reader_reject"} <= set(ALL)


@pytest.mark.parametrize("name", ALL)
def test_a_context_alone_or_among_later_turns(name):
    built, given = lively(name), contexts(split_for(name))
    together = outputs(built.generate(given))
    assert together == [outputs(built.generate([each]))[0] for each in given]
    assert len({repr(each) for each in together}) > 1


@pytest.mark.parametrize("name", ALL)
def test_one_batch_and_accumulated_parts_have_the_same_gradient(name):
    network = model(name).network.train()
    items = list(network.items(split_for(name))[:5])
    if name in GENERATORS:
        items[0] = Exchange(items[0].context, items[0].target[:1])
    assert_same_gradients(gradients(network, items, 5), gradients(network, items, 2))


@pytest.mark.parametrize("name", ["dpr", "reader", "g4", "rag", "emdr2"])
def test_gradient_checkpointing_keeps_less_and_changes_no_gradient(name):
    found, kept = [], []
    for on in (False, True):
        network = model(name, gradient_checkpointing=on).network.train()
        items, sizes = network.items(split_for(name))[:4], []
        found.append(gradients(network, items, 4))
        with torch.autograd.graph.saved_tensors_hooks(lambda t, n=sizes: n.append(t.numel()), id):
            network.loss_parts(items, 4)[0]()
        kept.append(sum(sizes))
    assert_same_gradients(*found)
    assert kept[1] < 0.8 * kept[0]


@pytest.mark.parametrize("name", GENERATORS)
def test_a_gold_token_changes_no_prediction_before_it(name):
    network, given = model(name).network, contexts(split_for(name), 2)

    def log_probs(target):
        targets = network.targets([Exchange(each, target) for each in given])
        return network.gold_log_probs(given, targets).view(2, -1)

    a, b = log_probs([10, 11, 12, 13, 14]), log_probs([10, 11, 99, 13, 14])
    torch.testing.assert_close(a[:, :2], b[:, :2])
    assert not torch.allclose(a[:, 3], b[:, 3])


@pytest.mark.parametrize("name", GENERATORS)
def test_cached_decoding_is_uncached_decoding(name):
    network, given = lively(name).network, contexts(split_for(name), 3)
    targets = network.targets([Exchange(each, [10 + n, 20, 30]) for n, each in enumerate(given)])
    inputs, gold = torch.tensor(targets.inputs), torch.tensor(targets.ids)
    with torch.no_grad():
        wanted = network.gold_log_probs(given, targets).view(3, 3)
        (state, _), rows = network.start_decoding(given), torch.arange(3)
        for step in range(3):
            found = state.step(inputs[rows, step]).log_softmax(1).gather(1, gold[rows, step, None])
            torch.testing.assert_close(found[:, 0], wanted[rows, step])
            if step == 0:
                rows = torch.tensor([0, 2])
                state.select(rows, rows)


@pytest.mark.parametrize("name", GENERATORS)
def test_likelihood_is_of_the_whole_reference_at_any_batch_size(name):
    given, references = contexts(split_for(name), 3), ["no", "word " * 40, "a b c"]
    one, three = (model(name, inference_batch=n).likelihood(given, references) for n in (1, 3))
    assert [each.tokens for each in three] == [2, 81, 4]
    assert [each.nll for each in one] == pytest.approx([each.nll for each in three], rel=1e-5)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("name", ALL)
def test_it_learns_and_its_saved_form_predicts_the_same(name, device, tmp_path):
    split = split_for(name).limited(8)
    changes = {"device": device, "steps": 5, "validate_every": 1, "precision": "auto"}
    trained, loaded = model(name, **changes), model(name, **changes)
    log = trained.fit(Training(split, split, 1, tmp_path / "scratch")).log
    losses = [row["loss"] for row in log if row["split"] == "valid"]
    assert min(losses[1:]) < losses[0]
    trained.save(tmp_path / "model")
    loaded.load(tmp_path / "model")
    assert trained.generate(contexts(split)) == loaded.generate(contexts(split))
    torch.testing.assert_close(trained.network.state_dict(), loaded.network.state_dict())


@pytest.mark.parametrize("name", ["ance", "reranker", "reader_reject", "g4_plus", "rag", "emdr2"])
def test_a_killed_training_resumes_to_the_same_weights(name, tmp_path, monkeypatch):
    split, update = split_for(name).limited(16), Optimizer.update

    def train(folder):
        built = model(name, dropout=0.1, checkpoint_seconds=0, epochs=3)
        built.fit(Training(split, split.limited(4), 1, tmp_path / folder))
        return built.network.state_dict()

    def dying(self, step):
        if step == 5:
            raise SystemExit
        update(self, step)

    unbroken = train("a")
    with monkeypatch.context() as patch:
        patch.setattr(Optimizer, "update", dying)
        with pytest.raises(SystemExit):
            train("b")
    torch.testing.assert_close(train("b"), unbroken, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["dpr", "reranker", "reader", "g4", "rag", "emdr2"])
def test_a_huge_message_is_capped(name):
    built, context = model(name), contexts(split_for(name))[1]
    turn = context.turns[0]

    def answer(words):
        turns = (replace(turn, text="word " * words), *context.turns[1:])
        return built.generate([replace(context, turns=turns)])

    assert answer(100) == answer(100_000)


@pytest.mark.parametrize("name", ["bart", "rag", "g4"])
def test_a_bart_backbone_trains_and_decodes(name, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("tiny-encoder"))
    sides = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    config = transformers.BartConfig(
        vocab_size=len(tokenizer),
        d_model=16,
        pad_token_id=0,
        bos_token_id=2,
        eos_token_id=3,
        decoder_start_token_id=3,
        **{f"{side}_{key}": size for side in ("encoder", "decoder") for key, size in sides.items()},
    )
    transformers.BartForConditionalGeneration(config).save_pretrained("bart")
    tokenizer.save_pretrained("bart")
    split = split_for(name).limited(4).with_examples(lambda e: replace(e, references=("go on",)))
    built = model(
        name, backbone="./bart", steps=60, epochs=60, learning_rate=1e-2, beams=2, validate_every=60
    )
    built.fit(Training(split, split, 1, tmp_path / "scratch"))
    assert {each.text for each in built.generate(contexts(split))} == {"go on"}
