"""A checkpoint is used as its own files say, and none of them makes us run code from elsewhere."""

import json
import shutil
from pathlib import Path

import pytest
import torch
import transformers

from baselines.retrieval.queries import query_text
from harness.engine.hub_models import load_weights, without_hub_kernels
from harness.engine.tiny_backbones import save_random_model, tiny_backbone
from harness.systems.selection import choose
from tests.multidoc import contexts, demo, model


def sentence_encoder(name, pooling="mean_tokens", layers=("Normalize",), **about):
    shutil.copytree(tiny_backbone("tiny-encoder"), name)
    modules = [
        {"path": "1_Pooling" if each == "Pooling" else "", "type": f"models.{each}"}
        for each in ("Transformer", "Pooling", *layers)
    ]
    Path(name, "1_Pooling").mkdir()
    for path, content in {
        "modules.json": modules,
        "1_Pooling/config.json": {
            "pooling_mode_max_tokens": False,
            f"pooling_mode_{pooling}": True,
        },
        "config_sentence_transformers.json": about,
    }.items():
        Path(name, path).write_text(json.dumps(content))
    return f"./{name}"


def settings(spec, preset):
    return choose([spec], {})[0].variants(preset, [1], "cpu")[0].settings


@pytest.mark.parametrize("preset", ["quick", "standard"])
def test_a_named_encoder_brings_its_pooling_and_similarity(preset):
    def usage(backbone, more=""):
        found = settings(f"dpr,backbone={backbone}{more}", preset)
        return found.pooling, found.cosine_scale, found.titled

    assert usage(sentence_encoder("a")) == ("mean", 20, False)
    dot = sentence_encoder("b", "cls_token", (), similarity_fn_name="dot")
    assert usage(dot) == ("first", None, False)
    assert usage(dot, ",pooling=mean") == ("mean", None, False)


@pytest.mark.parametrize(
    ("name", "about"),
    [("e5-small-v2", {}), ("mine", {"prompts": {"query": "query: ", "document": "passage: "}})],
)
def test_scores_are_those_of_the_encoders_own_recipe(cli, name, about):
    backbone = sentence_encoder(name, **about)
    spec = f"dpr,backbone={backbone},tune=false,query_tokens=512,passage_tokens=512"
    asked = contexts(demo(passages=0))[1]
    hit = model(spec).generate([asked])[0].passages[0]
    tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
    encoder = transformers.AutoModel.from_pretrained(backbone)
    query, passage = (
        encoder(**tokenizer(text, return_tensors="pt")).last_hidden_state[0].mean(0)
        for text in (f"query: {query_text(asked)}", f"passage: {hit.passage.text}")
    )
    assert hit.score == pytest.approx(20 * torch.cosine_similarity(query, passage, 0).item(), 1e-5)
    assert cli(f"run --suite demo_multidoc --limit 12 --no-floors --model {spec}").status == 0
    (manifest,) = Path("runs/stages").glob("retrieve-*/manifest.json")
    assert '"query: "' in manifest.read_text()


@pytest.mark.parametrize(
    ("changes", "named"),
    [({"pooling": "lasttoken"}, "lasttoken"), ({"layers": ["Dense"]}, "Dense")],
)
def test_an_encoder_that_we_would_misuse_is_refused(cli, changes, named):
    backbone = sentence_encoder("odd", **changes)
    assert named in cli(f"run --suite demo_multidoc --model dpr,backbone={backbone}").mistake


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_a_forced_first_token_is_written_as_generate_writes_it(file):
    sizes = {"d_model": 16, "vocab_size": 1500, "init_std": 0.3, "forced_eos_token_id": None}
    sizes |= {f"{side}_layers": 1 for side in ("encoder", "decoder")}
    save_random_model(Path("bart"), transformers.BartConfig(**sizes))
    plain = model("fid,backbone=./bart")
    path = Path("bart", file)
    known = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(known | {"forced_bos_token_id": 9}))
    forced, asked = model("fid,backbone=./bart"), contexts(demo(), 1)
    network = forced.network
    with torch.no_grad():
        memory = network._fused([network.inputs(asked[0])])[0][None]
    written = network.backbone.model.generate(
        encoder_outputs=transformers.modeling_outputs.BaseModelOutput(memory),
        generation_config=transformers.GenerationConfig(
            forced_bos_token_id=9,
            decoder_start_token_id=0,
            eos_token_id=3,
            suppress_tokens=[0, *network.special_tokens.banned],
            max_new_tokens=12,
        ),
    )
    assert forced.generate(asked)[0].text == network.subwords.text(written[0].tolist())
    assert forced.settings.keyed(decoding=True) != plain.settings.keyed(decoding=True)
    assert forced.settings.keyed(decoding=False) == plain.settings.keyed(decoding=False)


def test_a_config_cannot_name_a_kernel_to_download():
    shutil.copytree(tiny_backbone("tiny-encoder"), "bert")
    config = Path("bert/config.json")
    named = {"attn_implementation": "somebody/some-kernel"}
    config.write_text(json.dumps(json.loads(config.read_text()) | named))
    loaded, _ = load_weights(transformers.AutoModel, Path("bert"))
    assert (loaded.config._attn_implementation, loaded.use_kernels) == ("sdpa", False)


def test_a_model_that_asks_for_a_kernel_itself_is_refused_it():
    from transformers.models.rwkv.modeling_rwkv import load_wkv_cuda_kernel

    with without_hub_kernels(), pytest.raises(FileNotFoundError, match="no code is run"):
        load_wkv_cuda_kernel(16)
