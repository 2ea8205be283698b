"""A network on pretrained backbones, as a model: trained in the one loop, saved and loaded."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import torch

from harness.engine.backbone import Backbone, BackboneLoader
from harness.engine.inference import predicting
from harness.engine.loop import Loop
from harness.engine.memory import BatchLimit, return_freed_memory, reuse_freed_memory
from harness.engine.trainable import Batch, Hook, Item, Trainable
from harness.errors import HarnessError
from harness.model import Training, TrainingRecord
from harness.records import Context, Likelihood, Prediction
from harness.split import Split

Output = TypeVar("Output")


class PretrainedNetwork(Trainable[Item, Batch]):
    """Built from a `BackboneLoader` and its settings. All its weights are in its `Backbone`s."""

    @abstractmethod
    def items(self, split: Split) -> Sequence[Item]:
        """What the loop trains or validates on."""

    @abstractmethod
    def predict(self, contexts: Sequence[Context]) -> list[Prediction]: ...

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        raise HarnessError("only a generator gives the likelihood of a response")

    def hooks(self, train: Sequence[Item], epoch_steps: int) -> Sequence[Hook]:
        return ()

    def conclude(self) -> None:
        """Called once training has chosen the weights."""

    def save(self, folder: Path) -> None:
        for module in self.modules():
            if isinstance(module, Backbone):
                module.save(folder)


class PretrainedModel:
    """`settings` are the network's, followed by those of a retriever that it goes on tuning."""

    def __init__(
        self,
        build_network: Callable[..., PretrainedNetwork[Any, Any]],
        settings: Sequence[Any],
        device: str,
    ) -> None:
        self._build_network, self._all_settings = build_network, settings
        self.settings, self.device = settings[0], device
        self._network: PretrainedNetwork[Any, Any] | None = None
        self._limit = BatchLimit(self.settings.inference_batch)
        reuse_freed_memory()

    @property
    def network(self) -> PretrainedNetwork[Any, Any]:
        return self.open(None) if self._network is None else self._network

    @property
    def parameter_count(self) -> int:
        return sum(each.numel() for each in self.network.parameters())

    def open(self, folder: Path | None, seed: int = 0) -> PretrainedNetwork[Any, Any]:
        """Start from what `folder` holds. The seed is for heads that no checkpoint has."""
        torch.manual_seed(seed)
        network = self._build_network(BackboneLoader(folder, self.device), *self._all_settings)
        self._network = network.to(self.device).eval()
        return self._network

    def start_training(self, training: Training) -> Loop[Any, Any]:
        network = self.open(training.start, training.seed)
        train, valid = network.items(training.train), network.items(training.valid)
        if not train:
            raise HarnessError("no training example has a grounding to learn from")
        return Loop(
            network,
            train,
            valid,
            self.settings,
            seed=training.seed,
            checkpoints=training.scratch,
            hooks=network.hooks(train, -(-len(train) // self.settings.batch_size)),
        )

    def fit(self, training: Training) -> TrainingRecord:
        loop = self.start_training(training)
        history = loop.run()
        self.network.conclude()
        return TrainingRecord(history.log, loop.facts())

    def save(self, folder: Path) -> None:
        self.network.save(folder)

    def load(self, folder: Path) -> None:
        self.open(folder)

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        return self._batched(self.network.predict, contexts)

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        def work(pairs: Sequence[tuple[Context, str]]) -> list[Likelihood]:
            return self.network.likelihood([a for a, _ in pairs], [b for _, b in pairs])

        return self._batched(work, list(zip(contexts, references, strict=True)))

    def _batched(
        self, work: Callable[[Sequence[Item]], list[Output]], items: Sequence[Item]
    ) -> list[Output]:
        with predicting(self.network, self.settings.precision):
            outputs = self._limit.apply(work, items)
        return_freed_memory()
        return outputs
