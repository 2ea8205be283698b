"""`hf:NAME`: a language model on this machine, prompted with the dialogue and its documents."""

from collections.abc import Sequence

from baselines.chat.prompts import Material, Prompt
from baselines.chat.settings import LocalSettings
from harness.client.local import Continuation, LocalClient, Request
from harness.records import Context, Likelihood, Prediction


class LocalChatModel(LocalClient):
    settings: LocalSettings

    def __init__(self, settings: LocalSettings, device: str) -> None:
        self.prompt = Prompt(settings.prompt)
        super().__init__(settings, device)

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        return self.complete([self.request(each, self.settings.output_tokens) for each in contexts])

    def likelihood(
        self, contexts: Sequence[Context], references: Sequence[str]
    ) -> list[Likelihood]:
        pairs = [
            Continuation(self.request(context, min(len(target), self.window // 2)).ids, target)
            for context, target in zip(contexts, map(self.format.response, references), strict=True)
        ]
        subwords = self.format.subwords
        return [
            Likelihood(nll, len(target), subwords.signature, subwords.unknown(target))
            for nll, (_, target) in zip(self.nll(pairs), pairs, strict=True)
        ]

    def request(self, context: Context, reserved: int) -> Request:
        """A prompt that leaves room for `reserved` tokens."""
        material, room = Material.of(context, self.settings.passages), self.room(reserved)
        messages, flags = self.prompt.fitted(material, lambda m: len(self.format.prompt(m)) <= room)
        return Request(self.format.prompt(messages), flags)
