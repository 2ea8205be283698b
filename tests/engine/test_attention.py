from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from harness.engine import attention
from harness.engine.packing import Packing

lengths = st.lists(st.tuples(st.integers(1, 120), st.integers(1, 120)), min_size=1, max_size=6)


def one_by_one(query, key, value, query_offsets, key_offsets, causal):
    outputs = []
    spans = zip(pairwise(query_offsets.tolist()), pairwise(key_offsets.tolist()), strict=True)
    for (a, b), (c, d) in spans:
        scores = torch.einsum("qhd,khd->hqk", query[a:b], key[c:d]) / query.shape[-1] ** 0.5
        if causal:
            scores = scores + torch.full_like(scores, -torch.inf).triu(1)
        outputs.append(torch.einsum("hqk,khd->qhd", scores.softmax(-1), value[c:d]))
    return torch.cat(outputs)


def compare(pairs, causal, device="cpu", dtype=torch.float32, tolerance=1e-4):
    torch.manual_seed(0)
    queries, keys = (Packing(side, torch.device(device)) for side in np.array(pairs).T)
    keys = queries if causal else keys
    inputs = [
        torch.randn(each.rows, 2, 8, device=device, dtype=dtype, requires_grad=True)
        for each in (queries, keys, keys)
    ]
    found = attention.attend(*inputs, queries, keys, causal)[: queries.total].float()
    expected = one_by_one(*(each.float() for each in inputs), queries.offsets, keys.offsets, causal)
    weights = torch.randn_like(expected)
    found, expected = ((y, *torch.autograd.grad(y, inputs, weights)) for y in (found, expected))
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)


@settings(max_examples=40)
@given(lengths, st.booleans())
def test_packed_attention_equals_each_sequence_alone(pairs, causal):
    compare(pairs, causal)


def test_large_groups_in_bfloat16_on_a_cpu():
    pairs = [(97, 130), (128, 96), *[(250, 241)] * 5, (300, 9), (5, 200), (225, 256)]
    pairs += [(290, 50), (295, 90), (20, 193)]  # the first two's keys are padded together
    pairs += [(26 + n, 45 - n) for n in range(12)]  # short, but many
    compare(pairs, False, dtype=torch.bfloat16, tolerance=5e-2)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("causal", [False, True])
def test_attention_on_a_gpu(causal):
    compare([(3, 300), (70, 1), (1, 40)], causal, "cuda", torch.bfloat16, tolerance=5e-2)


@given(st.integers(1, 10**6))
def test_filler_is_at_most_a_sixteenth(total):
    assert total <= Packing(np.array([total]), torch.device("cpu")).rows <= total * 17 / 16
