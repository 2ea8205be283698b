"""How likely a local model finds each of a few replies to one prompt."""

from collections.abc import Sequence

import torch

from harness.client.local import LocalClient
from harness.client.local_runner import Continuation
from harness.client.settings import LocalClientSettings
from harness.engine import backbone_files
from harness.engine.devices import choose_device, inference_precision, training_precision
from harness.files import hash_value
from harness.records import Messages


class ChoiceScorer:
    """It keeps the keys and values of the last prompt, and computes only what the next changes."""

    def __init__(self, settings: LocalClientSettings, device: str) -> None:
        device = choose_device(device)
        usual = inference_precision(device, training_precision(device, "auto"))
        precision = backbone_files.safe_precision([settings.backbone], settings.precision, usual)
        self._client = LocalClient(settings.model_copy(update={"precision": precision}), device)
        self.window = self._client.window
        self._known: dict[str, list[float] | None] = {}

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
        found = client.nll([Continuation(prompt, each) for each in targets], remember=True)
        return torch.tensor(found, dtype=torch.float64).neg().softmax(0).tolist()

    def _targets(self, replies: Sequence[str]) -> list[list[int]]:
        """With the end token only where one starts another, as 1 does 10."""
        ended = list(map(self._client.format.response, replies))
        bare = [each[:-1] for each in ended]
        nested = any(a is not b and a == b[: len(a)] for a in bare for b in bare)
        return ended if nested else bare
