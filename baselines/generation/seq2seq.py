"""What the generators share: a pretrained encoder-decoder, its targets, losses and decoding."""

import inspect
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from baselines.generation.settings import GeneratorSettings
from harness.engine.backbone import Shelf
from harness.engine.decoding import DecoderState, Marks, decode
from harness.engine.devices import autocast, inference_precision
from harness.engine.pretrained import PretrainedNetwork
from harness.engine.subwords import Input
from harness.records import Context, Likelihood, Prediction
from harness.suites.split import Split

# Few shapes mean few kernels to make.
_MEMORY_STEP, _TARGET_STEP = 32, 8


class Exchange(NamedTuple):
    context: Context
    target: list[int]


class Memory(NamedTuple):
    """What the decoder attends to: `states` [rows, width, hidden] and `mask` [rows, width]."""

    states: Tensor
    mask: Tensor

    def rows(self, chosen: Tensor) -> "Memory":
        return Memory(self.states[chosen], self.mask[chosen])


class Targets(NamedTuple):
    """Each is [rows, tokens]. `inputs` is `gold` behind a start token."""

    inputs: Tensor
    gold: Tensor
    mask: Tensor

    def repeated(self, times: int) -> "Targets":
        return Targets(*(each.repeat_interleave(times, 0) for each in self))

    def pick(self, log_probs: Tensor) -> Tensor:
        """From [rows, tokens, words], the gold tokens' values, and 0 past a target's end."""
        return log_probs.gather(-1, self.gold[..., None])[..., 0] * self.mask


class Seq2Seq(PretrainedNetwork[Exchange, Sequence[Exchange]]):
    def __init__(self, shelf: Shelf, settings: GeneratorSettings) -> None:
        super().__init__()
        self.settings = settings
        self.backbone = shelf.take(["generator"], settings.backbone, "generator", settings)
        self.subwords = self.backbone.subwords
        for name in ("input_tokens", "target_tokens", "output_tokens"):
            self.backbone.require_room(getattr(settings, name), name)
        config, tokenizer = self.backbone.model.config, self.subwords.tokenizer
        # T5's embedding has spare rows, and its sentinels are no words.
        words = config.vocab_size
        silent = {*tokenizer.all_special_ids, *range(len(tokenizer), words)}
        silent -= {*self.subwords.single([]).ids, config.eos_token_id}
        self.marks = Marks(
            config.decoder_start_token_id, config.eos_token_id, config.pad_token_id, tuple(silent)
        )

    @abstractmethod
    def log_probs(self, contexts: Sequence[Context], targets: Targets) -> Tensor:
        """[contexts, tokens, words]."""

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

    def targets(self, items: Sequence[Exchange]) -> Targets:
        longest = max(len(item.target) for item in items)
        width = min(longest + -longest % _TARGET_STEP, self.backbone.most_tokens)
        rows = [
            [self.marks.start, *each, *[self.marks.pad] * (width - len(each))] for _, each in items
        ]
        tokens = torch.tensor(rows, device=self.device)
        lengths = torch.tensor([len(item.target) for item in items], device=self.device)
        mask = torch.arange(width, device=self.device) < lengths[:, None]
        return Targets(tokens[:, :-1], tokens[:, 1:], mask)

    def collate(self, items: Sequence[Exchange]) -> Sequence[Exchange]:
        """Left as they are, since some generators retrieve their inputs during the step."""
        return items

    def loss_counts(self, items: Sequence[Exchange]) -> Mapping[str, int]:
        return dict.fromkeys(("response", "retriever"), sum(len(item.target) for item in items))

    def losses(self, batch: Sequence[Exchange]) -> Mapping[str, Tensor]:
        targets = self.targets(batch)
        log_probs = self.log_probs([item.context for item in batch], targets)
        return {"response": self.response_loss(log_probs, targets)}

    def response_loss(self, log_probs: Tensor, targets: Targets) -> Tensor:
        loss, smoothing = -targets.pick(log_probs).sum(), self.settings.label_smoothing
        if not smoothing:
            return loss
        return (1 - smoothing) * loss - smoothing * (log_probs.mean(-1) * targets.mask).sum()

    def encode(self, inputs: Sequence[Input]) -> list[Tensor]:
        """Each input's states, [its tokens, hidden]."""
        with autocast(self.device, self.settings.precision):
            rows = self.backbone.each(inputs, self.backbone.states)
        return [row[: len(each.ids)] for row, each in zip(rows, inputs, strict=True)]

    def memory(self, states: Sequence[Tensor]) -> Memory:
        padded = pad_sequence(list(states), batch_first=True)
        padded = pad(padded, (0, 0, 0, -padded.shape[1] % _MEMORY_STEP))
        lengths = torch.tensor([len(each) for each in states], device=self.device)
        return Memory(padded, torch.arange(padded.shape[1], device=self.device) < lengths[:, None])

    def next_tokens(self, memory: Memory, tokens: Tensor, cache: Any = None) -> Tensor:
        """The log-probabilities of what follows each of `tokens`, [rows, tokens, words]."""
        logits = self.backbone.model(
            encoder_outputs=BaseModelOutput(memory.states),
            attention_mask=memory.mask,
            decoder_input_ids=tokens,
            use_cache=cache is not None,
            **{self._cache_argument: cache},
        ).logits
        return logits.log_softmax(-1, dtype=memory.states.dtype)

    def predict(self, contexts: Sequence[Context]) -> list[Prediction]:
        settings, (state, found) = self.settings, self.start_decoding(contexts)
        with self._decoder_precision():
            hypotheses = decode(
                state,
                len(contexts),
                self.device,
                beams=settings.beams,
                limit=settings.output_tokens,
                length_penalty=settings.length_penalty,
                marks=self.marks,
            )
        return [
            Prediction(
                self.subwords.text(best.tokens),
                each.flags + ("hit-limit",) * best.hit_limit,
                each.passages,
            )
            for each, best in zip(found, hypotheses, strict=True)
        ]

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        items = list(map(Exchange, contexts, map(self.target, references)))
        self.backbone.require_room(max(len(item.target) for item in items), "a reference's length")
        targets = self.targets(items)
        with self._decoder_precision():
            totals = targets.pick(self.log_probs(contexts, targets)).double().sum(1).tolist()
        return [
            Likelihood(-total, len(ids), self.subwords.signature, self.subwords.unknown(ids))
            for total, (_, ids) in zip(totals, items, strict=True)
        ]

    def _decoder_precision(self) -> torch.autocast:
        """The decoder's padding depends on the batch, which the encoder's does not."""
        return autocast(self.device, inference_precision(self.device.type, self.settings.precision))

    @cached_property
    def _cache_argument(self) -> str:
        # transformers renamed it within the versions that we support.
        known = inspect.signature(self.backbone.model.forward).parameters
        return "cache" if "cache" in known else "past_key_values"


class CachedDecoder:
    """A hypothesis has one row for each of its example's memories.

    `weights` [examples, memories] are their log-probabilities in the mixture, if there are several.
    """

    def __init__(self, network: Seq2Seq, memory: Memory, weights: Tensor | None = None) -> None:
        self._network, self._width = network, 1 if weights is None else weights.shape[1]
        examples = torch.arange(len(memory.mask) // self._width, device=network.device)
        hypotheses = examples.repeat_interleave(network.settings.beams)
        self._memory = memory.rows(self._rows(hypotheses))
        self._weights = None if weights is None else weights[hypotheses]
        self._cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

    def step(self, tokens: Tensor) -> Tensor:
        inputs = tokens.repeat_interleave(self._width)[:, None]
        log_probs = self._network.next_tokens(self._memory, inputs, self._cache)[:, 0]
        return log_probs if self._weights is None else mixture(log_probs, self._weights)

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        kept = self._rows(rows)
        self._cache.self_attention_cache.batch_select_indices(kept)
        # An example's beams have the same memory, so reordering them leaves it as it is.
        if examples is not None:
            self._cache.cross_attention_cache.batch_select_indices(kept)
            self._memory = self._memory.rows(kept)
            self._weights = None if self._weights is None else self._weights[rows]

    def _rows(self, hypotheses: Tensor) -> Tensor:
        own = torch.arange(self._width, device=hypotheses.device)
        return (hypotheses[:, None] * self._width + own).flatten()


def mixture(log_probs: Tensor, weights: Tensor) -> Tensor:
    """log sum_k w_k p_k, from [examples * k, ...] and the log-weights [examples, k]."""
    spread = weights.reshape(*weights.shape, *[1] * (log_probs.ndim - 1))
    return (log_probs.unflatten(0, weights.shape) + spread).logsumexp(1)
