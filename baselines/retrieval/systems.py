"""The registered retrievers, reranker and readers. Importing this module imports no model."""

from dataclasses import replace

from baselines.presets import varied
from baselines.retrieval import presets, settings
from harness.systems.components import ComponentSystem, PretrainedSystem
from harness.systems.system import System

bm25 = System(
    description="BM25 with stemming and stop words",
    model="baselines.retrieval.bm25:Bm25",
    settings=settings.Bm25Settings,
    role="retriever",
    chunk=1024,
)
bm25_official = replace(
    bm25,
    description="The BM25 of MultiDoc2Dial's own baseline",
    settings=settings.OfficialBm25Settings,
    source="code",
)
dpr = PretrainedSystem(
    description="A dense retriever, trained with in-batch negatives and one hard one",
    model="baselines.retrieval.dense:DenseRetriever",
    settings=settings.DenseSettings,
    presets=presets.DPR,
    role="retriever",
    source="code",
)
dpr_official = replace(
    dpr,
    description="The DPR encoders that MultiDoc2Dial's authors tuned",
    presets=presets.DPR_OFFICIAL,
)
dpr_aug = replace(
    dpr, description="dpr with G4's negatives", presets=varied(dpr.presets, negatives="g4")
)
ance = replace(
    dpr, description="A dense retriever that mines its own negatives", presets=presets.ANCE
)
hybrid = replace(
    dpr, description="A dense retriever fused with bm25", presets=presets.HYBRID, source=None
)
reranker = PretrainedSystem(
    description="A cross-encoder that reorders a retriever's top passages",
    model="baselines.retrieval.reranker:Reranker",
    settings=settings.RerankerSettings,
    presets=presets.RERANKER,
    role="reranker",
    chunk=64,
)
reader = PretrainedSystem(
    description="Finds the grounding span in each retrieved passage, and answers with the top one",
    model="baselines.retrieval.reader:Reader",
    settings=settings.ReaderSettings,
    presets=presets.READER,
    role="reader",
    source="paper",
)
reader_reject = replace(
    reader,
    description="reader, which may also reject a passage",
    presets=varied(reader.presets, reject=True),
)
first_span = ComponentSystem(
    description="Answers with the first span of the top passage",
    model="baselines.retrieval.first_span:FirstSpan",
    settings=settings.FirstSpanSettings,
    role="reader",
    chunk=1024,
)
