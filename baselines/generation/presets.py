"""Each preset's departures from paper size. `quick` was chosen on dialogues held out from train."""

from typing import Any

from baselines.presets import Presets, varied
from baselines.retrieval.presets import EARLY_STOPPING, QUICK, SMOKE
from harness.settings import PretrainedSettings

_SMALL: dict[str, Any] = {
    "passages": 2,
    "beams": 1,
    "gradient_checkpointing": False,
    "inference_batch": 64,
}

FID: Presets = {
    "smoke": SMOKE
    | _SMALL
    | {"backbone": "tiny-t5", "input_tokens": 96, "target_tokens": 24, "output_tokens": 12},
    "quick": QUICK
    | _SMALL
    | {
        "backbone": "google-t5/t5-small",
        "input_tokens": 192,
        "query_tokens": 40,
        "epochs": 1,
        "learning_rate": 5e-4,
        "clip_norm": 1,
    },
    "standard": EARLY_STOPPING,
    "paper": EARLY_STOPPING,
}
G4: Presets = varied(FID, reader="reader", grounding="tag")


def over_ance(presets: Presets) -> Presets:
    """`quick` has one dense retriever for all systems."""
    return varied(presets, retriever="ance") | {"quick": presets["quick"]}


_SLOWER_RETRIEVER = {"retriever_learning_rate": 2e-5}
RAG: Presets = {
    "smoke": FID["smoke"] | {"train_passages": 2},
    "quick": FID["quick"] | _SLOWER_RETRIEVER | {"train_passages": 2},
    "standard": {},
    "paper": {"keep": "last"},
}
EMDR2: Presets = FID | {
    "smoke": FID["smoke"] | {"index_every": 3},
    "quick": FID["quick"] | _SLOWER_RETRIEVER,
}

_WHOLE_DOCUMENT = {
    "input_tokens": 768,
    "batch_size": 32,
    "micro_batch": None,
    "gradient_checkpointing": False,
    "inference_batch": 64,
}
T5: Presets = varied(
    FID
    | {"small": {**FID["quick"], **PretrainedSettings.small_changes, "input_tokens": 768}}
    | {name: FID[name] | _WHOLE_DOCUMENT for name in ("standard", "paper")},
    retriever=None,
    passages=1,
)
BART: Presets = varied(T5, backbone="facebook/bart-base", learning_rate=5e-5) | {
    "smoke": T5["smoke"]
}
