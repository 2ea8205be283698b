"""`hf:NAME`: a language model on this machine, prompted with the dialogue and its documents."""

from collections.abc import Sequence
from dataclasses import replace

from baselines.chat.prompts import Fitted, Material, Prompt
from baselines.chat.settings import LocalSettings
from harness.client.local import LocalClient, Request
from harness.client.local_runner import Continuation
from harness.records import Context, Likelihood, Prediction


class LocalChatModel(LocalClient):
    settings: LocalSettings

    def __init__(self, settings: LocalSettings, device: str) -> None:
        self.prompt = Prompt(settings.prompt)
        super().__init__(settings, device)

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        prompts = [self._fitted(each, self.settings.output_tokens) for each in contexts]
        found = self.complete(list(map(self._request, prompts)))
        return [
            replace(each, contexts=self.prompt.contexts(fitted))
            for each, fitted in zip(found, prompts, strict=True)
        ]

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        pairs = [self.continuation(*each) for each in zip(contexts, references, strict=True)]
        subwords = self.format.subwords
        return [
            Likelihood(nll, len(target), subwords.signature, subwords.unknown(target))
            for nll, (_, target) in zip(self.nll(pairs), pairs, strict=True)
        ]

    def continuation(self, context: Context, reference: str) -> Continuation:
        target = self.format.response(reference)
        return Continuation(self.request(context, min(len(target), self.window // 2)).ids, target)

    def request(self, context: Context, reserved: int) -> Request:
        """A prompt that leaves room for `reserved` tokens."""
        return self._request(self._fitted(context, reserved))

    def _fitted(self, context: Context, reserved: int) -> Fitted:
        material, room = Material.of(context, self.settings.passages), self.room(reserved)
        return self.prompt.fitted(material, lambda m: len(self.format.prompt(m)) <= room)

    def _request(self, fitted: Fitted) -> Request:
        return Request(self.format.prompt(fitted.messages), fitted.flags)
