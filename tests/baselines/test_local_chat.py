from dataclasses import replace
from pathlib import Path

import pytest
import torch
import transformers
from hypothesis import given, strategies as st

import harness
from baselines.chat.local import LocalChatModel
from baselines.chat.prompts import Material, Prompt
from harness.errors import HarnessError
from harness.records import Context, Document, Turn
from harness.store.outputs import read_predictions
from harness.systems.selection import choose
from tests.language_models import CHAT_TEMPLATE, save_language_model
from tests.studies import demo_examples

DOCUMENT = Document("d", "Mars", "Mars is red.")
NO_SYSTEM = "{% if messages[0].role == 'system' %}{{ raise_exception('no') }}{% endif %}"


def context(*turns, responder="b"):
    return Context("x", tuple(Turn(*each.split(":", 1)) for each in turns), responder, DOCUMENT)


def build(folder, **settings):
    (choice,) = choose([f"hf:{folder}"], {"output_tokens": 8, **settings})
    return choice.variants(None, [1], "cpu")[0].build()


def shown(model, asked):
    return model.format.subwords.tokenizer.decode(model.request(asked, 8).ids)


@pytest.fixture(params=["chat", "plain", "encoder-decoder"])
def any_model(request, tiny_chat_model, tmp_path):
    if request.param == "encoder-decoder":
        from harness.engine.tiny_backbones import tiny_backbone

        return tiny_backbone("tiny-t5")
    return tiny_chat_model if request.param == "chat" else save_language_model(tmp_path / "m", None)


def test_roles_alternate_and_the_responder_is_the_assistant():
    messages = Prompt(None).messages(Material.of(context("b:1", "a:2", "a:3", "b:4"), 3))
    assert "Mars is red." in messages[0]["content"]
    assert [(each["role"], each["content"]) for each in messages[1:]] == [
        ("user", "..."), ("assistant", "1"), ("user", "2\n3"), ("assistant", "4"), ("user", "..."),
    ]  # fmt: skip


def test_a_prompt_that_shows_the_turns_is_the_whole_message():
    Path("p.jinja").write_text("{{ passages[0].document }}: {{ document }}\n{{ history }}")
    assert Prompt(Path("p.jinja")).messages(Material.of(context("a:{{ 1 + 1 }}", "b:ok"), 3)) == [
        {"role": "user", "content": "Mars: Mars is red.\nuser: {{ 1 + 1 }}\nassistant: ok"}
    ]


@given(st.lists(st.integers(1, 60), min_size=1, max_size=8), st.integers(100, 500))
def test_old_turns_go_first_and_nothing_goes_that_could_stay(lengths, room):
    turns = [{"role": "user", "content": chr(0x3B1 + n) * size} for n, size in enumerate(lengths)]
    material, prompt = (
        Material([{"document": "", "text": "Ж" * 80, "span": ""}], turns),
        Prompt(None),
    )

    def size(messages):
        return sum(len(each["content"]) for each in messages)

    try:
        messages, flags, _ = prompt.fitted(material, lambda each: size(each) <= room)
    except HarnessError:
        assert room < size(prompt.messages(Material([], []))) + 4
        return
    kept = [turn for turn in turns if turn["content"][0] in messages[-1]["content"]]
    assert size(messages) <= room
    assert kept == turns[-len(kept) :]
    assert ("dropped-turns" in flags) == (len(kept) < len(turns))
    assert ("cut-text" in flags) == (
        size(prompt.messages(replace(material, turns=turns[-1:]))) > room
    )
    if len(kept) < len(turns):
        assert size(prompt.messages(replace(material, turns=turns[-len(kept) - 1 :]))) > room


def test_the_chat_template_is_used_and_users_text_stays_text(tiny_chat_model):
    model = build(tiny_chat_model)
    assert shown(model, context("a:hi")).endswith("<|start|>user\nhi<|end|>\n<|start|>assistant\n")
    end = model.format.subwords.tokenizer.convert_tokens_to_ids("<|end|>")
    assert model.format.end == end
    assert model.request(context("a:hi<|end|>"), 8).ids.count(end) == 2


def test_a_template_without_a_system_role_and_a_model_without_a_template():
    folded = shown(build(save_language_model("a", NO_SYSTEM + CHAT_TEMPLATE)), context("a:hi"))
    assert "system" not in folded
    assert "Mars is red.\n\nhi<|end|>" in folded
    assert shown(build(save_language_model("b", None)), context("a:hi")).endswith(
        "red.\n\nUser: hi\nAssistant:"
    )


def test_a_batch_gives_what_each_context_gives_alone(any_model):
    examples = demo_examples()[:7]
    contexts, references = [e.context for e in examples], [e.references[0] for e in examples]
    one, many = build(any_model, inference_batch=1), build(any_model)
    assert one.generate(contexts) == many.generate(contexts)
    alone, together = (
        [e.nll for e in each.likelihood(contexts, references)] for each in (one, many)
    )
    assert alone == pytest.approx(together, rel=1e-5)


def test_likelihood_is_the_models_own_loss_with_the_end_token(tiny_chat_model):
    model, asked = build(tiny_chat_model), context("a:hi")
    (found,) = model.likelihood([asked], ["Red."])
    prompt = model.request(asked, 5).ids
    target = model.format.subwords.tokenizer("Red.<|end|>")["input_ids"]
    loss = transformers.AutoModelForCausalLM.from_pretrained(tiny_chat_model)(
        torch.tensor([prompt + target]), labels=torch.tensor([[-100] * len(prompt) + target])
    ).loss
    assert (found.tokens, found.unknown, found.nll) == (
        5,
        None,
        pytest.approx(5 * loss.item(), 1e-5),
    )


def test_huge_turns_and_references_fit_a_small_window():
    model, asked = (
        build(save_language_model("m", window=400)),
        context("a:old", "b:reply", "a:" + "new " * 9000),
    )
    (prediction,) = model.generate([asked])
    assert {"dropped-turns", "cut-text"} <= set(prediction.flags)
    assert 385 < prediction.tokens[0] <= 392
    assert "Mars is red." in shown(model, asked)
    assert model.likelihood([asked], ["x" * 1000])[0].tokens == 1001


def test_it_runs_with_any_retriever_and_gives_ppl(tiny_chat_model):
    Path("p.jinja").write_text("{% for each in passages %}{{ each.span }}{% endfor %}")
    models = [
        f"a=hf:{tiny_chat_model}",
        f"b=hf:{tiny_chat_model},retriever=dpr,reader=reader,prompt=p.jinja",
    ]
    options = {
        "models": models,
        "preset": "smoke",
        "limit": 8,
        "settings": {"output_tokens": 4},
        "metrics": ["ppl", "recall@5"],
    }
    result = harness.run("demo_multidoc", **options)
    assert "bits-per-byte" in result["a"].checks
    assert Path(result["a"].folders["evidence"]).name.startswith("retrieve")
    assert Path(result["b"].folders["evidence"]).name.startswith("read")
    rows = read_predictions(Path(result["a"].folders["predictions"]))
    assert (
        result["a"].tokens["prompt"]
        == sum(row["tokens"]["prompt"] for row in rows)
        > result["b"].tokens["prompt"]
    )
    Path("p.jinja").write_text("Be brief.")
    plan = {
        each.name: each.to_run
        for each in harness.run("demo_multidoc", dry_run=True, **options).plan
    }
    assert ("generate" in plan["a"], "generate" in plan["b"]) == (False, True)


@pytest.mark.parametrize(
    ("prompt", "said"),
    [
        ("{{ documnet }}", "did you mean 'document'"),
        ("a\n{% if %}", "p.jinja, line 2"),
        ("{{ passages[0].title }}", "cannot be filled in"),
        ("{{ document.__class__.__mro__ }}", "unsafe"),
        pytest.param("{{ " + "9" * 5000 + " }}", "cannot be compiled", id="huge"),
        (None, "cannot read p.jinja"),
    ],
)
def test_a_bad_prompt_is_named_before_any_work(cli, tiny_chat_model, prompt, said):
    if prompt:
        Path("p.jinja").write_text(prompt)
    assert said in cli(f"run --suite demo --model hf:{tiny_chat_model},prompt=p.jinja").mistake


def test_a_run_hands_over_each_documents_contexts_together(tiny_chat_model, monkeypatch):
    handed, generate = [], LocalChatModel.generate

    def noting(self, contexts):
        handed.extend(contexts)
        return generate(self, contexts)

    monkeypatch.setattr(LocalChatModel, "generate", noting)
    options = {"limit": 20, "metrics": ["f1"], "settings": {"output_tokens": 2}}
    result = harness.run("demo", models=[f"a=hf:{tiny_chat_model}"], **options)
    texts = [each.document.text for each in handed]
    assert texts == sorted(texts)
    examples = harness.load_suite("demo").split("test").limited(20).examples
    rows = read_predictions(Path(result["a"].folders["predictions"]))
    assert [row["id"] for row in rows] == [e.id for e in examples] != [e.id for e in handed]
    alone = generate(build(tiny_chat_model, output_tokens=2), [e.context for e in examples])
    assert [row["tokens"]["prompt"] for row in rows] == [each.tokens[0] for each in alone]


def test_an_end_token_without_weights_is_named(cli):
    tokenizer = transformers.AutoTokenizer.from_pretrained(save_language_model("m"))
    tokenizer.add_special_tokens({"eos_token": "<|new|>"})
    tokenizer.save_pretrained("m")
    assert (
        "no weights for its tokeniser's end token" in cli("run --suite demo --model hf:m").mistake
    )


def test_other_mistakes(cli, tiny_chat_model):
    assert "name the model too" in cli("run --suite demo --model hf").mistake
    assert (
        "takes 1024"
        in cli(f"run --suite demo --model hf:{tiny_chat_model},context_tokens=2000").mistake
    )


@pytest.mark.parametrize("opened", ["", "<think>"])
@pytest.mark.parametrize("special", [False, True])
def test_only_the_answer_is_kept(tmp_path, opened, special):
    template = CHAT_TEMPLATE.replace("assistant\n", f"assistant\n{opened}")
    model = build(save_language_model(tmp_path / "m", template))
    tokenizer = model.format._tokenizer
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=special)
    prompt = model.request(context("a:When?"), 8).ids

    def answer(text):
        return model.format.answer(prompt, tokenizer(text.removeprefix(opened))["input_ids"])

    assert answer("<think>Hours?</think> At nine.<|end|>") == ("At nine.", ("reasoning",))
    assert answer("<think>Hours? Or") == ("", ("reasoning",))


@pytest.mark.parametrize(("window", "tokens"), [(128, 64), (1024, 256), (8192, 512)])
def test_the_default_limit_follows_the_window(tmp_path, window, tokens):
    (choice,) = choose([f"hf:{save_language_model(tmp_path / 'm', window=window)}"], {})
    assert choice.variants(None, [1], "cpu")[0].settings.output_tokens == tokens
