import pytest
import torch
from torch.nn.functional import linear, scaled_dot_product_attention

from harness.engine import cpu_kernels

CPU = torch.device("cpu")


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("bias", [True, False])
def test_linear_layers_go_through_onednn_only_when_predicting(bias, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX512")
    layer, states = torch.nn.Linear(128, 300, bias), torch.randn(70, 5, 128).transpose(0, 1)
    wanted = linear(states, layer.weight, layer.bias)
    for gradient in (False, True):
        fast = cpu_kernels.fast_linear_layers(CPU)
        with torch.profiler.profile() as seen, torch.set_grad_enabled(gradient), fast:
            torch.testing.assert_close(layer(states), wanted)
        assert ("mkldnn::_linear_pointwise" in [each.name for each in seen.events()]) != gradient


def test_attention_is_pytorchs():
    queries, (keys, values) = torch.randn(3, 2, 4, 8), torch.randn(2, 3, 2, 9, 8)
    torch.testing.assert_close(
        cpu_kernels.attend_with_few_queries(queries, keys, values),
        scaled_dot_product_attention(queries, keys, values),
    )


def test_the_largest_is_the_first_of_equals_and_nan_is_not_lost():
    values = torch.tensor([[1, 3, 3], [-torch.inf] * 3, [5, torch.nan, 7]])
    assert cpu_kernels.places_of_largest(values).tolist() == [[1], [0], [1]]
