"""What must hold of every registered model."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import torch

from harness.engine.vocabulary import START
from harness.model import Training
from harness.split import Split
from harness.systems.selection import SYSTEMS
from harness.text import words
from tests.networks import NETWORKS, build, demo, encoded, nll, untrained

EXAMPLES = demo("test").examples[:9]
CONTEXTS = [example.context for example in EXAMPLES]
# Twice, so that every word is in the vocabulary.
FEW = Split("train", demo("test").conversations[:1] * 2)

every_network = pytest.mark.parametrize("name", NETWORKS)


@cache
def memorised(name):
    options = {"dropout": 0, "batch_size": 9, "learning_rate": 1e-2, "output_tokens": 20}
    model = build(name, steps=120, epochs=120, validate_every=120, **options)
    with TemporaryDirectory() as scratch:
        model.fit(Training(FEW, FEW, 1, Path(scratch)))
    return model


def reloaded(name, folder, **changes):
    memorised(name).save(folder)
    model = build(name, output_tokens=20, **changes)
    model.load(folder)
    return model


@every_network
@pytest.mark.parametrize("beams", [1, 3])
def test_it_memorises_a_few_examples_and_saves_and_loads(name, beams, tmp_path):
    model = reloaded(name, tmp_path, beams=beams)
    found = [words(each.text) for each in model.generate(CONTEXTS)]
    assert found == [words(example.references[0]) for example in EXAMPLES]
    assert nll(model, EXAMPLES) == pytest.approx(nll(memorised(name), EXAMPLES), abs=1e-4)


@every_network
@pytest.mark.parametrize("beams", [1, 3])
def test_the_batch_size_changes_nothing(name, beams, tmp_path):
    one, three = (reloaded(name, tmp_path, inference_batch=n, beams=beams) for n in (1, 3))
    unseen = demo("valid").examples[:9]
    contexts = [example.context for example in unseen]
    assert one.generate(contexts) == three.generate(contexts)
    assert nll(one, unseen) == pytest.approx(nll(three, unseen), abs=1e-4)


@pytest.mark.parametrize("name", [*NETWORKS, "echo", "generic", "lookup", "extract"])
def test_a_context_gets_the_same_response_alone_and_among_its_later_turns(name, tmp_path):
    system = SYSTEMS.get(name)
    model = memorised(name) if name in NETWORKS else system.build(system.settings(), None)
    if system.floor and system.can("fit"):
        model.fit(Training(demo("train"), demo("valid"), 1, tmp_path))
    contexts = [example.context for example in demo("valid").conversations[0].examples]
    assert [model.generate([each])[0] for each in contexts] == model.generate(contexts)


@every_network
def test_a_gold_token_never_reaches_an_earlier_prediction(name):
    model = untrained(name)
    (item,), place = encoded(model, EXAMPLES[2:3]), 3

    def nll_with(token):
        tokens = item.target.tokens.copy()
        tokens[place] = token
        changed = replace(item, target=replace(item.target, tokens=tokens))
        with torch.no_grad():
            return model.network.token_nll(model.network.collate([changed]))

    found = torch.stack([nll_with(token) for token in range(len(model.vocabulary))])
    torch.testing.assert_close(found[:, :place], found[:1, :place].expand(len(found), -1))
    # These sum to one only if the prediction at that place is blind to its own token too.
    assert (-found[:, place]).exp().sum() == pytest.approx(1, abs=1e-4)
    assert found[:, place + 1].std() > 1e-5


@every_network
def test_cached_decoding_gives_teacher_forcings_likelihoods(name):
    model = untrained(name)
    items, network = encoded(model, EXAMPLES[:4]), model.network
    gold = torch.stack([torch.from_numpy(item.target.tokens[:4]) for item in items])
    with torch.no_grad():
        whole = network.token_nll(network.collate(items)).split(
            [len(i.target.tokens) for i in items]
        )
        state = network.start_decoding(network.collate([replace(i, target=None) for i in items]), 2)
        kept, tokens = torch.arange(4), torch.full((4,), START)
        for place in range(4):
            logits = state.step(tokens.repeat_interleave(2))[1::2]
            found = -logits.log_softmax(-1).gather(1, gold[kept, place, None])[:, 0]
            torch.testing.assert_close(found, torch.stack([whole[n][place] for n in kept]))
            if place == 1:
                kept = torch.tensor([1, 3])
                state.select(torch.tensor([3, 2, 7, 6]), kept)
            tokens = gold[kept, place]


@every_network
def test_running_out_of_memory_drops_no_row(name, tmp_path):
    model = reloaded(name, tmp_path)
    expected, collate = model.generate(CONTEXTS), model.network.collate

    def cramped(items):
        if len(items) > 2:
            raise torch.OutOfMemoryError
        return collate(items)

    model.network.collate = cramped
    assert model.generate(CONTEXTS) == expected


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@every_network
def test_a_gpu_in_mixed_precision_agrees_with_a_cpu(name, tmp_path):
    model = reloaded(name, tmp_path, device="cuda", precision="auto")
    assert model.generate(CONTEXTS) == memorised(name).generate(CONTEXTS)
    assert nll(model, EXAMPLES) == pytest.approx(nll(memorised(name), EXAMPLES), abs=0.1)
    assert model.fit(Training(FEW, FEW, 1, tmp_path)).facts["steps"] == model.settings.steps


@every_network
def test_micro_batches_add_up_to_the_whole_batchs_gradient(name):
    model = untrained(name)
    network, items = model.network.double(), encoded(model, EXAMPLES[:4])

    def gradient(batches):
        total = sum(sum(network.losses(network.collate(each)).values()) for each in batches)
        return torch.autograd.grad(total, list(network.parameters()))

    torch.testing.assert_close(gradient([items[:1], items[1:]]), gradient([items]))


@pytest.mark.parametrize("name", [name for name in NETWORKS if "triple_channel_" not in name])
def test_it_trains_and_decodes_at_paper_size_in_mixed_precision(name, tmp_path):
    model = build(name, "paper", precision="bfloat16", steps=1, batch_size=2, output_tokens=3)
    one = Split("train", (replace(FEW.conversations[0], examples=EXAMPLES[:2]),))
    assert model.fit(Training(one, one, 1, tmp_path)).facts["parameters"] > 10**6
    assert all(each.text for each in model.generate(CONTEXTS[:2]))
