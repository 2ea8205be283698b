"""Tiny backbones with random weights, so that `smoke` needs no download."""

import atexit
import shutil
import string
import tempfile
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, cast

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from harness.engine.checkpoints import save_tensors

_SPECIAL = {"pad_token": "[PAD]", "unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]"}
_PAD, _START, _END = 0, 2, 3
_WIDTH = 32
_ENCODERS = ("bert", "roberta")
# As a `vocab_size`: just large enough for the tokeniser.
_OWN_VOCABULARY = 4


@cache
def tiny_backbone(name: str) -> Path:
    """The folder of one of `systems.backbones.TINY`, the same each time."""
    folder = Path(tempfile.mkdtemp(prefix="harness-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    save_random_model(folder, _t5() if name == "tiny-t5" else _encoder())
    return folder


def save_random_model(folder: Path, config: Any) -> None:
    """Any architecture, with our own small tokeniser and the same weights each time."""
    tokenizer, writes = _tokenizer(config.model_type), config.model_type not in _ENCODERS
    if config.vocab_size == _OWN_VOCABULARY:
        config.vocab_size = len(tokenizer)
    config.pad_token_id, model_class = _PAD, cast(Any, transformers.AutoModel)
    if writes:
        config.update({"eos_token_id": _END, "decoder_start_token_id": _PAD})
        seq2seq, causal = transformers.AutoModelForSeq2SeqLM, transformers.AutoModelForCausalLM
        model_class = seq2seq if config.is_encoder_decoder else causal
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        model = model_class.from_config(config)
    # The model's own `save_pretrained` writes nothing in any of torchrun's processes but the first.
    model.config.save_pretrained(folder)
    save_tensors(folder / "model.safetensors", dict(model.named_parameters()))
    tokenizer.save_pretrained(folder)


def _tokenizer(model_type: str) -> transformers.PreTrainedTokenizerFast:
    """Word pieces of one or two letters."""
    pieces = [*string.ascii_lowercase, *string.digits, *string.punctuation]
    pieces += map("".join, product(string.ascii_lowercase, repeat=2))
    words = [*_SPECIAL.values(), *pieces, *(f"##{piece}" for piece in pieces)]
    core = Tokenizer(models.WordPiece({word: id_ for id_, word in enumerate(words)}))
    core.normalizer = normalizers.BertNormalizer()
    core.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    core.decoder = decoders.WordPiece()
    single = "[CLS] $A [SEP]" if model_type in _ENCODERS else "$A [SEP]"
    core.post_processor = processors.TemplateProcessing(
        single, f"{single} $B:1 [SEP]:1", [("[CLS]", _START), ("[SEP]", _END)]
    )
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **_SPECIAL)


def _encoder() -> transformers.BertConfig:
    return transformers.BertConfig(
        vocab_size=_OWN_VOCABULARY,
        num_hidden_layers=1,
        hidden_size=_WIDTH,
        intermediate_size=2 * _WIDTH,
        num_attention_heads=2,
    )


def _t5() -> transformers.T5Config:
    return transformers.T5Config(
        vocab_size=_OWN_VOCABULARY,
        num_layers=1,
        d_model=_WIDTH,
        d_kv=_WIDTH // 2,
        d_ff=2 * _WIDTH,
        num_heads=2,
    )
