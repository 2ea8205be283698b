"""What the training loop sees of a chat model: turns with a shared beginning, and their loss."""

from collections.abc import Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

from torch import Tensor

from baselines.chat.local import LocalChatModel
from baselines.chat.prompts import Material
from harness.client.local_runner import Continuation
from harness.engine.trainable import Part, Trainable
from harness.process_group import current_processes
from harness.records import Example
from harness.split import Split

MOST_TURNS = 16

# The most distinct tokens in a training pass, unless one example has more.
_TOKENS_A_PASS = {"cpu": 2048, "cuda": 16384}


class Turns:
    """Examples of one conversation that read the same text. They are always in one step."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = examples


class ChatNetwork(Trainable[Turns, Sequence[Continuation]]):
    """The loss is on each example's first reference, behind the very prompt that `ppl` uses."""

    def __init__(self, chat: LocalChatModel, model: Any) -> None:
        """`model` is the chat's own, or peft's wrapper of it."""
        super().__init__()
        self.chat, self.model = chat, model
        # Tokenised when needed: a large split's prompts would take minutes, and gigabytes.
        self._pairs = lru_cache(1024)(self._tokenized)

    def items(self, split: Split) -> list[Turns]:
        found: list[Turns] = []
        for talk in split.conversations:
            by_text: dict[tuple[str, ...], list[Example]] = {}
            for example in talk.examples:
                by_text.setdefault(self._texts_read(example), []).append(example)
            for own in by_text.values():
                found += [Turns(own[n : n + MOST_TURNS]) for n in range(0, len(own), MOST_TURNS)]
        return found

    def _texts_read(self, example: Example) -> tuple[str, ...]:
        material = Material.of(example.context, self.chat.settings.passages)
        return tuple(each["text"] for each in material.passages if self.chat.prompt.shows_passages)

    def _tokenized(self, turns: Turns) -> list[Continuation]:
        pairs = (self.chat.continuation(e.context, e.references[0]) for e in turns.examples)
        return [piece for pair in pairs for piece in self.chat.within_window(pair)]

    def collate(self, items: Sequence[Turns]) -> list[Continuation]:
        return [pair for turns in items for pair in self._pairs(turns)]

    def loss_counts(self, items: Sequence[Turns]) -> Mapping[str, int]:
        return {"nll": sum(len(each.target) for each in self.collate(items))}

    def losses(self, batch: Sequence[Continuation]) -> Mapping[str, Tensor]:
        return {"nll": self.chat.runner.training_nll(batch).sum()}

    def loss_parts(self, items: Sequence[Turns], size: int) -> list[Part]:
        """Passes of at most `size` examples."""
        if not (pairs := self.collate(current_processes().share(items))):
            return super().loss_parts([Turns(each.examples[:1]) for each in items], size)
        batches = self.chat.runner.batches(pairs, size, _TOKENS_A_PASS[self.device.type])
        return [partial(self.losses, [pairs[place] for place in each]) for each in batches]

    def trained_state(self) -> Mapping[str, Tensor]:
        return {name: each.detach() for name, each in self.named_parameters() if each.requires_grad}

    def load_trained_state(self, tensors: Mapping[str, Tensor]) -> None:
        for name, weight in self.trained_state().items():
            weight.copy_(tensors[name])
