"""LoRA adapters, through peft, and stored as peft and vLLM load them."""

import re
import warnings
from pathlib import Path
from typing import Any

import peft
from safetensors.torch import load_file

from baselines.chat.settings import LoraSettings
from harness.engine import backbone_files
from harness.engine.checkpoints import save_tensors
from harness.errors import InputError, describe
from harness.files import read_json, write_json

_WEIGHTS_FILE, _CONFIG_FILE, _BASE_FILE = (
    "adapter_model.safetensors",
    "adapter_config.json",
    "backbone.json",
)


def add_adapters(model: Any, settings: LoraSettings) -> Any:
    """In place, with all other weights frozen. It gives peft's wrapper of the model."""
    config = peft.LoraConfig(
        task_type="SEQ_2_SEQ_LM" if model.config.is_encoder_decoder else "CAUSAL_LM",
        r=settings.lora_rank,
        lora_alpha=settings.lora_alpha,  # type: ignore[arg-type]
        lora_dropout=settings.lora_dropout,
        target_modules=settings.lora_modules,
    )
    try:
        with warnings.catch_warnings():
            # GPT-2's layers hold their weights transposed, which peft puts right by itself.
            warnings.filterwarnings("ignore", "fan_in_fan_out")
            return peft.get_peft_model(model, config)
    except (ValueError, re.error) as error:
        raise InputError(
            f"{settings.backbone} takes no adapters on {settings.lora_modules} "
            f"({describe(error)[:200]}); name its layers with lora_modules, or use tune=full"
        ) from error


def save_adapters(wrapper: Any, settings: LoraSettings, folder: Path) -> None:
    weights = peft.get_peft_model_state_dict(wrapper, save_embedding_layers=False)
    save_tensors(folder / _WEIGHTS_FILE, weights)
    # peft keeps sets, whose order would make equal trainings differ.
    values = wrapper.active_peft_config.to_dict().items()
    config = {key: sorted(value) if isinstance(value, set) else value for key, value in values}
    name = settings.backbone
    write_json(folder / _CONFIG_FILE, config | {"base_model_name_or_path": name.partition("@")[0]})
    write_json(folder / _BASE_FILE, {"revision": backbone_files.revision(name)})


def merge_adapters(model: Any, settings: LoraSettings, folder: Path) -> None:
    """Add stored adapters into the model's own weights, so that it runs as fast as without."""
    if read_json(folder / _BASE_FILE)["revision"] != backbone_files.revision(settings.backbone):
        raise InputError(f"{settings.backbone} has changed since it was tuned; run it again")
    wrapper = add_adapters(model, settings)
    peft.set_peft_model_state_dict(wrapper, load_file(folder / _WEIGHTS_FILE))
    wrapper.merge_and_unload().eval()
