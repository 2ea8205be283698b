"""`hf:NAME`: a causal or instruction-tuned Hugging Face model, run here in batches."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import torch
import transformers
from torch import Tensor

from baselines.chat.local_format import LocalFormat
from baselines.chat.prompts import Material, Prompt
from baselines.chat.settings import USUAL_WINDOW, LocalSettings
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
from harness.records import Context, Likelihood, Prediction
from harness.systems import backbones

Item = TypeVar("Item", "Request", "Piece")
Output = TypeVar("Output")

_TOKENS_A_BATCH = {"cpu": 8192, "cuda": 65536}
_LOGITS_A_BATCH = 1 << 27


class Request(NamedTuple):
    ids: list[int]
    flags: tuple[str, ...]


class Piece(NamedTuple):
    """Tokens to score, `target`, behind their prompt."""

    ids: list[int]
    target: list[int]


class LocalChatModel:
    def __init__(self, settings: LocalSettings, device: str) -> None:
        self.settings, self.prompt = settings, Prompt(settings.prompt)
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

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        requests = [self.request(each, self.settings.output_tokens) for each in contexts]
        return self._batched(self._generate, requests)

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        targets = list(map(self.format.response, references))
        pieces = list(map(self._pieces, contexts, targets))
        nll = iter(self._batched(self._nll, [piece for own in pieces for piece in own]))
        subwords = self.format.subwords
        return [
            Likelihood(
                sum(next(nll) for _ in own), len(ids), subwords.signature, subwords.unknown(ids)
            )
            for own, ids in zip(pieces, targets, strict=True)
        ]

    def request(self, context: Context, reserved: int) -> Request:
        """A prompt that leaves room for `reserved` tokens."""
        room = self.window - reserved * self._is_decoder
        material = Material.of(context, self.settings.passages)
        messages, flags = self.prompt.fitted(material, lambda m: len(self.format.prompt(m)) <= room)
        return Request(self.format.prompt(messages), flags)

    def _pieces(self, context: Context, target: list[int]) -> list[Piece]:
        """A reference of over half the window is scored whole, through a window that slides."""
        step = self.window // 2
        prompt = self.request(context, min(len(target), step)).ids
        if not self._is_decoder:
            return [Piece(prompt, target)]
        parts = [(start, target[start : start + step]) for start in range(0, len(target), step)]
        return [Piece((prompt + target[:n])[len(part) - self.window :], part) for n, part in parts]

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

    def _nll(self, pieces: Sequence[Piece]) -> list[float]:
        longest, words = (
            max(len(each.target) for each in pieces),
            len(self.format.subwords.tokenizer),
        )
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
        with (
            torch.inference_mode(),
            quietly(),
            chosen_kernels(),
            without_hub_kernels(),
            fast_linear_layers(self.model.device),
        ):
            return self._limit.apply(
                work, items, lambda item: -len(item.ids), lambda item: max(room // len(item.ids), 1)
            )


def _load(settings: LocalSettings, device: str) -> tuple[Any, Any]:
    folder = backbones.fetch(settings.backbone)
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
