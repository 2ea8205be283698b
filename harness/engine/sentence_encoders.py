"""How a pretrained text encoder is meant to be used: its pooling, similarity and prefixes."""

import re
from typing import Any

from harness.engine import backbone_files
from harness.errors import InputError

# What sentence-transformers multiplies cosines by in training.
_COSINE_SCALE = 20
_POOLINGS = {"cls_token": "first", "cls": "first", "mean_tokens": "mean", "mean": "mean"}
# E5's authors state its prefixes only in the model card.
_E5 = re.compile(r"(^|[/_-])e5-(small|base|large)(?!.*instruct)", re.IGNORECASE)


def declared_usage(name: str) -> dict[str, Any]:
    """As settings of a dense retriever. Empty for a plain language model, which declares none."""
    if name in backbone_files.TINY:
        return {}
    config = backbone_files.configuration(name)
    if config.get("model_type") == "dpr":
        # DPR's own indexing code gives a title and its passage the same segment id.
        return {"pooling": "first", "cosine_scale": None, "titled": True, "segment_ids": False}
    # One that was saved with a head, such as BertForMaskedLM, is no sentence encoder.
    is_bare = all(each.endswith("Model") for each in config.get("architectures") or ())
    modules = backbone_files.side_file(name, "modules.json") if is_bare else None
    if not modules:
        return {}
    paths = {each["type"].rpartition(".")[2]: each["path"] for each in modules}
    if extra := sorted(paths.keys() - {"Transformer", "Pooling", "Normalize"}):
        raise _unsupported(name, f"a {extra[0]} layer")
    about = backbone_files.side_file(name, "config_sentence_transformers.json", certain=False) or {}
    usual = "dot" if "-dot-" in name else "cosine"
    is_cosine = "Normalize" in paths or (about.get("similarity_fn_name") or usual) == "cosine"
    prompts = about.get("prompts") or {}
    query, passage = prompts.get("query"), prompts.get("passage") or prompts.get("document")
    if not (query or passage) and _E5.search(name):
        query, passage = "query: ", "passage: "
    return {
        "pooling": _pooling(name, paths.get("Pooling", "1_Pooling")),
        "cosine_scale": _COSINE_SCALE if is_cosine else None,
        "titled": False,
        "query_prefix": query or "",
        "passage_prefix": passage or "",
    }


def _pooling(name: str, folder: str) -> str:
    config = backbone_files.side_file(name, f"{folder}/config.json") or {}
    flags = [key for key, on in config.items() if key.startswith("pooling_mode_") and on]
    mode = config.get("pooling_mode") or "+".join(e.removeprefix("pooling_mode_") for e in flags)
    if str(mode) not in _POOLINGS:
        raise _unsupported(name, f"the pooling {mode!r}")
    return _POOLINGS[mode]


def _unsupported(name: str, what: str) -> InputError:
    return InputError(
        f"the backbone {name} has {what}, which the dense retrievers lack; choose another, "
        "or set pooling, cosine_scale and titled to use just its transformer"
    )
