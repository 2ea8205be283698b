"""How much a chat model is fine-tuned. A CPU's presets are meant for the smallest models."""

from typing import Any

from baselines.presets import Presets

_ON_A_CPU: dict[str, Any] = {"batch_size": 16, "epochs": 1, "warmup_steps": 5, "keep": "last"}
_ON_A_GPU: dict[str, Any] = {"validate_every": 500, "patience": 3}

_SIZES: Presets = {
    "smoke": {
        "train_examples": 64,
        "validation_examples": 16,
        "batch_size": 8,
        "steps": 6,
        "warmup_steps": 0,
    },
    "quick": _ON_A_CPU | {"train_examples": 1000, "validation_examples": 128},
    "small": _ON_A_CPU
    | {"train_examples": 50_000, "validation_examples": 512, "validate_every": 250}
    | {"batch_size": 32, "warmup_steps": 20, "keep": "best"},
    "standard": _ON_A_GPU | {"validation_examples": 2000},
    "paper": _ON_A_GPU,
}


def _with_rates(**rates: float) -> Presets:
    return {
        name: (sizes | {"learning_rate": rates[name]}) if name in rates else sizes
        for name, sizes in _SIZES.items()
    }


# A small model, trained briefly, takes a higher rate than the settings' own.
LORA = _with_rates(smoke=1e-3, quick=1e-3, small=5e-4)
FULL = _with_rates(smoke=1e-4, quick=1e-4, small=1e-4)
