"""The registered generators. Importing this module imports no model."""

from dataclasses import replace

from baselines.generation import presets, settings
from baselines.presets import Presets, varied
from harness.systems.components import PretrainedSystem

fid = PretrainedSystem(
    description="Encodes each retrieved passage alone, and decodes from them all",
    model="baselines.generation.fid:FusionInDecoder",
    settings=settings.FidSettings,
    presets=presets.FID,
    source="code",
    needs_document=True,
    chunk=64,
)
t5 = replace(
    fid, description="T5, fine-tuned on history and document", presets=presets.T5, source=None
)
bart = replace(t5, description="BART, fine-tuned on history and document", presets=presets.BART)
rag = replace(
    fid,
    description="A per-token mixture over passages, which also tunes its query encoder",
    model="baselines.generation.rag:Rag",
    settings=settings.RagSettings,
    presets=presets.RAG,
    tunes_retriever=True,
    likelihood_decodes=True,
)
emdr2 = replace(
    fid,
    description="fid and its retriever, trained together",
    model="baselines.generation.emdr2:Emdr2",
    settings=settings.Emdr2Settings,
    presets=presets.EMDR2,
    tunes_retriever=True,
)


def _g4(description: str, base: Presets = presets.G4, **changes: object) -> PretrainedSystem:
    return replace(fid, description=description, presets=varied(base, **changes), source="paper")


g4_base = _g4("fid, with the reader's span marked in each passage")
g4_concat = _g4("g4_base, with the span before its passage", grounding="concat")
g4_fin = _g4("g4_base over ance", presets.over_ance(presets.G4))
g4_nbest = _g4("g4_base, trained with some spans from the reader's n best", noise="nbest")
g4_aug = _g4("g4_base, trained with some random spans", noise="random")
g4 = _g4("g4_aug over ance", presets.over_ance(presets.G4), noise="random")
g4_reject = _g4("g4_base, with a reader that may reject a passage", reader="reader_reject")
g4_plus = replace(
    _g4(
        "g4 over a fused and reranked retriever, with passage dropout",
        retriever="hybrid",
        reranker="reranker",
        noise="random",
        passage_dropout=0.1,
    ),
    source=None,
)
