from dataclasses import replace

import pytest
import torch

import harness
from harness.engine.batches import Sequences
from harness.engine.inputs import Segment
from tests.networks import demo, encoded, nll, untrained
from tests.support import to_run

EXAMPLES = demo("test").examples[:6]
CONTEXTS = [example.context for example in EXAMPLES]


def with_draft(model, text):
    tokens = torch.tensor(model.vocabulary.encode(text.split())).numpy()
    model.network.write_draft = lambda dialogue, beams: Sequences.of(
        [[Segment(tokens)]] * len(dialogue[0].packing.lengths), model.network.device
    )
    return model


@pytest.mark.parametrize("beams", [1, 5])
def test_the_second_pass_changes_with_its_draft(beams):
    one, other = (with_draft(untrained("itdd", beams=beams), t) for t in ("it is red", "no moons"))
    assert all(
        abs(a - b) > 1e-4 for a, b in zip(nll(one, EXAMPLES), nll(other, EXAMPLES), strict=True)
    )
    assert one.generate(CONTEXTS) != other.generate(CONTEXTS)


@pytest.mark.parametrize("part", ["first_decoder", "second_decoder"])
@pytest.mark.parametrize("beams", [1, 5])
def test_both_passes_shape_the_response(part, beams):
    model = untrained("itdd", beams=beams)
    before = model.generate(CONTEXTS)
    getattr(model.network, part).norm.weight.data.neg_()
    assert model.generate(CONTEXTS) != before


def test_the_draft_behind_a_likelihood_does_not_depend_on_the_reference():
    model, drafts = untrained("itdd"), []
    write = model.network.write_draft
    model.network.write_draft = lambda *given: drafts.append(write(*given)) or drafts[-1]
    nll(model, EXAMPLES)
    nll(model, [replace(example, references=("no",)) for example in EXAMPLES])
    model.generate(CONTEXTS)
    assert [draft.tokens.tolist() for draft in drafts] == [drafts[0].tokens.tolist()] * 3


@pytest.mark.parametrize("draft", ["decoded", "forced"])
def test_the_losses_train_every_part(draft):
    model = untrained("itdd", training_draft=draft)
    with torch.autocast("cpu", torch.bfloat16):
        losses = model.network.losses(model.network.collate(encoded(model, EXAMPLES)))
    sum(losses.values()).backward()
    assert list(losses) == ["draft", "response"]
    assert [name for name, each in model.network.named_parameters() if each.grad is None] == []


def test_other_beams_redo_the_likelihood_but_not_the_training():
    options = {"preset": "smoke", "limit": 9, "metrics": ["ppl"], "floors": False}
    harness.run("demo", models=["itdd"], **options)
    again = harness.run("demo", models=["itdd"], settings={"beams": 2}, dry_run=True, **options)
    assert to_run(again) == {"itdd": ["generate", "likelihood", "score"]}
