"""Our T5 forward pass against that of transformers, on the same weights."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings, strategies as st

from baselines.generation.library_runner import LibraryRunner
from baselines.generation.runner import SubwordTargets
from baselines.generation.t5_runner import T5Runner
from harness.engine.backbone import Backbone
from harness.engine.decoding import SpecialTokens, decode
from harness.engine.subwords import Input
from harness.engine.tiny_backbones import tiny_backbone

KINDS = [{}, {"feed_forward_proj": "gated-gelu", "tie_word_embeddings": False}]
CPU = torch.device("cpu")


def runners(kind):
    torch.manual_seed(0)
    config = transformers.T5Config(
        vocab_size=24, num_layers=2, d_model=16, d_kv=4, d_ff=32, num_heads=3, **kind
    )
    model = transformers.T5ForConditionalGeneration(config).eval()
    with torch.no_grad():
        model.shared.weight.mul_(0.3)
        for name, each in model.named_parameters():
            if "layer_norm" in name or "relative" in name:
                each.uniform_(0.5, 2)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_backbone("tiny-t5"))
    backbone = Backbone("generator", model, tokenizer, torch.nn.Identity())
    return T5Runner(backbone, gradient_checkpointing=False), LibraryRunner(backbone)


def sequences(lengths):
    rng = np.random.default_rng(0)
    return [rng.integers(2, 24, length).tolist() for length in lengths]


def encode(runner, lengths):
    return runner.encode([Input(each, len(each)) for each in sequences(lengths)])


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 150), st.integers(1, 30)), min_size=1, max_size=5))
def test_the_loss_and_every_gradient_agree(kind, lengths):
    sources, answers = zip(*lengths, strict=True)
    found = []
    for runner in runners(kind):
        loss = runner.summed_nll(
            encode(runner, sources), SubwordTargets(sequences(answers), 0, CPU), 0.1
        )
        found.append([loss, *torch.autograd.grad(loss, list(runner.backbone.parameters()))])
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("beams", [1, 3])
def test_decoding_agrees_while_examples_finish(kind, beams):
    def written(runner, end):
        state = runner.start_decoding(encode(runner, range(3, 60, 4)), beams)
        return decode(state, 15, CPU, beams=beams, limit=9, special=SpecialTokens(0, end, 0, ()))

    with torch.no_grad():
        ours, theirs = ([written(each, end) for end in range(1, 9)] for each in runners(kind))
    assert ours == theirs
    assert any(len({len(each.tokens) for each in batch}) > 1 for batch in ours)
