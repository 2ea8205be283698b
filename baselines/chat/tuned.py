"""`hf:NAME,tune=lora` and `tune=full`: a chat model that first learns from the train split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from baselines.chat.adapters import add_adapters, merge_adapters, save_adapters
from baselines.chat.local import LocalChatModel
from baselines.chat.settings import LoraSettings, TunedSettings
from baselines.chat.tuning import MOST_TURNS, ChatNetwork
from harness.engine.hub_models import checkpoint_layers, quietly, without_hub_kernels
from harness.engine.loop import Loop
from harness.model import Training, TrainingRecord
from harness.records import Context, Likelihood, Prediction


class TunedChatModel:
    """It answers once it has loaded what a training saved."""

    _network: ChatNetwork
    _chat: LocalChatModel

    def __init__(self, settings: TunedSettings, device: str) -> None:
        self.settings, self.device = settings, device

    def untrained_network(self, seed: int) -> ChatNetwork:
        settings = self.settings
        # Small updates would vanish from weights of 16 bits, so only frozen ones are held in them.
        held_in = settings.training_precision if isinstance(settings, LoraSettings) else "float32"
        chat = LocalChatModel(settings.model_copy(update={"precision": held_in}), self.device)
        if settings.gradient_checkpointing:
            checkpoint_layers(chat.model)
        torch.manual_seed(seed)
        if isinstance(settings, LoraSettings):
            return ChatNetwork(chat, add_adapters(chat.model, settings))
        return ChatNetwork(chat, chat.model)

    def start_training(self, training: Training) -> Loop[Any, Any]:
        network = self._network = self.untrained_network(training.seed)
        train, valid = network.items(training.train), network.items(training.valid)
        settings, turns_an_item = self.settings, len(training.train.examples) / len(train)
        # The loop's batch counts items, each of several turns.
        for_the_loop = {
            "batch_size": max(round(settings.batch_size / turns_an_item), 1),
            "micro_batch": settings.micro_batch or settings.batch_size + MOST_TURNS,
            "precision": settings.training_precision,
        }
        return Loop(
            network,
            train,
            valid,
            settings.model_copy(update=for_the_loop),
            seed=training.seed,
            checkpoints=training.scratch,
        )

    def fit(self, training: Training) -> TrainingRecord:
        loop = self.start_training(training)
        with quietly(), without_hub_kernels():
            history = loop.run()
        trained = sum(each.numel() for each in self._network.trained_state().values())
        own = {"examples": len(training.train.examples), "trained_parameters": trained}
        return TrainingRecord(history.log, loop.facts() | own)

    def save(self, folder: Path) -> None:
        if isinstance(self.settings, LoraSettings):
            save_adapters(self._network.model, self.settings, folder)
            return
        with quietly():
            self._network.model.save_pretrained(folder)
            self._network.chat.format.subwords.tokenizer.save_pretrained(folder)

    def load(self, folder: Path) -> None:
        if isinstance(self.settings, LoraSettings):
            self._chat = LocalChatModel(self.settings, self.device)
            merge_adapters(self._chat.model, self.settings, folder)
        else:
            tuned = self.settings.model_copy(update={"backbone": str(folder)})
            self._chat = LocalChatModel(tuned, self.device)

    @property
    def parameter_count(self) -> int:
        return self._chat.parameter_count

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        return self._chat.generate(contexts)

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        return self._chat.likelihood(contexts, references)
