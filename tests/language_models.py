"""Tiny language models with random weights, in folders as `transformers` saves them."""

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

CHAT_TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
# For every architecture, which takes those that it has. Large weights make a mistake show.
_SIZES = {
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 4,
    "max_position_embeddings": 1024,
    "initializer_range": 0.5,
    "init_std": 0.5,
    "sliding_window": 24,
    "use_sliding_window": True,
    "max_window_layers": 1,
    "ffn_dim": 24,
    "word_embed_proj_dim": 16,
    "num_experts": 4,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 8,
    "partial_rotary_factor": 0.5,
    "attn_logit_softcapping": 0.5,
    "query_pre_attn_scalar": 2,
}
_MIXED = {"layer_types": ["sliding_attention", "full_attention"]}
_OWN_SIZES = {
    **dict.fromkeys(["cohere2", "gemma2", "gemma3_text", "olmo3"], _MIXED),
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 24},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"], "lru_width": 16},
    "rwkv": {"attention_hidden_size": 16},
    "smollm3": {"no_rope_layer_interval": 2},
}


def save_language_model(folder, template=CHAT_TEMPLATE, window=1024):
    """GPT-2, whose learned positions show any mistake in padding. A token is a byte."""
    config = transformers.GPT2Config(
        n_embd=16, n_layer=1, n_head=2, n_positions=window, initializer_range=0.5
    )
    return _save(folder, config, template)


def save_architecture(folder, model_type, **changes):
    """With sliding windows, shared key heads and experts where it can have them."""
    usual = transformers.AutoConfig.for_model(model_type)
    known = {*usual.to_dict(), *usual.attribute_map}
    sizes = {name: value for name, value in _SIZES.items() if name in known}
    sizes |= {name: 0.0 for name in known if name.endswith(("dropout", "pdrop"))}
    sizes |= {"pad_token_id": None} | _OWN_SIZES.get(model_type, {}) | changes
    return _save(folder, transformers.AutoConfig.for_model(model_type, **sizes), CHAT_TEMPLATE)


def _save(folder, config, template):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({each: n for n, each in enumerate(alphabet)}, []))
    core.pre_tokenizer, core.decoder = (
        pre_tokenizers.ByteLevel(add_prefix_space=False),
        decoders.ByteLevel(),
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<|eos|>")
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|start|>", "<|end|>"]})
    tokenizer.chat_template = template
    tokenizer.save_pretrained(folder)
    marks = dict.fromkeys(("bos_token_id", "eos_token_id"), tokenizer.eos_token_id)
    config.update({"vocab_size": len(tokenizer), **marks})
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return folder
