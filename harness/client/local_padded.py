"""Running any model as `transformers` does, on padded batches of like length."""

import inspect
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from harness.client.local_runner import Continuation, Stopping
from harness.engine.prefix_cache import LOGITS_AT_ONCE
from harness.engine.transfers import to_device

TOKENS_A_BATCH = {"cpu": 8192, "cuda": 65536}

_PROBE = {
    "do_sample": False,
    "min_new_tokens": 2,
    "max_new_tokens": 2,
    "output_logits": True,
    "return_dict_in_generate": True,
}


class PaddedRunner:
    def __init__(self, model: Any, pad: int, words: int) -> None:
        self._model, self._pad, self._words = model, pad, words
        self._is_decoder = not model.config.is_encoder_decoder
        self._takes = inspect.signature(model.forward).parameters

    def write(
        self, prompts: Sequence[list[int]], stopping: Stopping, rows: int
    ) -> Iterator[tuple[int, list[int]]]:
        if self._is_decoder and not self._writes_in_batches:
            rows = 1
        # Longest first, so that little is padded and a lack of memory shows at once.
        order = sorted(range(len(prompts)), key=lambda place: -len(prompts[place]))
        while order:
            width = len(prompts[order[0]])
            places = order[: min(rows, max(TOKENS_A_BATCH[self._model.device.type] // width, 1))]
            found = self._generate([prompts[place] for place in places], stopping)
            yield from zip(places, found, strict=True)
            order = order[len(places) :]

    @cached_property
    def _writes_in_batches(self) -> bool:
        """Some recurrent models read the padding before a prompt, or mix up a batch's rows."""

        def logits(prompts: list[list[int]]) -> Tensor:
            ids, mask = self._padded(prompts, left=True)
            found = self._model.generate(
                input_ids=ids, attention_mask=mask, pad_token_id=self._pad, **_PROBE
            )
            return torch.stack(found.logits)[:, 0]

        words = np.linspace(0, self._words - 1, 16, dtype=int)[1:-1].tolist()
        alone, padded = logits([words[-2:]]), logits([words[-2:], words])
        rounding = 1e-3 if self._model.dtype == torch.float32 else 0.05
        return bool((alone - padded).abs().mean() <= rounding * alone.std())

    def _generate(self, prompts: Sequence[list[int]], stopping: Stopping) -> list[list[int]]:
        ids, mask = self._padded(prompts, left=self._is_decoder)
        written = self._model.generate(
            input_ids=ids,
            attention_mask=mask,
            do_sample=False,
            max_new_tokens=stopping.limit,
            min_new_tokens=1,
            eos_token_id=stopping.tokens,
            pad_token_id=self._pad,
        )
        rows, stops = written[:, ids.shape[1] if self._is_decoder else 1 :], set(stopping.tokens)
        return [
            row[: next((n for n, token in enumerate(row, 1) if token in stops), None)]
            for row in rows.tolist()
        ]

    def batches(self, pairs: Sequence[Continuation], rows: int, tokens: int) -> Iterator[list[int]]:
        order = sorted(range(len(pairs)), key=lambda place: -len(pairs[place].ids))
        batch: list[int] = []
        for place in order:
            own = [pairs[each] for each in (*batch, place)]
            inputs = {tuple(each.inputs) for each in own} if self._is_decoder else own
            padded = len(inputs) * max(len(each.inputs) for each in own)
            logits = len(inputs) * self._predicted(own) * self._words
            if batch and (len(own) > rows or padded > tokens or logits > LOGITS_AT_ONCE):
                yield batch
                batch = []
            batch.append(place)
        if batch:
            yield batch

    def _predicted(self, pairs: Sequence[Continuation]) -> int:
        """How many of a batch's last columns hold all that predict a target."""
        if not self._is_decoder:
            return max(len(each.target) for each in pairs)
        return max(len(each.inputs) for each in pairs) - min(len(each.ids) for each in pairs) + 1

    def token_nll(self, pairs: Sequence[Continuation]) -> Tensor:
        kept, device = self._predicted(pairs), self._model.device
        if self._is_decoder:
            # A judge's choices differ only in their last token, which is not read.
            distinct = {each: n for n, each in enumerate({tuple(e.inputs): 0 for e in pairs})}
            # Padding on the right cannot reach a causal model's earlier tokens, whatever its kind.
            ids, mask = self._padded(list(distinct), left=False)
            more: dict[str, Any] = (
                {"logits_to_keep": kept} if "logits_to_keep" in self._takes else {}
            )
            skipped = ids.shape[1] - kept
            starts = [distinct[tuple(e.inputs)] * kept + len(e.ids) - 1 - skipped for e in pairs]
        else:
            ids, mask = self._padded([each.ids for each in pairs], left=False)
            more = {"labels": self._padded([each.target for each in pairs], left=False)[0]}
            starts = [row * kept for row in range(len(pairs))]
        logits = self._model(input_ids=ids, attention_mask=mask, use_cache=False, **more).logits
        cells = [n + np.arange(len(each.target)) for n, each in zip(starts, pairs, strict=True)]
        places, gold = (
            to_device(np.concatenate(each), device) for each in (cells, [e.target for e in pairs])
        )
        picked = logits[:, -kept:].flatten(0, 1).index_select(0, places)
        return cross_entropy(picked.float(), gold, reduction="none")

    training_nll = token_nll

    def forget(self) -> None:
        pass

    def _padded(self, rows: Sequence[Sequence[int]], left: bool) -> tuple[Tensor, Tensor]:
        planes = np.zeros((2, len(rows), max(map(len, rows))), np.int64)
        planes[0] = self._pad
        for number, row in enumerate(rows):
            columns = slice(-len(row), None) if left else slice(len(row))
            planes[0, number, columns], planes[1, number, columns] = row, 1
        ids, mask = to_device(planes, self._model.device)
        return ids, mask
