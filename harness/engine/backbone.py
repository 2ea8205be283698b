"""A pretrained transformer with its tokeniser and head: loading, running and saving it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
import transformers
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from harness.engine import backbone_files
from harness.engine.checkpoints import save_tensors
from harness.engine.devices import choose_device
from harness.engine.hub_models import (
    checkpoint_layers,
    load_config,
    load_tokenizer,
    load_weights,
    quietly,
)
from harness.engine.length_groups import Group, length_groups
from harness.engine.memory import reuse_freed_memory
from harness.engine.subwords import Input, Subwords
from harness.engine.tiny_backbones import tiny_backbone
from harness.errors import InputError, describe, name_some
from harness.settings import PretrainedSettings

Kind = Literal["encoder", "scorer", "classifier", "generator"]

_HEAD_FILE = "head.safetensors"
# Weights that a checkpoint may lack without a warning, since they were never pretrained.
_MAY_BE_NEW = ("pooler.", "classifier.", "classification_head.")
# What a layer keeps for the backward pass in mixed precision, for each token and unit of width.
# With gradient checkpointing, all but one layer keep only their float32 input.
_LAYER_BYTES, _INPUT_BYTES = 56, 4


class Backbone(nn.Module):
    def __init__(self, role: str, model: Any, tokenizer: Any, head: nn.Module) -> None:
        super().__init__()
        self.role, self.model, self.head = role, model, head
        self.subwords = Subwords(tokenizer)
        positions = getattr(model.config, "max_position_embeddings", None) or 1 << 20
        # RoBERTa's first two positions are spent on padding.
        self.most_tokens = positions - 2 if "roberta" in model.config.model_type else positions

    def require_room(self, tokens: int, setting: str) -> None:
        if tokens > self.most_tokens:
            raise InputError(
                f"{setting} is {tokens}, and the {self.role} backbone takes {self.most_tokens}"
            )

    def training_bytes(self, tokens: int, checkpointing: bool) -> int:
        """About what the encoder holds for so many tokens, until the backward pass."""
        config = self.model.config
        layers = config.num_hidden_layers
        each = layers * _INPUT_BYTES + _LAYER_BYTES if checkpointing else layers * _LAYER_BYTES
        return tokens * config.hidden_size * each

    def arguments(self, group: Group) -> dict[str, Tensor]:
        typed = getattr(self.model.config, "type_vocab_size", 1) > 1
        plain = {"input_ids": group.ids, "attention_mask": group.mask}
        return plain | {"token_type_ids": group.second} if typed else plain

    def states(self, group: Group) -> Tensor:
        """The encoder's last layer, [rows, width, hidden]."""
        model = self.model
        encoder = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
        return encoder(**self.arguments(group), return_dict=True).last_hidden_state

    def each(
        self, inputs: Sequence[Input], work: Callable[[Group], Tensor], recompute: int | None = None
    ) -> list[Tensor]:
        """Each input's row of what `work` gives for its group.

        With `recompute`, groups have at most that many rows, and keep nothing for the backward
        pass, which runs them again one at a time. That is gradient caching.
        """
        rows: dict[int, Tensor] = {}
        for group in length_groups(
            inputs,
            self.subwords.tokenizer.pad_token_id,
            self.model.device,
            widest=self.most_tokens,
            # A GPU is kept waiting by small groups, and its rounding depends on the batch anyway.
            merge=self.training or self.model.device.type == "cuda",
            most_rows=recompute,
        ):
            if recompute and torch.is_grad_enabled():
                # `checkpoint` restores the random state of its tensor arguments' device.
                found = checkpoint(lambda *each: work(Group(*each)), *group, use_reentrant=False)
            else:
                found = work(group)
            rows.update(zip(group.places, found.unbind(), strict=True))
        return [rows[place] for place in range(len(inputs))]

    def save(self, folder: Path) -> None:
        """In the form that `transformers` loads."""
        with quietly():
            self.model.save_pretrained(folder / self.role)
            self.subwords.tokenizer.save_pretrained(folder / self.role)
        if head := self.head.state_dict():
            save_tensors(folder / self.role / _HEAD_FILE, head)


@dataclass(frozen=True)
class BackboneLoader:
    """Where a network's backbones come from: `folder` where it has them, else their sources."""

    folder: Path | None
    device: str

    def load(
        self,
        roles: Sequence[str],
        source: str,
        kind: Kind,
        settings: PretrainedSettings,
        head: Callable[[int], nn.Module] = nn.Identity,
    ) -> Backbone:
        """It plays the first of `roles`, and starts as the first of them that was saved."""
        saved = [self.folder / role for role in roles if self.folder]
        with quietly():
            folder = next(filter(Path.is_dir, saved), None) or _fetch(source)
            try:
                model, tokenizer = _load(folder, kind, settings.dropout, self.device)
            except Exception as error:
                why = describe(error)[:300]
                raise InputError(f"the backbone {source} does not load: {why}") from error
        backbone = Backbone(roles[0], model, tokenizer, head(model.config.hidden_size))
        if folder in saved and (folder / _HEAD_FILE).exists():
            backbone.head.load_state_dict(load_file(folder / _HEAD_FILE))
        if settings.gradient_checkpointing:
            checkpoint_layers(model)
        return backbone


def load_frozen(source: str, kind: Kind, device: str) -> Backbone:
    """As it was published, to measure with."""
    reuse_freed_memory()
    device, settings = choose_device(device), PretrainedSettings(backbone=source)
    return BackboneLoader(None, device).load([kind], source, kind, settings).to(device).eval()


def _fetch(source: str) -> Path:
    return tiny_backbone(source) if source in backbone_files.TINY else backbone_files.fetch(source)


def _load(folder: Path, kind: Kind, dropout: float, device: str) -> tuple[Any, Any]:
    config = load_config(folder)
    if kind != "classifier" and config.is_encoder_decoder != (kind == "generator"):
        wanted = (
            "an encoder-decoder, such as T5" if kind == "generator" else "an encoder, such as BERT"
        )
        raise InputError(f"it is a {config.model_type} model, and this component needs {wanted}")
    for name, value in config.to_dict().items():
        if "dropout" in name and isinstance(value, float):
            setattr(config, name, dropout)
    if kind == "scorer":
        config.num_labels = 1
    model, report = load_weights(
        _model_class(config, kind),
        folder,
        # A CPU's fused kernel is the slower one in bfloat16, by up to 5 times going backward.
        "eager" if device == "cpu" else None,
        config=config,
        dtype=torch.float32,
        ignore_mismatched_sizes=True,
    )
    unloaded = [*report["missing_keys"], *(name for name, *_ in report["mismatched_keys"])]
    may_be_new = () if kind == "classifier" else _MAY_BE_NEW
    if lost := sorted(name for name in unloaded if not any(new in name for new in may_be_new)):
        raise InputError(f"its weights lack {name_some(lost)}")
    tokenizer = load_tokenizer(folder)
    if tokenizer.pad_token_id is None:
        raise InputError("its tokeniser has no padding token")
    return model, tokenizer


def _model_class(config: Any, kind: Kind) -> Any:
    if config.model_type == "dpr" and kind == "encoder":
        if config.projection_dim:
            raise InputError("a DPR encoder with a projection layer is not supported")
        # AutoModel would make a question encoder of a context encoder, with random weights.
        is_context = "DPRContextEncoder" in (config.architectures or ())
        return transformers.DPRContextEncoder if is_context else transformers.DPRQuestionEncoder
    return {
        "encoder": transformers.AutoModel,
        "scorer": transformers.AutoModelForSequenceClassification,
        "classifier": transformers.AutoModelForSequenceClassification,
        "generator": transformers.AutoModelForSeq2SeqLM,
    }[kind]
