"""The families that are checked, and their models and examples. Nothing here is downloaded."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import transformers

from harness.engine.tiny_backbones import save_random_model
from harness.evidence import as_hits
from harness.records import Example, Hit
from harness.split import Split, collect
from harness.suites.inspection import load_suite
from harness.systems.selection import choose
from harness.systems.system import Variant

FROM_SCRATCH = ("seq", "d3g", "triple_channel", "itdd", "pointer")
CHAT, COMPILED = "hf:", "compiled"
# At paper size, each one's backbones, by setting.
_PRETRAINED = {
    "dpr": {"backbone": "bert-base"},
    "reranker": {"backbone": "roberta-base"},
    "reader": {"backbone": "roberta-base"},
    "fid": {"backbone": "t5-base"},
    "rag": {"backbone": "bart-large", "retriever.backbone": "bert-base"},
    "emdr2": {"backbone": "t5-base", "retriever.backbone": "bert-base"},
}
FAMILIES = (*FROM_SCRATCH, *_PRETRAINED, CHAT)

SEED = 1
_PASSAGES, _LONG_WORDS = 50, 512
# With the usual small weights, all inputs would score alike, and rounding would swamp a gradient.
_SMALL = {"initializer_range": 0.2, "num_hidden_layers": 1, "num_attention_heads": 2}
_SMALL |= {"hidden_size": 32, "intermediate_size": 64, "vocab_size": 2048}
# A model type, and where its sizes depart from the library's defaults.
_ARCHITECTURES: dict[str, tuple[str, dict[str, Any]]] = {
    "small-bert": ("bert", _SMALL),
    "small-llama": ("llama", _SMALL),
    "bert-base": ("bert", {}),
    "roberta-base": ("roberta", {"max_position_embeddings": 514, "type_vocab_size": 1}),
    "t5-base": ("t5", {"d_model": 768, "d_ff": 3072, "num_layers": 12, "num_heads": 12}),
    "bart-large": ("bart", {"forced_eos_token_id": None}),
    "llama-360m": (
        "llama",
        {"hidden_size": 960, "intermediate_size": 2560, "vocab_size": 49152}
        | {"num_attention_heads": 15, "num_key_value_heads": 5},
    ),
}


def variant(family: str, preset: str, device: str, folder: Path, **changes: Any) -> Variant:
    """Any backbone has random weights, which are kept in `folder`."""
    if family == CHAT:
        backbone = _backbone("llama-360m" if preset == "paper" else "small-llama", folder)
        spec, backbones = f"{CHAT}{backbone}", {}
    else:
        named = _PRETRAINED.get(family, {})
        if preset != "paper":
            named = {key: "small-bert" for key, name in named.items() if "bert" in name}
        spec, backbones = family, {key: _backbone(name, folder) for key, name in named.items()}
    (choice,) = choose([spec], backbones | changes)
    return choice.variants(preset, [SEED], device)[0]


def _backbone(name: str, folder: Path) -> str:
    if not (folder / name).exists():
        model_type, sizes = _ARCHITECTURES[name]
        save_random_model(folder / name, transformers.AutoConfig.for_model(model_type, **sizes))
    return str(folder / name)


def examples_for(model: Variant, long: bool = False) -> Split:
    """The demos' training examples. With `long`, each document and passage fills its input."""
    system = model.system
    if system.role == "generator" and not model.components:
        return _long_demo() if long else _train("demo")
    split = _long_demo_multidoc() if long else _train("demo_multidoc")
    if system.role == "retriever" or system.tunes_retriever:
        return split
    return with_passages(split, _PASSAGES if long else 5)


def with_passages(split: Split, passages: int) -> Split:
    """BM25's, each with its first phrase as a reader's span."""
    (choice,) = choose(["bm25"], {"passages": passages})
    retriever = choice.variants(None, [SEED], None)[0].build()
    rankings: Any = retriever.generate([each.context for each in split.examples])
    hits = {
        example.id: tuple(
            Hit(hit.passage, hit.score, hit.passage.phrases[:1]) for hit in as_hits(each.passages)
        )
        for example, each in zip(split.examples, rankings, strict=True)
    }
    return split.with_examples(lambda each: _with_context(each, {"retrieved": hits[each.id]}))


@cache
def _train(suite: str) -> Split:
    return load_suite(suite).split("train")


def _long_demo() -> Split:
    def lengthened(example: Example) -> Example:
        document = example.context.document
        assert document
        return _with_context(example, {"document": replace(document, text=_long(document.text))})

    return _train("demo").with_examples(lengthened)


def _long_demo_multidoc() -> Split:
    split = _train("demo_multidoc")
    own = split.collection
    assert own
    # Text is added only at the end, where it moves no grounding. A number keeps copies apart.
    collection = collect(
        replace(own[n % len(own)], id=n, text=f"{own[n % len(own)].text} {n} {_long(own[0].text)}")
        for n in range(max(len(own), 4 * _PASSAGES))
    )
    return split.with_examples(lambda each: _with_context(each, {"collection": collection}))


def _long(text: str) -> str:
    words = text.split()
    return " ".join(words[n % len(words)] for n in range(_LONG_WORDS))


def _with_context(example: Example, changes: Mapping[str, Any]) -> Example:
    return replace(example, context=replace(example.context, **changes))
