"""A causal or instruction-tuned Hugging Face model, run here in batches."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import torch
import transformers

from harness.client.local_format import LocalFormat
from harness.client.local_padded import TOKENS_A_BATCH, PaddedRunner
from harness.client.local_runner import Continuation, Runner, Stopping
from harness.client.local_tree import TreeRunner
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
from harness.engine.packed_linear import pack_linear_layers
from harness.engine.transfers import to_host
from harness.engine.tree_attention import takes_trees
from harness.errors import InputError, describe, name_some
from harness.records import Prediction


class Request(NamedTuple):
    ids: list[int]
    flags: tuple[str, ...]


class LocalClient:
    def __init__(self, settings: LocalClientSettings, device: str) -> None:
        self.settings = settings
        self.model, tokenizer = _load(settings, device)
        config, own = self.model.config, self.model.generation_config
        stops = own.eos_token_id
        # Plain greedy decoding, whatever sampling or penalties the checkpoint suggests.
        self.model.generation_config = transformers.GenerationConfig(
            eos_token_id=stops, decoder_start_token_id=own.decoder_start_token_id
        )
        self._is_decoder = not config.is_encoder_decoder
        self.format = LocalFormat(
            tokenizer, self._is_decoder, stops if isinstance(stops, list) else [stops]
        )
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
        pad = self.format.end if tokenizer.pad_token_id is None else tokenizer.pad_token_id
        self.runner: Runner = (
            TreeRunner(self.model)
            if takes_trees(config, self.window)
            else PaddedRunner(self.model, pad, len(tokenizer))
        )
        self.parameter_count: int = self.model.num_parameters()
        self._limit = BatchLimit(settings.inference_batch)
        reuse_freed_memory()

    def room(self, reserved: int) -> int:
        """The most tokens of a prompt that leaves `reserved` for its response."""
        return self.window - reserved if self._is_decoder else self.window

    def complete(self, requests: Sequence[Request]) -> list[Prediction]:
        stopping = Stopping(self.format.stops, self.settings.output_tokens)
        found: dict[int, Prediction] = {}

        def write_the_rest(rows: int) -> None:
            left = [place for place in range(len(requests)) if place not in found]
            for n, written in self.runner.write([requests[e].ids for e in left], stopping, rows):
                found[left[n]] = self._prediction(requests[left[n]], written)

        with self._predicting():
            self._limit.fit(write_the_rest)
        return [found[place] for place in range(len(requests))]

    def _prediction(self, request: Request, written: list[int]) -> Prediction:
        text, flags = self.format.answer(request.ids, written)
        if written[-1] not in self.format.stops:
            flags += ("hit-limit",)
        return Prediction(text, request.flags + flags, tokens=(len(request.ids), len(written)))

    def nll(self, pairs: Sequence[Continuation], remember: bool = False) -> list[float]:
        """With `remember`, the next call computes a prompt only from where it leaves the last."""
        by_pair = list(map(self.within_window, pairs))
        found: dict[int, float] = {}
        pieces = [piece for own in by_pair for piece in own]

        def score_the_rest(rows: int) -> None:
            left = [place for place in range(len(pieces)) if place not in found]
            tokens = TOKENS_A_BATCH[self.model.device.type]
            for batch in self.runner.batches([pieces[place] for place in left], rows, tokens):
                own = [pieces[left[n]] for n in batch]
                (losses,) = to_host(self.runner.token_nll(own))
                parts = losses.double().split([len(each.target) for each in own])
                found.update((left[n], float(e.sum())) for n, e in zip(batch, parts, strict=True))

        with self._predicting():
            self._limit.fit(score_the_rest)
        if not remember:
            self.runner.forget()
        sums = (found[place] for place in range(len(pieces)))
        return [sum(islice(sums, len(own))) for own in by_pair]

    def _predicting(self) -> AbstractContextManager[None]:
        return running(self.model.device, self._packed)

    @cached_property
    def _packed(self) -> bool:
        """Not before the first prediction, since a model may first be trained or given adapters.

        An architecture that we have not tested might read a layer's weight by itself.
        """
        return isinstance(self.runner, TreeRunner) and pack_linear_layers(self.model)

    def within_window(self, pair: Continuation) -> list[Continuation]:
        """A target of over half the window is scored whole, through a window that slides."""
        (prompt, target), step = pair, self.window // 2
        if not self._is_decoder:
            return [pair]
        parts = [(start, target[start : start + step]) for start in range(0, len(target), step)]
        return [
            Continuation((prompt + target[:n])[len(part) - self.window :], part)
            for n, part in parts
        ]


@contextmanager
def running(device: torch.device, packed: bool) -> Iterator[None]:
    with (
        torch.inference_mode(),
        quietly(),
        chosen_kernels(),
        without_hub_kernels(),
        nullcontext() if packed else fast_linear_layers(device),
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
    if (tokenizer.eos_token_id or 0) >= model.get_input_embeddings().num_embeddings:
        raise InputError(f"{settings.backbone} has no weights for its tokeniser's end token")
    return model.to(device).eval(), tokenizer
