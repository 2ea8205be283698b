"""A local judge, which is read by the probabilities of its choices."""

import json
from pathlib import Path

import pytest
import torch
import transformers

from harness.client.choices import ChoiceScorer
from harness.client.local import LocalClient
from harness.client.local_runner import Continuation
from harness.client.settings import LocalClientSettings
from harness.engine.tiny_backbones import tiny_backbone
from tests.language_models import save_language_model


@pytest.mark.parametrize("kind", ["causal", "encoder-decoder"])
def test_probabilities_are_those_of_whole_prompts(tiny_chat_model, kind):
    folder = tiny_chat_model if kind == "causal" else tiny_backbone("tiny-t5")
    settings = LocalClientSettings(backbone=str(folder), output_tokens=1)
    scorer, plain = ChoiceScorer(settings, "cpu"), LocalClient(settings, "cpu")
    replies = ["is 1", "is 10", "is 2", "is -1"]
    for text in ("a long start, and one end", "a long start, and another", "a long", "else"):
        messages = [{"role": "user", "content": text}]
        prompt = plain.format.prompt(messages)
        nll = plain.nll([Continuation(prompt, plain.format.response(each)) for each in replies])
        expected = (-torch.tensor(nll)).softmax(0).tolist()
        assert scorer.probabilities(messages, replies) == pytest.approx(expected, abs=1e-4)


def test_random_weights_parse_and_a_document_is_computed_once(cli, tmp_path, monkeypatch):
    folder, computed = save_language_model(tmp_path / "private" / "m", window=4096), []
    forward = transformers.GPT2Model.forward

    def counted(self, input_ids, **more):
        computed.append(input_ids.shape[1])
        return forward(self, input_ids, **more)

    monkeypatch.setattr(transformers.GPT2Model, "forward", counted)
    rows = [{"question": q, "response": "so", "contexts": ["fact " * 400]} for q in "ab"]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    outcome = cli(f"score a.jsonl --json --metric judge,model=hf:{folder},rubric=triple-channel")
    scores = outcome.json["systems"][0]["scores"]
    assert list(scores) == ["judge-fluency", "judge-coherence", "judge-diversity"]
    assert all(0 < each["value"] < 2 and not each["failed"] for each in scores.values())
    assert "private" not in json.dumps(scores)
    # Six prompts hold the document's 2,000 tokens, and each has up to 700 more.
    assert 2000 < sum(computed) < 2 * 2000 + 500


def test_a_prompt_beyond_the_window_is_never_cut(cli, tiny_chat_model):
    Path("a.jsonl").write_text(
        json.dumps({"question": "q", "response": "r", "contexts": ["x" * 999]})
    )
    outcome = cli(f"score a.jsonl --metric judge,model=hf:{tiny_chat_model}")
    assert outcome.status == 1
    assert "window of 1,024 tokens" in outcome.err
