"""Any encoder-decoder, through the forward pass and cache of `transformers`."""

import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor
from transformers import DynamicCache, EncoderDecoderCache
from transformers.modeling_outputs import BaseModelOutput

from baselines.generation.runner import TARGET_STEP, Runner, SubwordTargets, padded_memory
from harness.engine.decoding import DecoderState
from harness.engine.subwords import Input


class LibraryRunner(Runner):
    def encode(self, inputs: Sequence[Input]) -> list[Tensor]:
        rows = self.backbone.each(inputs, self.backbone.states)
        return [row[: len(each.ids)] for row, each in zip(rows, inputs, strict=True)]

    def logits(self, memories: Sequence[Tensor], targets: SubwordTargets) -> Tensor:
        longest = targets.packing.longest
        width = min(longest + -longest % TARGET_STEP, self.backbone.most_tokens)
        rows = [each + each[-1:] * (width - len(each)) for each in targets.inputs]
        logits = self.forward(*padded_memory(memories), targets.packing.tensor(np.array(rows)))
        return targets.packing.unpad(logits[:, :longest])

    def start_decoding(self, memories: Sequence[Tensor], beams: int) -> DecoderState:
        return _CachedDecoder(self, memories, beams)

    def forward(self, memory: Tensor, real: Tensor, tokens: Tensor, cache: Any = None) -> Tensor:
        """The logits of what follows each of `tokens`, [rows, tokens, words]."""
        return self.backbone.model(
            encoder_outputs=BaseModelOutput(memory),
            attention_mask=real,
            decoder_input_ids=tokens,
            use_cache=cache is not None,
            **{self._cache_argument: cache},
        ).logits

    @cached_property
    def _cache_argument(self) -> str:
        # transformers renamed it within the versions that we support.
        known = inspect.signature(self.backbone.model.forward).parameters
        return "cache" if "cache" in known else "past_key_values"


class _CachedDecoder:
    def __init__(self, runner: LibraryRunner, memories: Sequence[Tensor], beams: int) -> None:
        self._runner = runner
        self._memory, self._real = (e.repeat_interleave(beams, 0) for e in padded_memory(memories))
        self._cache = EncoderDecoderCache(DynamicCache(), DynamicCache())

    def step(self, tokens: Tensor) -> Tensor:
        return self._runner.forward(self._memory, self._real, tokens[:, None], self._cache)[:, 0]

    def select(self, rows: Tensor, examples: Tensor | None) -> None:
        self._cache.self_attention_cache.batch_select_indices(rows)
        # An example's beams have the same memory, so reordering them leaves it as it is.
        if examples is not None:
            self._cache.cross_attention_cache.batch_select_indices(rows)
            self._memory, self._real = self._memory[rows], self._real[rows]
