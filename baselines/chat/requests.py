"""One chat completion through the official client: its retries, and keeping the key secret."""

import os
import random
import re
import threading
from typing import Any
from urllib.parse import urlsplit

import openai

from baselines.chat.prompts import Messages
from baselines.chat.settings import EndpointSettings
from harness.errors import HarnessError, InputError, describe
from harness.records import Prediction

_OPENAI_HOST = "api.openai.com"
_PASSING_STATUSES = (408, 409, 429)
_LONGEST_WAIT = 60
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|maximum (context|model) len|(prompt|input) is too long",
    re.IGNORECASE,
)


class TooLong(Exception):
    """The prompt does not fit the endpoint's window."""


class _Passing(Exception):
    """A failure that another try may not meet. `wait` is what the server asked for."""

    def __init__(self, why: str, wait: float = 0) -> None:
        super().__init__(why)
        self.wait = wait


class Requester:
    def __init__(self, settings: EndpointSettings) -> None:
        self._settings, self.stopping = settings, threading.Event()
        self._key = os.environ.get(settings.key_variable, "").strip()
        is_openai = urlsplit(settings.base_url).hostname == _OPENAI_HOST
        if not self._key and (is_openai or settings.key_variable != "OPENAI_API_KEY"):
            raise InputError(f"put the key in the environment variable {settings.key_variable}")
        if not re.fullmatch(r"[!-~]*", self._key):
            raise InputError(
                f"{settings.key_variable} holds a space or a character that no key has"
            )
        # The client's own retries would miss empty and cut-off replies, so all are done here.
        self._client = openai.OpenAI(
            api_key=self._key or "none",
            base_url=settings.base_url,
            timeout=settings.timeout,
            max_retries=0,
        )
        # OpenAI's newer models take only the new name, and many other servers only the old one.
        limit = "max_completion_tokens" if is_openai else "max_tokens"
        self._options: dict[str, Any] = {"model": settings.name, limit: settings.output_tokens}
        if settings.temperature is not None:
            self._options["temperature"] = settings.temperature

    def complete(self, messages: Messages) -> Prediction:
        """Its tokens include those of any tries that were billed and thrown away."""
        settings, spent, why = self._settings, [0, 0], "the run was stopped"
        for attempt in range(settings.retries + 1):
            if self.stopping.is_set():
                break
            try:
                text, flags = self._read(self._send(messages), spent)
                return Prediction(self._secret(text), flags, tokens=(spent[0], spent[1]))
            except _Passing as failure:
                why, wait = str(failure), settings.backoff * 2**attempt * random.uniform(0.5, 1)
                if attempt < settings.retries:
                    self.stopping.wait(min(max(wait, failure.wait), _LONGEST_WAIT))
        raise HarnessError(
            f"no answer from {settings.base_url} in {settings.retries + 1} tries ({why}); "
            "repeat the command to go on from here"
        )

    def _send(self, messages: Any) -> Any:
        try:
            return self._client.chat.completions.create(messages=messages, **self._options)
        except openai.APIStatusError as error:
            status, said = error.status_code, self._secret(error.message)[:300]
            if (status in _PASSING_STATUSES or status >= 500) and "insufficient_quota" not in said:
                asked = error.response.headers.get("retry-after", "")
                wait = float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else 0
                raise _Passing(f"HTTP {status}: {said}", wait) from None
            if status == 413 or _TOO_LONG.search(said):
                raise TooLong from None
            if status in (401, 403):  # whose message quotes part of the key
                said = f"check the key in {self._settings.key_variable}"
            raise HarnessError(
                f"the endpoint refused the request, with HTTP {status}: {said}"
            ) from None
        except (openai.APIError, ValueError) as error:
            raise _Passing(self._secret(describe(error))[:300]) from None

    def _read(self, reply: Any, spent: list[int]) -> tuple[str, tuple[str, ...]]:
        try:
            for place, name in enumerate(("prompt_tokens", "completion_tokens")):
                spent[place] += int(getattr(reply.usage, name, 0) or 0)
            message, reason = reply.choices[0].message, reply.choices[0].finish_reason
            text, refusal = (
                each.encode(errors="replace").decode().strip()
                for each in (message.content or "", message.refusal or "")
            )
        except (AttributeError, IndexError, TypeError, ValueError):
            raise _Passing("the reply is not a chat completion") from None
        if reason in ("error", "abort"):
            raise _Passing(f"the reply was cut off: its finish_reason is {reason}")
        if text or refusal:
            flags = {
                "hit-limit": reason == "length",
                "filtered": reason == "content_filter",
                "refused": not text,
            }
            return text or refusal, tuple(flag for flag, happened in flags.items() if happened)
        if reason == "length":
            raise HarnessError("the model reached output_tokens before it wrote any text; raise it")
        raise _Passing(
            f"the reply was empty, with the finish_reason {self._secret(str(reason))[:40]}"
        )

    def _secret(self, text: str) -> str:
        # A short key, such as the "none" that local servers are given, is also a word.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
