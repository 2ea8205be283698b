"""Tiny networks on the demo data."""

from functools import cache

import torch

import harness
from harness.engine.vocabulary import Vocabulary
from harness.systems.selection import SYSTEMS
from harness.systems.system import NetworkSystem

NETWORKS = [name for name in SYSTEMS.names() if isinstance(SYSTEMS.get(name), NetworkSystem)]


@cache
def demo(split):
    return harness.load_suite("demo").split(split)


@cache
def vocabulary():
    return Vocabulary.build(demo("train"))


def build(name, preset="smoke", device="cpu", **changes):
    """A model that has no weights yet."""
    system = SYSTEMS.get(name)
    values = {**system.preset(preset), "precision": "float32", **changes}
    return system.build(system.resolve(values, device), device)


def untrained(name, preset="smoke", device="cpu", **changes):
    model = build(name, preset, device, **changes)
    torch.manual_seed(0)
    model.initialize(vocabulary())
    return model


def encoded(model, examples):
    return [model.encoder.example(each.context, each.references[0]) for each in examples]


def nll(model, examples):
    found = model.likelihood([e.context for e in examples], [e.references[0] for e in examples])
    return [each.nll for each in found]
