"""The encoders of a dense retriever, and the passage vectors that it searches."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import normalize

from baselines.retrieval.bm25 import Scores
from baselines.retrieval.queries import query_ids
from baselines.retrieval.settings import DenseSettings
from harness.engine.backbone import Backbone, BackboneLoader
from harness.engine.checkpoints import save_tensors
from harness.engine.devices import autocast, chosen_kernels, without_gradient
from harness.engine.length_groups import Group
from harness.engine.memory import BatchLimit
from harness.engine.subwords import Input
from harness.engine.transfers import to_device
from harness.process_group import ALONE, ProcessGroup, current_processes
from harness.progress import progress
from harness.records import Collection, Context, Passage

Text = TypeVar("Text", Input, Passage)

_VECTORS_FILE = "vectors.safetensors"
_PASSAGES_AT_ONCE = 512
_QUERIES_AT_ONCE = 256


class Towers(nn.Module):
    """With `apart`, a shared encoder becomes two, so that one can learn without the other."""

    def __init__(
        self, loader: BackboneLoader, settings: DenseSettings, apart: bool = False
    ) -> None:
        super().__init__()
        self.settings = settings
        sources = {"query": settings.backbone}
        if apart or not settings.shared:
            sources["passage"] = settings.passage_backbone or settings.backbone
        self.encoders = nn.ModuleList(
            loader.load([role, "query"], source, "encoder", settings, self._head)
            for role, source in sources.items()
        )
        self.query_encoder.require_room(settings.query_tokens, "query_tokens")
        self.passage_encoder.require_room(settings.passage_tokens, "passage_tokens")
        self._limit = BatchLimit(_PASSAGES_AT_ONCE)
        saved = loader.folder and loader.folder / _VECTORS_FILE
        # By the collection's fingerprint.
        self.index: dict[str, Tensor] = load_file(saved) if saved and saved.exists() else {}

    @property
    def query_encoder(self) -> Backbone:
        return self.encoders[0]  # type: ignore[return-value]

    @property
    def passage_encoder(self) -> Backbone:
        return self.encoders[-1]  # type: ignore[return-value]

    def query_input(self, context: Context) -> Input:
        subwords = self.query_encoder.subwords
        prefix = subwords.tokens(self.settings.query_prefix.rstrip()).ids
        room = max(self.settings.query_tokens - subwords.single_overhead - len(prefix), 1)
        return subwords.single([*prefix, *query_ids(subwords, context, room)])

    def queries(self, inputs: Sequence[Input], recompute: int | None = None) -> Tensor:
        """[queries, width]. A score is the dot product of one with a passage's vector."""
        scale = self.settings.cosine_scale or 1
        return scale * self._embed(self.query_encoder, inputs, recompute)

    def passages(self, passages: Sequence[Passage], recompute: int | None = None) -> Tensor:
        return self._embed(self.passage_encoder, list(map(self._input, passages)), recompute)

    def training_bytes(self, passages: int) -> int:
        """What training holds for a query and so many passages, all of the greatest length."""
        settings = self.settings
        tokens = settings.query_tokens + passages * settings.passage_tokens
        return self.query_encoder.training_bytes(tokens, settings.gradient_checkpointing)

    def embed_all(
        self,
        embed: Callable[[Sequence[Text]], Tensor],
        texts: Sequence[Text],
        processes: ProcessGroup,
    ) -> Tensor:
        """`queries` or `passages` without gradient, on as many at a time as memory allows."""

        def own_share(share: Sequence[Text]) -> Tensor:
            return torch.stack(self._limit.apply(lambda some: list(embed(some)), share))

        device = self.query_encoder.model.device
        with without_gradient(self), chosen_kernels(), autocast(device, self.settings.precision):
            return processes.rows(own_share, texts)

    def vectors(self, collection: Collection) -> Tensor:
        """[passages, width], as of the last `refresh`."""
        if collection.fingerprint not in self.index:
            self._refresh(collection, ALONE)
        vectors = self.index[collection.fingerprint].to(self.query_encoder.model.device)
        self.index[collection.fingerprint] = vectors
        return vectors

    def refresh(self, collection: Collection) -> None:
        self._refresh(collection, current_processes())

    def _refresh(self, collection: Collection, processes: ProcessGroup) -> None:
        # Copies are embedded once, which also makes them tie exactly.
        keys = [(self.settings.titled and each.document, each.text) for each in collection]
        rows = {key: row for row, key in enumerate(dict.fromkeys(keys))}
        distinct, blocks = list(dict(zip(keys, collection, strict=True)).values()), []
        with progress("indexing", len(distinct), "passages") as bar:
            for start in range(0, len(distinct), _PASSAGES_AT_ONCE):
                some = distinct[start : start + _PASSAGES_AT_ONCE]
                blocks.append(self.embed_all(self.passages, some, processes))
                bar.update(len(some))
        places = to_device(np.array([rows[key] for key in keys]), blocks[0].device)
        self.index = {collection.fingerprint: torch.cat(blocks)[places]}

    def scores(self, queries: Tensor, collection: Collection) -> Iterator[Scores]:
        """Exact search. In float64, so that neither autocast nor the batch reorders near ties."""
        vectors = self.vectors(collection).double()
        for block in queries.detach().double().split(_QUERIES_AT_ONCE):
            yield from (block @ vectors.T).float().cpu().numpy()

    def save_index(self, folder: Path) -> None:
        save_tensors(folder / _VECTORS_FILE, self.index)

    def _head(self, width: int) -> nn.Module:
        if self.settings.pooling == "projected":
            return nn.Sequential(nn.Linear(width, width), nn.LayerNorm(width))
        return nn.Identity()

    def _input(self, passage: Passage) -> Input:
        subwords, limit = self.passage_encoder.subwords, self.settings.passage_tokens
        ids = subwords.tokens(self.settings.passage_prefix + passage.text).ids
        if not self.settings.titled:
            return subwords.single(ids[: max(limit - subwords.single_overhead, 1)])
        title = subwords.tokens(passage.document).ids[: limit // 4]
        pair = subwords.pair(title, ids[: max(limit - subwords.pair_overhead - len(title), 1)])
        return pair if self.settings.segment_ids else pair._replace(second=len(pair.ids))

    def _embed(self, encoder: Backbone, inputs: Sequence[Input], recompute: int | None) -> Tensor:
        def pooled(group: Group) -> Tensor:
            states, mask = encoder.states(group).float(), group.mask[..., None]
            mean = self.settings.pooling == "mean"
            vectors = encoder.head((states * mask).sum(1) / mask.sum(1) if mean else states[:, 0])
            # A copy, or the first token's view would keep every state alive.
            return normalize(vectors) if self.settings.cosine_scale else vectors.float().clone()

        return torch.stack(encoder.each(inputs, pooled, recompute))
