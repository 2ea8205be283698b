"""One chat completion through the official client: its retries, and keeping the key secret."""

import json
import random
import re
import threading
from typing import Any

import openai

from harness.client import keys
from harness.client.refusals import UNSUPPORTED, Refusal
from harness.client.replies import Reply
from harness.client.settings import EndpointClientSettings
from harness.credentials import scrubbed
from harness.errors import HarnessError, describe
from harness.records import Messages, Prediction

_LONGEST_WAIT = 60
# OpenAI's newer models take only the first name, and many other servers only the second.
_LIMIT_NAMES = ("max_completion_tokens", "max_tokens")
# Without output_tokens, this stops a model that loops. It gives way to reasoning, and to a prompt.
_USUAL_LIMIT = 2048
_RANGE = re.compile(r"too (large|high)|at most|maximum|less than|between|range|<=", re.IGNORECASE)


class TooLong(Exception):
    """The prompt does not fit the endpoint's window."""


class _Passing(Exception):
    """A failure that another try may not meet. `wait` is what the server asked for."""

    def __init__(self, why: str, wait: float = 0) -> None:
        super().__init__(why)
        self.wait = wait


class _Refused(Exception):
    def __init__(self, refusal: Refusal, wait: float = 0) -> None:
        self.refusal, self.wait = refusal, wait


class EndpointClient:
    def __init__(self, settings: EndpointClientSettings) -> None:
        self._settings, self.stopping = settings, threading.Event()
        self._key = keys.read_key(settings)
        # The client's own retries would miss empty and cut-off replies, so all are done here.
        self._client = openai.OpenAI(
            api_key=self._key or "none",
            base_url=settings.base_url,
            timeout=settings.timeout,
            max_retries=0,
        )
        self._headers: dict[str, Any] = {}
        if not keys.is_the_accounts(settings.base_url):
            self._headers = dict.fromkeys(keys.account_headers(), openai.Omit())
            self._headers["Authorization"] = f"Bearer {self._key or 'none'}"
        self._limit_names = _LIMIT_NAMES[:: 1 if keys.is_openai(settings.base_url) else -1]
        # Fields that the endpoint has refused, which no later request has.
        self._refused: set[str] = set()

    def complete(self, messages: Messages) -> Prediction:
        """Its tokens include those of any tries that were billed and thrown away."""
        settings, spent, why = self._settings, [0, 0], "the run was stopped"
        for attempt in range(settings.retries + 1):
            if self.stopping.is_set():
                break
            try:
                text, flags = self._answer(messages, spent)
                return Prediction(self._without_key(text), flags, tokens=(spent[0], spent[1]))
            except _Passing as failure:
                why, wait = str(failure), settings.backoff * 2**attempt * random.uniform(0.5, 1)
                if attempt < settings.retries:
                    self.stopping.wait(min(max(wait, failure.wait), _LONGEST_WAIT))
        raise HarnessError(
            f"no answer from {settings.address} in {settings.retries + 1} tries ({why}); "
            "repeat the command to go on from here"
        )

    def _answer(self, messages: Messages, spent: list[int]) -> tuple[str, tuple[str, ...]]:
        """One try, in which the request is changed for as long as the endpoint's reply asks it."""
        asked = self._settings.output_tokens
        limit: int | None = asked or _USUAL_LIMIT
        while True:
            fields = self._optional_fields(limit)
            has_own_limit = not asked and not fields.keys().isdisjoint(_LIMIT_NAMES)
            try:
                reply = self._send(messages, fields, spent)
            except _Refused as error:
                cause = error.refusal.cause(fields)
                if cause == "filtered":
                    return "", ("filtered",)
                if cause == "too long" and has_own_limit:
                    limit = None
                else:
                    self._give_way(error, fields)
                continue
            if not (has_own_limit and reply.is_cut and (reply.reasoned or not reply.text)):
                return self._text(reply), reply.flags + self._left_out(fields)
            limit = None

    def _optional_fields(self, limit: int | None) -> dict[str, Any]:
        name = next((each for each in self._limit_names if each not in self._refused), None)
        fields = {name: limit, "temperature": self._settings.temperature}
        return {k: v for k, v in fields.items() if k and v is not None and k not in self._refused}

    def _left_out(self, sent: dict[str, Any]) -> tuple[str, ...]:
        flags = []
        if self._settings.temperature is not None and "temperature" not in sent:
            flags.append("no-temperature")
        if self._settings.output_tokens and sent.keys().isdisjoint(_LIMIT_NAMES):
            flags.append("no-limit")
        return tuple(flags)

    def _send(self, messages: Any, fields: dict[str, Any], spent: list[int]) -> Reply:
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._settings.name,
                messages=messages,
                extra_body=fields | self._settings.request_body(),
                extra_headers=self._headers,
            )
            body = json.loads(response.text)
        except openai.APIStatusError as error:
            asked = error.response.headers.get("retry-after", "")
            wait = float(asked) if re.fullmatch(r"[0-9]+(\.[0-9]+)?", asked) else 0
            raise _Refused(Refusal.of(error.status_code, error.body), wait) from None
        except (openai.APIError, ValueError) as error:
            raise _Passing(self._quoted(describe(error))) from None
        try:
            for place, name in enumerate(("prompt_tokens", "completion_tokens")):
                spent[place] += int((body.get("usage") or {}).get(name) or 0)
            if body.get("error"):
                raise _Refused(Refusal.of(200, body["error"]))
            return Reply.of(body)
        except (AttributeError, LookupError, TypeError, ValueError):
            raise _Passing("the reply is not a chat completion") from None

    def _give_way(self, error: _Refused, fields: dict[str, Any]) -> None:
        """Leave out the field that was refused, or else raise what the refusal calls for."""
        settings, refusal = self._settings, error.refusal
        cause, said = refusal.cause(fields), self._quoted(refusal.said)
        if cause == "passing":
            raise _Passing(f"HTTP {refusal.status}: {said}", error.wait) from None
        if cause == "too long":
            raise TooLong from None
        if cause == "field" and (name := refusal.field(fields)):
            chosen = settings.temperature if name == "temperature" else settings.output_tokens
            # A user's value that is merely out of range is reported to them, and not dropped.
            out_of_range = chosen and _RANGE.search(said) and not UNSUPPORTED.search(said)
            if not out_of_range:
                self._refused.add(name)
                return
        variable = settings.key_variable
        if cause == "quota":
            remedy = "the account is out of quota or credit; add some, and repeat the command"
        elif cause == "model" or (refusal.status == 403 and variable):
            remedy = (
                f"check the name {settings.name}, and that the account has access to that model"
            )
        elif refusal.status in (401, 403) and not variable:
            remedy = "no key was sent; name the variable that holds one with key_variable=NAME"
        elif cause == "key":
            # Its message quotes part of the key.
            remedy, said = f"check the key in {variable}", "not authorised"
        elif refusal.status == 404:
            remedy = f"check base_url, which usually ends in /v1, and the name {settings.name}"
        else:
            remedy = "check the model's settings"
        raise HarnessError(
            f"the endpoint refused the request, with HTTP {refusal.status} ({said}): {remedy}"
        ) from None

    def _text(self, reply: Reply) -> str:
        if reply.reason in ("error", "abort"):
            raise _Passing(f"the reply was cut off: its finish_reason is {reply.reason}")
        if reply.text or reply.is_refused or reply.is_filtered:
            return reply.text or reply.refusal
        if reply.reasoned and not (reply.is_cut and self._settings.output_tokens):
            return ""  # it had all the room there is, and would say no more on another try
        if reply.is_cut:
            raise HarnessError(
                "the model reached output_tokens before it wrote any answer; raise it, "
                "or have the model reason less"
            )
        raise _Passing(f"the reply was empty, with the finish_reason {self._quoted(reply.reason)}")

    def _quoted(self, text: str) -> str:
        return scrubbed(re.sub(r"\bsk-[\w*.-]+", "[key]", self._without_key(text)))[:300]

    def _without_key(self, text: str) -> str:
        # A short key, such as the "none" that local servers are given, is also a word.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text
