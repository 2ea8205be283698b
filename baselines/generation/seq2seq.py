"""What the generators share: a pretrained encoder-decoder, its targets, losses and decoding."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor

from baselines.generation.library_runner import LibraryRunner
from baselines.generation.runner import Runner, SubwordTargets
from baselines.generation.settings import GeneratorSettings
from baselines.generation.t5_runner import T5Runner
from harness.engine.backbone import BackboneLoader
from harness.engine.decoding import DecoderState, SpecialTokens, decode
from harness.engine.devices import autocast, inference_precision
from harness.engine.pretrained import PretrainedNetwork
from harness.engine.subwords import Input
from harness.records import Context, Likelihood, Prediction
from harness.split import Split


class Exchange(NamedTuple):
    context: Context
    target: list[int]


class Seq2Seq(PretrainedNetwork[Exchange, Sequence[Exchange]]):
    def __init__(self, loader: BackboneLoader, settings: GeneratorSettings) -> None:
        super().__init__()
        self.settings = settings
        self.backbone = loader.load(["generator"], settings.backbone, "generator", settings)
        self.subwords = self.backbone.subwords
        for name in ("input_tokens", "target_tokens", "output_tokens"):
            self.backbone.require_room(getattr(settings, name), name)
        config, tokenizer = self.backbone.model.config, self.subwords.tokenizer
        # T5's embedding has rows past its vocabulary, and `<extra_id_N>` tokens: never write them.
        words = config.vocab_size
        silent = {*tokenizer.all_special_ids, *range(len(tokenizer), words)}
        silent -= {*self.subwords.single([]).ids, config.eos_token_id}
        start, end, pad = config.decoder_start_token_id, config.eos_token_id, config.pad_token_id
        self.special_tokens = SpecialTokens(start, end, pad, tuple(silent), settings.first_token)
        self.runner: Runner = (
            T5Runner(self.backbone, settings.gradient_checkpointing)
            if config.model_type == "t5"
            else LibraryRunner(self.backbone)
        )
        self.linear_groups = self.runner.linear_groups()

    @abstractmethod
    def gold_log_probs(self, contexts: Sequence[Context], targets: SubwordTargets) -> Tensor:
        """[tokens]."""

    @abstractmethod
    def start_decoding(self, contexts: Sequence[Context]) -> tuple[DecoderState, list[Prediction]]:
        """The decoder, and each context's prediction so far: all but its text."""

    def items(self, split: Split) -> list[Exchange]:
        """A target that is cut loses its end token, so that it does not teach stopping short."""
        limit = self.settings.target_tokens
        return [
            Exchange(each.context, self.target(each.references[0])[:limit])
            for each in split.examples
        ]

    def target(self, reference: str) -> list[int]:
        return self.subwords.single(self.subwords.ids(reference)).ids

    def targets(self, items: Sequence[Exchange]) -> SubwordTargets:
        return SubwordTargets([i.target for i in items], self.special_tokens.start, self.device)

    def collate(self, items: Sequence[Exchange]) -> Sequence[Exchange]:
        """Left as they are, since some generators retrieve their inputs during the step."""
        return items

    def loss_counts(self, items: Sequence[Exchange]) -> Mapping[str, int]:
        return dict.fromkeys(("response", "retriever"), sum(len(item.target) for item in items))

    def passages_bytes(self, passages: int) -> int:
        """What training holds for so many passages of the greatest length."""
        tokens = passages * self.settings.input_tokens
        return self.backbone.training_bytes(tokens, self.settings.gradient_checkpointing)

    def encode(self, inputs: Sequence[Sequence[Input]]) -> list[list[Tensor]]:
        """For each example, each of its inputs' states, [its tokens, hidden]."""
        with autocast(self.device, self.settings.precision):
            states: Iterator[Tensor] = iter(
                self.runner.encode([each for own in inputs for each in own])
            )
        if not torch.is_autocast_enabled(self.device.type):  # the decoder is in full precision
            states = (each.to(self.backbone.model.dtype) for each in states)
        return [list(islice(states, len(own))) for own in inputs]

    def predict(self, contexts: Sequence[Context]) -> list[Prediction]:
        settings = self.settings
        with self._decoder_precision():
            state, found = self.start_decoding(contexts)
            hypotheses = decode(
                state,
                len(contexts),
                self.device,
                beams=settings.beams,
                limit=settings.output_tokens,
                length_penalty=settings.length_penalty,
                special=self.special_tokens,
            )
        return [
            Prediction(self.subwords.text(best.tokens), each.flags + best.flags, each.passages)
            for each, best in zip(found, hypotheses, strict=True)
        ]

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        items = list(map(Exchange, contexts, map(self.target, references)))
        self.backbone.require_room(max(len(item.target) for item in items), "a reference's length")
        targets = self.targets(items)
        with self._decoder_precision():
            log_probs = self.gold_log_probs(contexts, targets).double().cpu()
        totals = [each.sum().item() for each in log_probs.split([len(ids) for _, ids in items])]
        return [
            Likelihood(-total, len(ids), self.subwords.signature, self.subwords.unknown(ids))
            for total, (_, ids) in zip(totals, items, strict=True)
        ]

    def _decoder_precision(self) -> torch.autocast:
        """The decoder's padding depends on the batch, which the encoder's does not."""
        return autocast(self.device, inference_precision(self.device.type, self.settings.precision))


def fused(states: Sequence[list[Tensor]]) -> list[Tensor]:
    """One memory an example: its passages end to end."""
    return list(map(torch.cat, states))
