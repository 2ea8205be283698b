"""`openai:NAME`: any OpenAI-compatible endpoint, several requests at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from baselines.chat.prompts import Material, Prompt
from baselines.chat.remote import RemoteModel
from baselines.chat.settings import EndpointSettings
from harness.client.endpoint import EndpointClient, TooLong
from harness.records import Context, Messages, Prediction

# An endpoint's tokeniser is unknown, and this errs towards too many tokens.
_BYTES_A_TOKEN = 3
_TOKENS_A_MESSAGE = 4
_SHRINK = 0.75


class EndpointChatModel(RemoteModel):
    def __init__(self, settings: EndpointSettings, device: None = None) -> None:
        self.settings, self.prompt = settings, Prompt(settings.prompt)
        self._client = EndpointClient(settings)
        super().__init__(settings.concurrency, self._client.stopping, self._client.contexts)

    def answers(self, session: Sequence[Context]) -> Iterator[Prediction]:
        return (self._complete(Material.of(each, self.settings.passages)) for each in session)

    def _complete(self, material: Material) -> Prediction:
        """If the endpoint finds the prompt too long, it is shortened and sent again."""
        settings = self.settings
        room = (
            settings.context_tokens - (settings.output_tokens or 0)
            if settings.context_tokens
            else float("inf")
        )
        while True:
            fitted = self.prompt.fitted(material, lambda m, most=room: _size(m) <= most)  # type: ignore[misc]
            try:
                reply = self._client.complete(fitted.messages)
            except TooLong:
                room = _SHRINK * _size(fitted.messages)
                continue
            # Given no passages, a service may have read its own, which only it can name.
            if self.prompt.shows_passages and material.source != "nothing":
                reply = replace(reply, contexts=self.prompt.contexts(fitted))
            return replace(reply, flags=fitted.flags + reply.flags)


def _size(messages: Messages) -> float:
    return sum(len(m["content"].encode()) / _BYTES_A_TOKEN + _TOKENS_A_MESSAGE for m in messages)
