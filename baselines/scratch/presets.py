"""Each preset's departures from the paper-size settings. `quick` was chosen on validation loss."""

from baselines.presets import Presets
from harness.settings import FITTED_LENGTH, NetworkSettings

_SHORT_SCHEDULE = {"schedule": "linear", "adam_beta2": 0.98, "clip_norm": 1.0, "beams": 1}
_SMOKE = _SHORT_SCHEDULE | {
    "layers": 1,
    "width": 32,
    "document_tokens": 32,
    "batch_size": 16,
    "steps": 8,
    "learning_rate": 3e-3,
    "warmup_steps": 0,
    "validation_examples": 64,
    "output_tokens": 12,
}
# Less than an epoch of CMU_DoG cannot overfit, so there is no dropout.
_QUICK = _SHORT_SCHEDULE | {
    **FITTED_LENGTH,
    "width": 128,
    "dropout": 0.0,
    "document_tokens": 48,
    "batch_size": 64,
    "steps": 1000,
    "epochs": 10,
    "learning_rate": 3.5e-3,
    "warmup_steps": 100,
    "validate_every": 200,
    "validation_examples": 1000,
}
_EARLY_STOPPING = {"patience": 3}
_QUICK_TRANSFORMER = _QUICK | {"layers": 2, "encoder_layers": 1, "heads": 2, "inner_width": 256}
# Most of these networks share work among the examples of one document. All get the same batches.
_TO_SMALL = {**NetworkSettings.small_changes, "examples_per_document": 8}

TRANSFORMER: Presets = {
    "smoke": _SMOKE | {"heads": 2, "inner_width": 64},
    "quick": _QUICK_TRANSFORMER,
    "small": _QUICK_TRANSFORMER | _TO_SMALL,
    "standard": _EARLY_STOPPING | FITTED_LENGTH,
    "paper": {"keep": "last"},
}

# Whole documents cost it little, and they are what it is for.
POINTER: Presets = TRANSFORMER | {"quick": _QUICK_TRANSFORMER | {"document_tokens": 512}}

_QUICK_ITDD = _QUICK_TRANSFORMER | {"layers": 1, "label_smoothing": 0}
ITDD: Presets = TRANSFORMER | {
    "quick": _QUICK_ITDD,
    "small": _QUICK_ITDD | _TO_SMALL,
    "paper": TRANSFORMER["paper"] | {"training_draft": "forced"},
}

# No source gives these models a schedule, so `paper` stops early too.
RECURRENT: Presets = {
    "smoke": _SMOKE | {"embedding_width": 16},
    "quick": _QUICK
    | {"layers": 1, "embedding_width": 64, "learning_rate": 5e-3, "warmup_steps": 30},
    "standard": _EARLY_STOPPING | FITTED_LENGTH,
    "paper": _EARLY_STOPPING,
}
