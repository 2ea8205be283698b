from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy

from tests.baselines.padded_triple_channel import PaddedTripleChannel
from tests.networks import NETWORKS, build, demo, encoded, untrained


def test_the_paper_preset_has_the_papers_sizes_and_schedule():
    expected = {"layers": 4, "encoder_layers": None, "width": 512, "heads": 8, "inner_width": 2048}
    expected |= {"dropout": 0.1, "learning_rate": 1e-4, "batch_size": 64, "epochs": 50}
    expected |= {"patience": None, "steps": None, "beams": 1, "history_turns": 3}
    assert dict(build("triple_channel", "paper").settings).items() >= expected.items()


def test_at_paper_size_it_agrees_with_the_padded_equations():
    model = untrained("triple_channel", "paper")
    network, examples = model.network.double(), list(demo("test").examples[0:18:5])
    context = examples[1].context
    long = replace(context.document, text=" ".join([context.document.text] * 8))
    examples[1] = replace(examples[1], context=replace(context, document=long))
    with torch.no_grad():  # so that no norm is the identity
        for name, weights in network.named_parameters():
            weights += 0.1 * torch.randn_like(weights) * ("norm" in name)
    items, weights = encoded(model, examples), dict(network.named_parameters())
    batch = network.collate(items)

    expected = PaddedTripleChannel(weights, layers=4, heads=8).logits(items)
    found = network.output.logits(network(batch)[0][: len(expected)])
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=0)

    losses = (
        network.losses(batch)["nll"],
        cross_entropy(expected, batch.targets.gold, reduction="sum"),
    )
    found, expected = (torch.autograd.grad(loss, list(weights.values())) for loss in losses)
    torch.testing.assert_close(found, expected, atol=1e-6, rtol=1e-5)


VARIANTS = [name for name in NETWORKS if name.startswith("triple_channel_")]


def test_the_paper_has_thirteen_variants():
    assert len(VARIANTS) == 13


@pytest.mark.parametrize("name", VARIANTS)
def test_each_variant_agrees_with_the_padded_equations(name):
    model, variant = untrained(name), name.removeprefix("triple_channel_")
    items = encoded(model, demo("test").examples[0:18:5])
    order = "dhu" if variant == "no_speaker" else variant
    weights = dict(model.network.named_parameters())
    if variant == "no_speaker":
        weights["embedding.speakers.weight"] = torch.zeros(3, model.settings.width)
    expected = PaddedTripleChannel(weights, layers=1, heads=2).logits(items, order)
    states, _ = model.network(model.network.collate(items))
    found = model.network.output.logits(states[: len(expected)])
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)
