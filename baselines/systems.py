"""The registered floors and from-scratch systems. Importing this module imports no model."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

from baselines.presets import varied
from baselines.scratch import presets, settings
from harness.systems.system import NetworkSystem, System

_floor = partial(System, floor=True, chunk=4096)

echo = _floor(description="Repeats the last message", model="baselines.floors:Echo")
generic = _floor(description="The commonest training response", model="baselines.floors:Generic")
lookup = _floor(
    description="The training response whose two preceding messages match best",
    model="baselines.floors:Lookup",
)
extract = _floor(
    description="The best-matching sentence of the document, or the start of BM25's top passage",
    model="baselines.floors:Extract",
)
paste = _floor(
    description="The first context, the document or BM25's top passage, word for word",
    model="baselines.floors:Paste",
)
decline = _floor(
    description="Declines where there is no context, and elsewhere answers as extract does",
    model="baselines.floors:Decline",
)

seq = NetworkSystem(
    description="LSTMs with attention that read only the last utterance",
    model="baselines.scratch.seq:Seq",
    settings=settings.SeqSettings,
    presets=presets.RECURRENT,
    source="reconstruction",
)
seqs = replace(
    seq,
    description="seq, with the document as one vector",
    presets=varied(seq.presets, reads_document=True),
)
d3g = NetworkSystem(
    description="LSTMs with a document reader, copying from three sources",
    model="baselines.scratch.d3g:D3g",
    settings=settings.RecurrentSettings,
    presets=presets.RECURRENT,
    source="reconstruction",
)
transformer = NetworkSystem(
    description="One encoder over document, history and last utterance",
    model="baselines.scratch.transformer:Transformer",
    settings=settings.TransformerSettings,
    presets=presets.TRANSFORMER,
    source="paper",
)
bctce = replace(
    transformer,
    description="A transformer whose document encoder attends to the history",
    model="baselines.scratch.bctce:Bctce",
    source="reconstruction",
)
pointer = NetworkSystem(
    description="A transformer that can copy from the document and the dialogue",
    model="baselines.scratch.pointer:Pointer",
    settings=settings.PointerSettings,
    presets=presets.POINTER,
)
itdd = NetworkSystem(
    description="An incremental encoder over the turns, and a decoder that revises its draft",
    model="baselines.scratch.itdd:Itdd",
    settings=settings.ItddSettings,
    presets=presets.ITDD,
    source="code",
    likelihood_decodes=True,
)
triple_channel = replace(
    transformer,
    description="Three encoder channels with speaker embeddings, read in turn by the decoder",
    model="baselines.scratch.triple_channel:TripleChannel",
    settings=settings.TripleChannelSettings,
)


def _variant(difference: str, **changes: object) -> System:
    changed = varied(triple_channel.presets, **changes)
    return replace(triple_channel, description=f"triple_channel {difference}", presets=changed)


def _reading(order: str) -> str:
    names = {"d": "document", "h": "history", "u": "utterance"}
    if order == "parallel":
        return "reading all three channels at once"
    return "reading " + ", then ".join(names[letter] for letter in order)


triple_channel_variants = SimpleNamespace(
    no_speaker=_variant("without speaker embeddings", speakers=False),
    **{
        order: _variant(_reading(order), order=order) for order in settings.ORDERS if order != "dhu"
    },
)
