"""A generator that holds a dense retriever, searches with it and goes on tuning it."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from torch import Tensor, nn

from baselines.generation.seq2seq import Exchange, Seq2Seq
from baselines.generation.settings import JointSettings
from baselines.retrieval.bm25 import collection_of, ranking
from baselines.retrieval.settings import DenseSettings
from baselines.retrieval.towers import Towers
from harness.engine.backbone import BackboneLoader
from harness.engine.devices import autocast
from harness.errors import InputError
from harness.records import Collection, Context, Hit
from harness.settings import Settings
from harness.split import Split


class JointModel(Seq2Seq):
    settings: JointSettings
    collection: Collection

    def __init__(
        self,
        loader: BackboneLoader,
        settings: JointSettings,
        retriever: Settings,
        towers_apart: bool,
    ) -> None:
        if not isinstance(retriever, DenseSettings) or retriever.sparse_weight:
            raise InputError(
                f"to tune its retriever, this system needs a dense one, not {settings.retriever}"
            )
        super().__init__(loader, settings)
        own = settings.model_dump(include={"dropout", "gradient_checkpointing", "precision"})
        self.towers = Towers(loader, retriever.model_copy(update=own), towers_apart)

    def items(self, split: Split) -> list[Exchange]:
        if split.collection:
            self.collection = split.collection
        return super().items(split)

    def rate_factors(self) -> Mapping[nn.Module, float]:
        rate, own = self.settings.learning_rate, self.settings.retriever_learning_rate
        return {self.towers: (own or rate) / rate}

    def search(
        self, contexts: Sequence[Context], passages: int
    ) -> tuple[Tensor, list[tuple[Hit, ...]]]:
        """The queries' vectors, with gradient, and rankings of at least `passages`.

        A context comes with passages only from an oracle, and then those stand.
        """
        collection, depth = collection_of(contexts), max(passages, self.towers.settings.passages)
        with autocast(self.device, self.settings.precision):
            queries = self.towers.queries([self.towers.query_input(each) for each in contexts])
        scores = self.towers.scores(queries, collection)
        return queries, [
            context.retrieved or ranking(collection, each, depth)
            for context, each in zip(contexts, scores, strict=True)
        ]

    def save(self, folder: Path) -> None:
        super().save(folder)
        self.towers.save_index(folder)
