"""`openai:NAME`: any OpenAI-compatible endpoint, several requests at a time."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from baselines.chat.prompts import Material, Prompt
from baselines.chat.settings import EndpointSettings
from harness.client.endpoint import EndpointClient, TooLong
from harness.errors import HarnessError
from harness.journal import Journal
from harness.records import Context, Messages, Prediction

# An endpoint's tokeniser is unknown, and this errs towards too many tokens.
_BYTES_A_TOKEN = 3
_TOKENS_A_MESSAGE = 4
_SHRINK = 0.75


class EndpointChatModel:
    def __init__(self, settings: EndpointSettings, device: None = None) -> None:
        self.settings, self.prompt = settings, Prompt(settings.prompt)
        self._client = EndpointClient(settings)
        self._journal: Journal | None = None
        self._answered: dict[str, Prediction] = {}

    def keep_work_in(self, folder: Path) -> None:
        """Each answer is written down as it comes, so that none is paid for twice."""
        self._journal = Journal(folder / "answers.jsonl")
        self._answered = {
            name: Prediction(text, tuple(flags), tokens=(read, written))
            for name, text, flags, (read, written) in self._journal
        }

    def generate(self, contexts: Sequence[Context]) -> list[Prediction]:
        """One failure fails the call, once the requests under way have come back."""
        self._client.stopping.clear()
        with ThreadPoolExecutor(self.settings.concurrency) as pool:
            futures = [pool.submit(self._answer, context) for context in contexts]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:
                self._client.stopping.set()
                pool.shutdown(cancel_futures=True)
                raise
        return [future.result() for future in futures]

    def _answer(self, context: Context) -> Prediction:
        if context.id in self._answered:
            return self._answered[context.id]
        try:
            found = self._ask(Material.of(context, self.settings.passages))
        except HarnessError as error:
            raise HarnessError(f"{context.id}: {error}") from None
        if self._journal:
            self._journal.append([context.id, found.text, found.flags, found.tokens])
        return found

    def _ask(self, material: Material) -> Prediction:
        """If the endpoint finds the prompt too long, it is shortened and sent again."""
        settings = self.settings
        room = (
            settings.context_tokens - (settings.output_tokens or 0)
            if settings.context_tokens
            else float("inf")
        )
        while True:
            messages, flags = self.prompt.fitted(material, lambda m, most=room: _size(m) <= most)  # type: ignore[misc]
            try:
                reply = self._client.complete(messages)
                return Prediction(reply.text, flags + reply.flags, tokens=reply.tokens)
            except TooLong:
                room = _SHRINK * _size(messages)


def _size(messages: Messages) -> float:
    return sum(len(m["content"].encode()) / _BYTES_A_TOKEN + _TOKENS_A_MESSAGE for m in messages)
