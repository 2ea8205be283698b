"""The registered systems. Importing this module imports no model."""

from functools import partial

from baselines.scratch.settings import TRANSFORMER_PRESETS, TransformerSettings
from harness.systems.system import NetworkSystem, System

_floor = partial(System, floor=True, chunk=4096)
_transformer = partial(
    NetworkSystem, settings=TransformerSettings, presets=TRANSFORMER_PRESETS, source="paper"
)

echo = _floor(description="Repeats the last message", model="baselines.floors:Echo")
generic = _floor(description="The commonest training response", model="baselines.floors:Generic")
lookup = _floor(
    description="The training response whose two preceding messages match best",
    model="baselines.floors:Lookup",
)
extract = _floor(
    description="The document's sentence that best matches the last message",
    model="baselines.floors:Extract",
)
transformer = _transformer(
    description="One encoder over document, history and last utterance",
    model="baselines.scratch.transformer:Transformer",
)
triple_channel = _transformer(
    description="Three encoder channels with speaker embeddings, read in turn by the decoder",
    model="baselines.scratch.triple_channel:TripleChannel",
)
