"""A network with its vocabulary, as a model: text in, text out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from safetensors.torch import load_file

from harness.engine.batch_order import Grouping
from harness.engine.checkpoints import save_tensors
from harness.engine.cpu_kernels import keep_compiled_kernels
from harness.engine.decoding import decode
from harness.engine.devices import inference_precision
from harness.engine.inference import predicting
from harness.engine.inputs import Encoded, Encoder, distinct_segments
from harness.engine.loop import Loop
from harness.engine.memory import BatchLimit, return_freed_memory, reuse_freed_memory
from harness.engine.network import Network
from harness.engine.vocabulary import UNKNOWN, Vocabulary
from harness.model import Training, TrainingRecord
from harness.records import Context, Document, Likelihood, Prediction
from harness.settings import NetworkSettings
from harness.split import Split

Output = TypeVar("Output")

# Memory that goes back to the system has to be faulted in again, so it does not go every time.
_EXAMPLES_BETWEEN_TRIMS = 8192


class WordModel:
    network: Network[Any]
    vocabulary: Vocabulary
    encoder: Encoder

    def __init__(
        self,
        build_network: Callable[[Any, Vocabulary], Network[Any]],
        settings: NetworkSettings,
        device: str,
    ) -> None:
        self._build_network, self.settings, self.device = build_network, settings, device
        # One that is to be fitted is set from outside, once its stage has found it.
        self.end_penalty = 0.0 if settings.end_penalty == "fit" else settings.end_penalty
        self._limit, self._since_trim = BatchLimit(settings.inference_batch), 0
        reuse_freed_memory()
        keep_compiled_kernels()

    def initialize(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self.encoder = vocabulary, Encoder(vocabulary, self.settings)
        self.network = self._build_network(self.settings, vocabulary).to(self.device).eval()

    def start_training(self, training: Training) -> Loop[Encoded, Any]:
        torch.manual_seed(training.seed)
        train_split = training.train
        if train_split.collection:
            train_split = train_split.with_examples(
                lambda e: replace(e, context=_with_document(e.context))
            )
        self.initialize(Vocabulary.build(train_split))
        train, grouping = self._encode(train_split), None
        if (together := self.settings.examples_per_document) > 1:
            grouping = Grouping(distinct_segments([item.document for item in train])[1], together)
        return Loop(
            self.network,
            train,
            self._encode(training.valid.limited(self.settings.validation_examples)),
            self.settings,
            seed=training.seed,
            checkpoints=training.scratch,
            grouping=grouping,
        )

    def fit(self, training: Training) -> TrainingRecord:
        loop = self.start_training(training)
        history = loop.run()
        facts = loop.facts() | {
            "vocabulary": len(self.vocabulary),
            "truncations": Counter(flag for item in loop.train for flag in item.flags),
        }
        return TrainingRecord(history.log, facts)

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder / "vocabulary.json")
        save_tensors(folder / "weights.safetensors", self.network.state_dict())

    def load(self, folder: Path) -> None:
        self.initialize(Vocabulary.load(folder / "vocabulary.json"))
        self.network.load_state_dict(load_file(folder / "weights.safetensors"))

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        items = [self.encoder.context(_with_document(each)) for each in contexts]
        return self._batched(self._generate, items)

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        pairs = zip(map(_with_document, contexts), references, strict=True)
        return self._batched(self._likelihood, [self.encoder.example(*pair) for pair in pairs])

    def _encode(self, split: Split) -> list[Encoded]:
        cap = self.settings.target_tokens
        return [
            self.encoder.example(_with_document(each.context), each.references[0], cap)
            for each in split.examples
        ]

    def _generate(self, items: Sequence[Encoded]) -> list[Prediction]:
        settings = self.settings
        hypotheses = decode(
            self.network.start_decoding(self.network.collate(items), settings.beams),
            len(items),
            self.network.device,
            beams=settings.beams,
            limit=settings.output_tokens,
            length_penalty=settings.length_penalty,
            end_penalty=self.end_penalty,
            no_repeat_ngram=settings.no_repeat_ngram,
        )
        return [
            Prediction(self.vocabulary.decode(h.tokens, item.extra_words), item.flags + h.flags)
            for item, h in zip(items, hypotheses, strict=True)
        ]

    def _likelihood(self, items: Sequence[Encoded]) -> list[Likelihood]:
        nll = self.network.token_nll(self.network.collate(items)).double().cpu().numpy()
        targets = [item.target.tokens for item in items if item.target]
        sums = np.add.reduceat(nll, np.cumsum([0, *map(len, targets[:-1])]))
        return [
            Likelihood(total, len(ids), self.vocabulary.signature, int((ids == UNKNOWN).sum()))
            for total, ids in zip(sums.tolist(), targets, strict=True)
        ]

    def _batched(
        self, work: Callable[[Sequence[Encoded]], list[Output]], items: Sequence[Encoded]
    ) -> list[Output]:
        self._since_trim += len(items)
        if self._since_trim >= _EXAMPLES_BETWEEN_TRIMS:
            self._since_trim = 0
            return_freed_memory()
        with predicting(self.network, inference_precision(self.device, self.settings.precision)):
            return self._limit.apply(work, items, order_by=self._batching_key)

    def _batching_key(self, item: Encoded) -> tuple[int | bytes, ...]:
        tokens = item.document.tokens
        return (len(tokens), tokens.tobytes()) if self.network.shares_documents else (item.size,)


def _with_document(context: Context) -> Context:
    """With retrieval, the top passage stands for the document."""
    if context.document or not context.retrieved:
        return context
    top = context.retrieved[0].passage
    return replace(context, document=Document(str(top.id), top.document, top.text))
