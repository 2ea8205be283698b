"""How likely a local model finds each of a few replies to one prompt."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers.cache_utils import DynamicCache, DynamicLayer

from harness.client.local import Continuation, LocalClient, running
from harness.client.settings import LocalClientSettings
from harness.engine import backbone_files
from harness.engine.devices import choose_device, inference_precision, training_precision
from harness.files import hash_value
from harness.records import Messages

# Attention after a cache needs a mask, which is slower, so a short beginning is computed again.
_LEAST_REUSED = 0.25


class ChoiceScorer:
    """It keeps the keys and values of the last prompt, and computes only what the next changes."""

    def __init__(self, settings: LocalClientSettings, device: str) -> None:
        device = choose_device(device)
        usual = inference_precision(device, training_precision(device, "auto"))
        precision = backbone_files.safe_precision([settings.backbone], settings.precision, usual)
        self._client = LocalClient(settings.model_copy(update={"precision": precision}), device)
        self.window = self._client.window
        self._cache: Any = None
        self._cached: list[int] = []
        self._known: dict[str, list[float] | None] = {}
        config = self._client.model.config
        # A sliding window or a recurrent state cannot be taken back to an earlier token.
        self._rewinds = not config.is_encoder_decoder and all(
            type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers
        )

    def probabilities(self, messages: Messages, replies: Sequence[str]) -> list[float] | None:
        """They add up to 1 over the replies. None where the prompt does not fit the window."""
        if (name := hash_value([messages, replies])) not in self._known:
            self._known[name] = self._probabilities(messages, replies)
        return self._known[name]

    def _probabilities(self, messages: Messages, replies: Sequence[str]) -> list[float] | None:
        client = self._client
        prompt, targets = client.format.prompt(messages), self._targets(replies)
        if len(prompt) > client.room(max(map(len, targets))):
            return None
        if self._rewinds:
            shared = _shared_length(targets)
            start, rests = prompt + targets[0][:shared], [each[shared:] for each in targets]
            with running(client.model.device):
                found = self._log_probabilities(start, rests)
        else:
            found = [-nll for nll in client.nll([Continuation(prompt, each) for each in targets])]
        return torch.tensor(found, dtype=torch.float64).softmax(0).tolist()

    def _targets(self, replies: Sequence[str]) -> list[list[int]]:
        """With the end token only where one starts another, as 1 does 10."""
        ended = list(map(self._client.format.response, replies))
        bare = [each[:-1] for each in ended]
        nested = any(a is not b and a == b[: len(a)] for a in bare for b in bare)
        return ended if nested else bare

    def _log_probabilities(self, prompt: list[int], targets: list[list[int]]) -> list[float]:
        paths = sorted({tuple(each[:n]) for each in targets for n in range(len(each))})
        after = {path: self._next_token([*prompt, *path]) for path in paths}
        return [
            sum(float(after[tuple(each[:n])][token]) for n, token in enumerate(each))
            for each in targets
        ]

    def _next_token(self, ids: list[int]) -> torch.Tensor:
        """Log-probabilities, [vocabulary]."""
        model, kept = self._client.model, _shared_length([self._cached, ids[:-1]])
        if kept < _LEAST_REUSED * len(ids):
            self._cache, kept = DynamicCache(config=model.config), 0
        elif kept < len(self._cached):
            self._cache.crop(kept - len(self._cached))
        self._cached = []  # a failure would leave the layers at different lengths
        new = torch.tensor([ids[kept:]], device=model.device)
        # Releases of transformers differ in their name for the cache.
        known = inspect.signature(model.forward).parameters
        arguments = {"cache" if "cache" in known else "past_key_values": self._cache}
        if "logits_to_keep" in known:
            arguments["logits_to_keep"] = 1
        found = model(input_ids=new, use_cache=True, **arguments)
        self._cached = ids
        return found.logits[0, -1].float().log_softmax(-1).cpu()


def _shared_length(rows: list[list[int]]) -> int:
    columns = enumerate(zip(*rows, strict=False))
    return next((n for n, column in columns if len(set(column)) > 1), min(map(len, rows)))
