"""Each preset's departures from paper size. `quick` was chosen on dialogues held out from train."""

from typing import Any

from baselines.presets import Presets, varied

SMOKE: dict[str, Any] = {
    "backbone": "tiny-encoder",
    "query_tokens": 32,
    "train_examples": 64,
    "validation_examples": 16,
    "batch_size": 8,
    "micro_batch": None,
    "steps": 6,
    "learning_rate": 3e-3,
    "warmup_steps": 0,
}
# An epoch or two hardly overfits, and a CPU is slow to draw dropout masks.
QUICK: dict[str, Any] = {
    "dropout": 0.0,
    "query_tokens": 64,
    "train_examples": 2700,
    "validation_examples": 128,
    "micro_batch": None,
    "schedule": "linear",
    "warmup_steps": 10,
    "keep": "last",
    "validate_every": 100,
}
EARLY_STOPPING: dict[str, Any] = {"patience": 3}

_SENTENCE_ENCODER = {"shared": True, "pooling": "mean", "cosine_scale": 20, "titled": False}
_CROSS_ENCODER = "cross-encoder/ms-marco-MiniLM-L6-v2"

DPR: Presets = {
    "smoke": SMOKE | _SENTENCE_ENCODER | {"passage_tokens": 48},
    "quick": QUICK
    | _SENTENCE_ENCODER
    | {
        "backbone": "sentence-transformers/all-MiniLM-L6-v2",
        "passage_tokens": 192,
        "batch_size": 32,
        "epochs": 2,
        "learning_rate": 1e-4,
    },
    "standard": EARLY_STOPPING,
    "paper": {},
}

_ANCE_ENCODER = {"backbone": "FacebookAI/roberta-base", "shared": True, "pooling": "projected"}
ANCE: Presets = varied(
    DPR
    | {name: DPR[name] | _ANCE_ENCODER for name in ("standard", "paper")}
    | {"smoke": DPR["smoke"] | {"mine_every": 3}},
    negatives="g4",
    loss="pairwise",
    mines=True,
)

# These encoders have no small form, so every preset is the same.
DPR_OFFICIAL: Presets = varied(
    {name: {} for name in DPR},
    backbone="sivasankalpp/dpr-multidoc2dial-structure-question-encoder",
    passage_backbone="sivasankalpp/dpr-multidoc2dial-structure-ctx-encoder",
    query_tokens=128,
    segment_ids=False,
    tune=False,
)

# The small presets have one dense retriever for all systems.
HYBRID: Presets = varied(ANCE | {name: DPR[name] for name in ("smoke", "quick")}, sparse_weight=0.2)

RERANKER: Presets = {
    "smoke": SMOKE | {"input_tokens": 96, "negatives": 2, "passages": 5},
    "quick": QUICK
    | {
        "backbone": _CROSS_ENCODER,
        "input_tokens": 288,
        "negatives": 3,
        "negative_depth": 15,
        "passages": 15,
        "retriever_weight": 0.5,
        "batch_size": 8,
        "epochs": 1,
        "learning_rate": 8e-5,
    },
    "standard": EARLY_STOPPING,
    "paper": EARLY_STOPPING,
}

READER: Presets = {
    "smoke": SMOKE | {"input_tokens": 256, "overlap": 32, "passages": 2},
    "quick": QUICK
    | {
        "backbone": _CROSS_ENCODER,
        "input_tokens": 384,
        "overlap": 64,
        "passages": 2,
        "batch_size": 16,
        "epochs": 1,
        "learning_rate": 1e-4,
    },
    "standard": EARLY_STOPPING,
    "paper": EARLY_STOPPING,
}
