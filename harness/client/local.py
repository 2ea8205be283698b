"""A causal or instruction-tuned Hugging Face model, run here in batches."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple, TypeVar

import torch
import transformers
from torch import Tensor

from harness.client.local_format import LocalFormat
from harness.client.settings import USUAL_WINDOW, LocalClientSettings
from harness.engine import backbone_files
from harness.engine.cpu_kernels import fast_linear_layers
from harness.engine.devices import chosen_kernels
from harness.engine.hub_models import (
    load_config,
    load_tokenizer,
    load_weights,
    quietly,
    without_hub_kernels,
)
from harness.engine.memory import BatchLimit, reuse_freed_memory
from harness.errors import InputError, describe, name_some
from harness.records import Prediction

Item = TypeVar("Item", "Request", "Continuation")
Output = TypeVar("Output")

_TOKENS_A_BATCH = {"cpu": 8192, "cuda": 65536}
_LOGITS_A_BATCH = 1 << 27


class Request(NamedTuple):
    ids: list[int]
    flags: tuple[str, ...]


class Continuation(NamedTuple):
    """Tokens to score, `target`, behind their prompt."""

    ids: list[int]
    target: list[int]


class LocalClient:
    def __init__(self, settings: LocalClientSettings, device: str) -> None:
        self.settings = settings
        self.model, tokenizer = _load(settings, device)
        config, stops = self.model.config, self.model.generation_config.eos_token_id
        self._is_decoder = not config.is_encoder_decoder
        self.format = LocalFormat(
            tokenizer, self._is_decoder, stops if isinstance(stops, list) else [stops]
        )
        self._pad = self.format.end if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        limit = getattr(config.get_text_config(), "max_position_embeddings", None)
        self.window = settings.context_tokens or limit or USUAL_WINDOW
        if limit and self.window > limit:
            raise InputError(
                f"context_tokens is {self.window}, and {settings.backbone} takes {limit}"
            )
        if settings.output_tokens > self.window // 2:
            raise InputError(
                f"output_tokens must be at most half of the window, {self.window} tokens"
            )
        self._limit = BatchLimit(settings.inference_batch)
        reuse_freed_memory()

    @property
    def parameter_count(self) -> int:
        return self.model.num_parameters()

    def room(self, reserved: int) -> int:
        """The most tokens of a prompt that leaves `reserved` for its response."""
        return self.window - reserved if self._is_decoder else self.window

    def complete(self, requests: Sequence[Request]) -> list[Prediction]:
        return self._batched(self._generate, requests)

    def nll(self, pairs: Sequence[Continuation]) -> list[float]:
        """A target of over half the window is scored whole, through a window that slides."""
        pieces = list(map(self._within_window, pairs))
        found = iter(self._batched(self._nll, [piece for own in pieces for piece in own]))
        return [sum(islice(found, len(own))) for own in pieces]

    def _within_window(self, pair: Continuation) -> list[Continuation]:
        (prompt, target), step = pair, self.window // 2
        if not self._is_decoder:
            return [pair]
        parts = [(start, target[start : start + step]) for start in range(0, len(target), step)]
        return [
            Continuation((prompt + target[:n])[len(part) - self.window :], part)
            for n, part in parts
        ]

    def _generate(self, requests: Sequence[Request]) -> list[Prediction]:
        ids, mask = self._padded([each.ids for each in requests], left=self._is_decoder)
        own = self.model.generation_config
        # Plain greedy decoding, whatever sampling the checkpoint suggests.
        self.model.generation_config = transformers.GenerationConfig(
            do_sample=False,
            max_new_tokens=self.settings.output_tokens,
            min_new_tokens=1,
            eos_token_id=self.format.stops,
            pad_token_id=self._pad,
            decoder_start_token_id=own.decoder_start_token_id,
        )
        written = self.model.generate(input_ids=ids, attention_mask=mask)
        stops, predictions = set(self.format.stops), []
        for request, row in zip(
            requests, written[:, ids.shape[1] if self._is_decoder else 1 :].tolist(), strict=True
        ):
            length = next((n for n, token in enumerate(row, 1) if token in stops), None)
            text, flags = self.format.answer(request.ids, row[:length])
            if length is None:
                flags += ("hit-limit",)
            tokens = len(request.ids), length or len(row)
            predictions.append(Prediction(text, request.flags + flags, tokens=tokens))
        return predictions

    def _nll(self, pieces: Sequence[Continuation]) -> list[float]:
        longest = max(len(each.target) for each in pieces)
        words = len(self.format.subwords.tokenizer)
        if len(pieces) > 1 and len(pieces) * longest * words > _LOGITS_A_BATCH:
            return self._nll(pieces[: len(pieces) // 2]) + self._nll(pieces[len(pieces) // 2 :])
        gold, counted = self._padded([each.target for each in pieces], left=self._is_decoder)
        if self._is_decoder:
            ids, mask = self._padded([(each.ids + each.target)[:-1] for each in pieces], left=True)
            extras = {"position_ids": (mask.cumsum(1) - 1).clamp(min=0), "logits_to_keep": longest}
            known = inspect.signature(self.model.forward).parameters
            arguments = {name: value for name, value in extras.items() if name in known}
        else:
            ids, mask = self._padded([each.ids for each in pieces], left=False)
            arguments = {"labels": gold}
        logits = self.model(input_ids=ids, attention_mask=mask, use_cache=False, **arguments).logits
        picked = logits[:, -longest:].float().log_softmax(-1).gather(-1, gold[..., None])[..., 0]
        return (-picked.double().where(counted.bool(), 0).sum(1)).tolist()

    def _padded(self, rows: Sequence[list[int]], left: bool) -> tuple[Tensor, Tensor]:
        ids, mask = (
            torch.nn.utils.rnn.pad_sequence(each, True, value, "left" if left else "right").to(
                self.model.device
            )
            for each, value in (
                ([torch.tensor(row) for row in rows], self._pad),
                ([torch.ones(len(row), dtype=torch.long) for row in rows], 0),
            )
        )
        return ids, mask

    def _batched(
        self, work: Callable[[Sequence[Item]], list[Output]], items: Sequence[Item]
    ) -> list[Output]:
        """Longest first, so that little is padded and a lack of memory shows at once."""
        room = _TOKENS_A_BATCH[self.model.device.type]
        with running(self.model.device):
            return self._limit.apply(
                work, items, lambda item: -len(item.ids), lambda item: max(room // len(item.ids), 1)
            )


@contextmanager
def running(device: torch.device) -> Iterator[None]:
    with (
        torch.inference_mode(),
        quietly(),
        chosen_kernels(),
        without_hub_kernels(),
        fast_linear_layers(device),
    ):
        yield


def _load(settings: LocalClientSettings, device: str) -> tuple[Any, Any]:
    folder = backbone_files.fetch(settings.backbone)
    try:
        with quietly():
            generates = load_config(folder).is_encoder_decoder
            kind: Any = (
                transformers.AutoModelForSeq2SeqLM
                if generates
                else transformers.AutoModelForCausalLM
            )
            model, report = load_weights(kind, folder, dtype=settings.precision)
            tokenizer = load_tokenizer(folder)
    except Exception as error:
        raise InputError(f"{settings.backbone} does not load: {describe(error)[:300]}") from error
    if report["missing_keys"]:
        lost = name_some(sorted(report["missing_keys"]))
        raise InputError(f"{settings.backbone} is not a whole language model: it lacks {lost}")
    if tokenizer.eos_token_id is None and model.generation_config.eos_token_id is None:
        raise InputError(f"{settings.backbone} has no end token, so it is not a model that writes")
    return model.to(device).eval(), tokenizer
