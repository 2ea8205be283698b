import pytest
import torch
from torch.nn.functional import cross_entropy, linear

from harness.engine.losses import Mixture, Output


@pytest.mark.parametrize("tokens", [1, 32, 301])
@pytest.mark.parametrize(("has_bias", "smoothing"), [(False, 0), (True, 0), (True, 0.1)])
def test_the_blockwise_loss_is_cross_entropy(tokens, has_bias, smoothing):
    torch.manual_seed(0)
    shapes = [(tokens + 3, 8), (50, 8), (50,)][: 2 + has_bias]
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    states, output, gold = inputs[0], Output(*inputs[1:]), torch.randint(50, (tokens,))
    logits = linear(*inputs)
    whole = cross_entropy(logits[:tokens], gold, reduction="sum", label_smoothing=smoothing)
    found, expected = (
        (loss, *torch.autograd.grad(loss / 3, inputs))
        for loss in (output.summed_nll(states, gold, smoothing), whole)
    )
    torch.testing.assert_close(found, expected)
    each = cross_entropy(logits[:tokens], gold, reduction="none")
    torch.testing.assert_close(output.token_nll(states, gold), each)
    assert output.likeliest(states).equal(logits.argmax(-1))


@pytest.mark.parametrize("tokens", [1, 301])
def test_the_loss_of_a_mixture(tokens):
    torch.manual_seed(0)
    shapes = [(tokens + 3, 8), (50, 8), (50,), (tokens,), (tokens,)]
    inputs = [torch.rand(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    states, output, mixture = inputs[0], Output(*inputs[1:3]), Mixture(*inputs[3:])
    gold = torch.randint(50, (tokens,))
    written = linear(*inputs[:3])[:tokens].softmax(-1).gather(1, gold[:, None])[:, 0]
    each = -(mixture.share * written + mixture.rest).log()
    found, expected = (
        (loss, *torch.autograd.grad(loss / 3, inputs))
        for loss in (output.summed_nll(states, gold, mixture=mixture), each.sum())
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(output.token_nll(states, gold, mixture), each)


def test_bfloat16_only_rounds():
    torch.manual_seed(0)
    inputs = [torch.randn(shape).mul(0.3).requires_grad_() for shape in [(301, 8), (50, 8), (50,)]]
    gold, found = torch.randint(50, (301,)), []
    for rounding in (True, False):
        with torch.autocast("cpu", torch.bfloat16, rounding):
            loss = Output(*inputs[1:]).summed_nll(inputs[0], gold)
        found.append((loss, *torch.autograd.grad(loss, inputs)))
    for rounded, exact in zip(*found, strict=True):
        assert (rounded - exact).norm() < 0.01 * exact.norm()
