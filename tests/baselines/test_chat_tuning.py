"""`hf:NAME,tune=lora` and `tune=full`."""

import json
import shutil
from pathlib import Path

import peft
import pytest
import torch
import transformers
from safetensors.torch import load_file

import harness
from harness.client.local_runner import Continuation
from harness.engine.checkpoints import load_checkpoint
from harness.engine.tiny_backbones import tiny_backbone
from harness.errors import InputError
from harness.model import Training
from harness.records import Document, Turn
from harness.split import Split, conversation_of
from harness.systems.selection import choose
from tests.language_models import save_architecture, save_language_model

MARS, VENUS = Document("m", "Mars", "Mars is red."), Document("v", "Venus", "Venus is hot.")


def talk(name, last="Bye."):
    said = ["Hi.", f"Hello, {name}.", "Red?", "Yes.", "Quite.", "Hot?", last]
    speakers, documents = "ababbab", [MARS] * 5 + [VENUS] * 2
    turns = map(Turn, speakers, said, documents)
    return conversation_of(name, turns, [(f"{name}{n}", n, {}) for n in range(1, 7)])


SPLIT = Split("train", (talk("x"), talk("y")))


def variant(folder, tune, **settings):
    usual = {"tune": tune, "output_tokens": 4, "precision": "float32", "prompt": "short.jinja"}
    Path("short.jinja").write_text("{{ document }}")
    return choose([f"hf:{folder}"], usual | settings)[0].variants("smoke", [1], "cpu")[0]


def training(name="scratch"):
    Path(name).mkdir(exist_ok=True)
    return Training(SPLIT, Split("valid", (talk("z"),)), 1, Path(name))


def loss_alone(model, pair):
    """The library's own, with no label on the prompt."""
    ids, labels = pair.ids + pair.target, [-100] * len(pair.ids) + pair.target
    if model.config.is_encoder_decoder:
        ids, labels = pair
    found = model(input_ids=torch.tensor([ids]), labels=torch.tensor([labels]), use_cache=False)
    return found.loss * len(pair.target)


@pytest.mark.parametrize(
    ("model_type", "settings"),
    [
        ("llama", {}),
        ("gemma2", {"gradient_checkpointing": True}),
        ("gpt2", {"micro_batch": 5}),
        ("lfm2", {}),
    ],
)
def test_one_pass_has_the_loss_and_gradient_of_separate_ones(tmp_path, model_type, settings):
    folder = save_architecture(tmp_path / "m", model_type, initializer_range=0.2)
    loop = variant(folder, "full", **settings).build().start_training(training())
    loop.network.train()
    loss = loop.objective(loop.train, loop.limit.size)
    chat = loop.network.chat
    plain = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")
    pairs = [chat.continuation(each.context, each.references[0]) for each in SPLIT.examples]
    expected = sum(loss_alone(plain, each) for each in pairs) / sum(len(e.target) for e in pairs)
    expected.backward()
    torch.testing.assert_close(loss, expected.detach())
    for own, theirs in zip(chat.model.parameters(), plain.parameters(), strict=True):
        torch.testing.assert_close(own.grad, theirs.grad, atol=1e-5, rtol=1e-3)


def test_turns_that_read_one_text_share_a_pass(tiny_chat_model):
    network = variant(tiny_chat_model, "lora").build().untrained_network(1)
    items, widths = network.items(SPLIT), []
    assert [len(each.examples) for each in items] == [4, 2, 4, 2]
    embedding = network.chat.model.get_input_embeddings()
    embedding.register_forward_pre_hook(lambda _, given: widths.append(given[0].numel()))
    (part,) = network.loss_parts(items[:1], 16)
    part()
    inputs = [tuple(each.inputs) for each in network.collate(items[:1])]
    assert widths == [len({each[: n + 1] for each in inputs for n in range(len(each))})]


def test_no_response_sees_itself_or_a_later_text(tiny_chat_model):
    runner = variant(tiny_chat_model, "full").build().untrained_network(1).chat.runner

    def losses(response, later):
        first = Continuation([1, 2, 3], [4, *response])
        second = Continuation([1, 2, 3, 4, *response, *later], [9])
        return runner.training_nll([first, second, Continuation([1, 2, *later], [9])]).tolist()

    usual = losses([5, 6], [7, 8])
    assert losses([5, 6], [17, 18])[:3] == usual[:3]
    assert losses([15, 16], [7, 8])[0] == usual[0]
    # Had a token been read before it was predicted, its chances would not add up to 1.
    choices = [Continuation([1, 2, 3], [token, 5]) for token in range(259)]
    chances = runner.training_nll(choices)[::2].neg().exp()
    assert chances.sum().item() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("kind", "tune"),
    [("gpt2", "lora"), ("gpt2", "full"), ("qwen3_moe", "lora"), ("t5", "lora"), ("t5", "full")],
)
def test_the_stored_model_is_the_one_that_was_trained(tmp_path, kind, tune):
    folder = tiny_backbone("tiny-t5") if kind == "t5" else save_architecture(tmp_path / "m", kind)
    chosen = variant(folder, tune, learning_rate=0.01, keep="last", steps=3)
    model, saved = chosen.build(), tmp_path / "saved"
    record = model.fit(training())
    saved.mkdir()
    model.save(saved)
    examples = training().valid.examples
    contexts, references = [e.context for e in examples], [e.references[0] for e in examples]

    def loss(model):
        found = model.likelihood(contexts, references)
        return sum(each.nll for each in found) / sum(each.tokens for each in found)

    assert loss(chosen.build(saved)) == pytest.approx(record.log[-1]["loss"], rel=1e-4)
    assert loss(chosen.build(saved)) < loss(variant(folder, "none").build()) - 0.01
    assert record.facts["examples"] == 12


def test_only_adapters_are_stored_and_peft_loads_them(tmp_path):
    folder, saved = save_language_model(tmp_path / "m"), tmp_path / "saved"
    chosen = variant(folder, "lora", learning_rate=0.01, steps=2)
    model = chosen.build()
    model.fit(training())
    saved.mkdir()
    model.save(saved)
    groups, _ = load_checkpoint(Path("scratch"))
    names = [*groups["network"], *groups["best"], *load_file(saved / "adapter_model.safetensors")]
    assert len(names) == 3 * 8
    assert all("lora_" in name for name in names)
    example = SPLIT.examples[2]
    (found,) = chosen.build(saved).likelihood([example.context], example.references)
    pair = variant(folder, "none").build().continuation(example.context, example.references[0])
    theirs = peft.AutoPeftModelForCausalLM.from_pretrained(saved)
    assert found.nll == pytest.approx(loss_alone(theirs, pair).item(), rel=1e-4)
    shutil.rmtree(folder)
    save_language_model(folder, window=512)
    with pytest.raises(InputError, match="has changed since it was tuned"):
        chosen.build(saved)


@pytest.mark.parametrize("tune", ["lora", "full"])
def test_a_resumed_training_ends_with_the_same_weights(tiny_chat_model, tune):
    chosen = variant(tiny_chat_model, tune, checkpoint_seconds=0, batch_size=3, steps=5)

    def learned(scratch, stop_at=None):
        loop = chosen.build().start_training(training(scratch))
        take_step, taken = loop.take_step, []

        def step():
            if loop.history.step == stop_at:
                raise TimeoutError
            taken.append(take_step())

        loop.take_step = step
        log = loop.run().log
        return len(taken), log, {k: v.tolist() for k, v in loop.network.trained_state().items()}

    with pytest.raises(TimeoutError):
        learned("broken", stop_at=2)
    assert learned("broken") == (3, *learned("whole")[1:])


def test_it_learns_from_retrieved_passages_and_is_reused(tiny_chat_model):
    options = {
        "models": [f"tuned=hf:{tiny_chat_model},tune=lora", f"plain=hf:{tiny_chat_model}"],
        "preset": "smoke",
        "limit": 4,
        "metrics": ["bits-per-byte", "f1"],
    }
    settings = {"output_tokens": 4, "steps": 2, "passages": 1, "validation_examples": 1}
    result = harness.run("demo_multidoc", settings=settings, **options)
    manifest = json.loads(Path(result["tuned"].folders["training"], "manifest.json").read_text())
    assert "train_evidence" in manifest["inputs"]
    assert "training" not in result["plain"].folders
    longer = settings | {"output_tokens": 5}
    plan = harness.run("demo_multidoc", settings=longer, dry_run=True, **options).plan
    (to_run,) = [each.to_run for each in plan if each.name == "tuned"]
    assert ("generate" in to_run, "train" in to_run) == (True, False)


def test_an_untuned_model_keeps_its_keys_and_has_no_preset(tiny_chat_model):
    for typed in ({}, {"tune": "none"}, {"tune": "false"}, {"tune": False}):
        (choice,) = choose([f"hf:{tiny_chat_model}"], typed)
        identity = choice.variants("quick", [1], "cpu")[0].identity()
        assert not choice.system.presets
        assert not choice.system.can("fit")
        assert (identity["code"], identity["seed"]) == (
            ["baselines.chat.local:LocalChatModel", "1.2"],
            None,
        )
        assert sorted(identity["settings"]) == [
            "backbone", "context_tokens", "output_tokens", "passages", "precision", "prompt",
        ]  # fmt: skip


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("tune=yes", "'lora' or 'full'"),
        ("epochs=2", "epochs"),
        ("tune=full,lora_rank=4", "lora_rank"),
        ("tune=lora,lora_modules=nothing", "name its layers with lora_modules"),
    ],
)
def test_mistakes_are_named_before_any_work(cli, tiny_chat_model, typed, said):
    assert said in cli(f"run --suite demo --model hf:{tiny_chat_model},{typed}").mistake
