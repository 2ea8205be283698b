"""`hf:` gives what `transformers` gives for each prompt alone, whatever the architecture."""

import random
import re
from pathlib import Path

import pytest
import torch
import transformers

from harness.client import local_greedy, local_padded
from harness.client.local import LocalClient, Request
from harness.client.local_runner import Continuation, Stopping
from harness.client.local_tree import TreeRunner
from harness.client.settings import LocalClientSettings
from harness.engine import prefix_cache, tree_attention
from harness.errors import HarnessError
from tests.language_models import save_architecture

# Recurrent, hybrid, with ALiBi, and with no fused attention.
OTHERS = ("mamba", "rwkv", "recurrent_gemma", "lfm2", "bloom", "gpt_neo")


def client_and_plain(folder, **settings):
    own = LocalClientSettings(backbone=str(folder), precision="float32", output_tokens=4)
    plain = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    return LocalClient(own.model_copy(update=settings), "cpu"), plain


@torch.no_grad()
def plain_nll(model, pair):
    logits = model(torch.tensor([pair.ids + pair.target]), use_cache=False).logits
    predictions = logits[0, len(pair.ids) - 1 : -1]
    gold = torch.tensor(pair.target)
    return torch.nn.functional.cross_entropy(predictions, gold, reduction="sum").item()


def plain_response(model, prompt, stopping):
    ids = torch.tensor([prompt])
    found = model.generate(
        ids,
        attention_mask=torch.ones_like(ids),
        do_sample=False,
        min_new_tokens=1,
        max_new_tokens=stopping.limit,
        eos_token_id=stopping.tokens,
    )
    return found[0, len(prompt) :].tolist()


def random_tree(rng, count):
    """Pairs that branch off each other anywhere: in a prompt, in a target, or at the very end."""

    def tokens(most):
        return [rng.randrange(256) for _ in range(rng.randint(1, most))]

    pairs = [Continuation(tokens(20) + [7] * 30, tokens(4))]
    while len(pairs) < count:
        prompt, target = rng.choice(pairs)
        starts = [prompt, prompt + target, prompt[: rng.randint(1, len(prompt))], tokens(3)]
        pairs.append(Continuation(rng.choice(starts) + rng.choice([[], tokens(20)]), tokens(4)))
    return pairs


def assert_agrees(client, plain, pairs, stopping, rows):
    expected = [plain_nll(plain, each) for each in pairs]
    assert client.nll(pairs) == pytest.approx(expected, abs=2e-4)
    prompts = [each.ids for each in pairs]
    with torch.inference_mode():
        written = dict(client.runner.write(prompts, stopping, rows))
    assert written == {n: plain_response(plain, each, stopping) for n, each in enumerate(prompts)}
    return written


@pytest.mark.parametrize("model_type", [*tree_attention.ARCHITECTURES, *OTHERS])
def test_each_architecture_agrees_with_the_library(tmp_path, model_type):
    client, plain = client_and_plain(save_architecture(tmp_path, model_type))
    assert isinstance(client.runner, TreeRunner) == (model_type not in OTHERS)
    assert_agrees(client, plain, random_tree(random.Random(1), 5), Stopping([256], 4), rows=4)


@pytest.mark.parametrize("seed", range(3))
def test_no_bound_changes_a_result(tmp_path, monkeypatch, seed):
    """Passes, blocks and batches end all over the tree, and rows finish at all times."""
    rng = random.Random(seed)
    monkeypatch.setitem(tree_attention._QUERIES_A_BLOCK, "cpu", rng.randint(3, 20))
    monkeypatch.setitem(prefix_cache._TOKENS_A_PASS, "cpu", rng.randint(10, 50))
    monkeypatch.setitem(prefix_cache._CALL_COST, "cpu", [0, 100, 10**6][seed])
    monkeypatch.setattr(prefix_cache, "LOGITS_AT_ONCE", 3 * 259)
    monkeypatch.setitem(local_padded.TOKENS_A_BATCH, "cpu", 90)
    monkeypatch.setitem(local_greedy._TOKENS_HELD, "cpu", 200)
    monkeypatch.setitem(local_greedy._STEPS_BETWEEN_LOOKS, "cpu", seed + 1)
    monkeypatch.setattr(local_greedy, "_MOST_STEPS", 5)
    folder = save_architecture(tmp_path, "gemma2", tie_word_embeddings=False)
    client, plain = client_and_plain(folder, inference_batch=rng.randint(2, 5))
    pairs, stopping = random_tree(rng, 14), Stopping(list(range(0, 256, 7)), 12)
    written = assert_agrees(client, plain, pairs, stopping, rows=6)
    assert len({len(each) for each in written.values()}) > 3
    for pair in pairs:
        expected = pytest.approx([plain_nll(plain, pair)], abs=2e-4)
        assert client.nll([pair], remember=True) == expected


def test_shared_tokens_are_computed_once_and_finished_rows_no_more(tmp_path):
    client, _ = client_and_plain(save_architecture(tmp_path, "llama"), inference_batch=4)
    client.nll([Continuation([1], [1])])  # the first call may replace layers
    seen = {"tokens": 0, "logits": 0}
    for name, layer in (("tokens", client.model.model.norm), ("logits", client.model.lm_head)):
        layer.register_forward_hook(
            lambda _, given, __, name=name: seen.update({name: seen[name] + given[0].shape[1]})
        )
    prompts = [[1] * 50 + [document] * 100 + [turn] for document in (2, 3) for turn in range(4, 9)]
    client.nll([Continuation(each, [9, 9]) for each in prompts])
    assert seen == {"tokens": 50 + 2 * 100 + 10 * 2, "logits": 10 * 2}
    seen.update(tokens=0, logits=0)
    with torch.inference_mode():
        found = dict(client.runner.write(prompts, Stopping(list(range(0, 256, 5)), 30), 4))
    written = sum(map(len, found.values()))
    assert seen == {"tokens": 50 + 2 * 100 + written, "logits": written}


def test_a_response_may_end_at_the_last_learned_position(tmp_path):
    client, plain = client_and_plain(
        save_architecture(tmp_path, "gpt2", max_position_embeddings=48)
    )
    pairs = [Continuation([n] * (40 - n), [1]) for n in range(4)]
    assert_agrees(client, plain, pairs, Stopping([256], 8), rows=3)


@pytest.mark.parametrize("model_type", ["llama", "mamba"])
def test_a_lack_of_memory_loses_no_result(tmp_path, model_type):
    client, _ = client_and_plain(save_architecture(tmp_path, model_type), inference_batch=4)
    pairs = random_tree(random.Random(0), 9)
    requests = [Request(each.ids, ()) for each in pairs]
    nll, responses, calls = client.nll(pairs), client.complete(requests), []

    def fail_at_times(*_):
        calls.append(None)
        if len(calls) in (2, 16):
            raise MemoryError

    client.model.base_model.layers[1].register_forward_pre_hook(fail_at_times)
    assert client.nll(pairs) == pytest.approx(nll, abs=2e-4)
    assert client.complete(requests) == responses
    assert len(calls) > 16


def test_an_overflow_is_an_error_and_no_response(tmp_path):
    client, _ = client_and_plain(save_architecture(tmp_path, "llama"))
    client.model.model.norm.weight.data[0] = torch.nan
    with pytest.raises(HarnessError, match="not a number"):
        client.complete([Request([1, 2], ())])


@pytest.mark.parametrize(("window", "trees"), [(64, True), (65, False)])
def test_longrope_takes_trees_only_below_its_switch(window, trees):
    factors = {"long_factor": [2.0] * 48, "short_factor": [1.0] * 48}
    config = transformers.Phi3Config(
        original_max_position_embeddings=64, rope_parameters={"rope_type": "longrope", **factors}
    )
    assert tree_attention.takes_trees(config, window) == trees


def test_the_manual_lists_the_architectures():
    page = (Path(__file__).parents[2] / "docs" / "chat-models.md").read_text()
    listed = page.partition("against `transformers`: ")[2].partition(". ")[0]
    assert tuple(re.findall(r"`(\w+)`", listed)) == tree_attention.ARCHITECTURES
