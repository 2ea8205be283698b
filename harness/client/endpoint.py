"""One chat completion through the official client, giving way to what the endpoint refuses."""

import json
import re
import threading
from dataclasses import replace
from typing import Any, NamedTuple

import openai

from harness.client import keys
from harness.client.contexts import ContextReader
from harness.client.refusals import UNSUPPORTED, Refusal
from harness.client.replies import Reply, token_counts
from harness.client.retries import PassingFailure, asked_wait, retried
from harness.client.secrets import Secrets, check_redirect
from harness.client.settings import EndpointClientSettings
from harness.errors import HarnessError, describe
from harness.records import Messages, Prediction

_Spent = list[tuple[int, int] | None]

# OpenAI's newer models take only the first name, and many other servers only the second.
_LIMIT_NAMES = ("max_completion_tokens", "max_tokens")
# Without output_tokens, this stops a model that loops. It gives way to reasoning, and to a prompt.
_USUAL_LIMIT = 2048
_RANGE = re.compile(r"too (large|high)|at most|maximum|less than|between|range|<=", re.IGNORECASE)


class TooLong(Exception):
    """The prompt does not fit the endpoint's window."""


class _Completion(NamedTuple):
    reply: Reply
    body: Any
    seconds: float


class _Refused(Exception):
    def __init__(self, refusal: Refusal, wait: float = 0) -> None:
        self.refusal, self.wait = refusal, wait


class EndpointClient:
    def __init__(self, settings: EndpointClientSettings) -> None:
        self._settings, self.stopping = settings, threading.Event()
        self._secrets = Secrets()
        self.contexts = ContextReader(settings, self._secrets, usual=None)
        key = self._secrets.key(settings.key_variable) or "none"
        # The client's own retries would miss empty and cut-off replies, so all are done here.
        self._client = openai.OpenAI(
            api_key=key,
            base_url=settings.base_url,
            timeout=settings.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(event_hooks={"response": [check_redirect]}),
        )
        self._headers: dict[str, Any] = {}
        if not keys.is_the_accounts(settings.base_url):
            self._headers = dict.fromkeys(keys.account_headers(), openai.Omit())
            self._headers["Authorization"] = f"Bearer {key}"
        self._limit_names = _LIMIT_NAMES[:: 1 if keys.is_openai(settings.base_url) else -1]
        # Fields that the endpoint has refused, which no later request has.
        self._refused: set[str] = set()

    def complete(self, messages: Messages) -> Prediction:
        """Its tokens include those of any tries that were billed and thrown away."""
        spent: _Spent = []
        found = retried(lambda: self._answer(messages, spent), self._settings, self.stopping)
        counts = [each for each in spent if each]
        if not (counts and spent[-1]):  # an endpoint that does not count has not said 0
            return found
        return replace(found, tokens=(sum(n for n, _ in counts), sum(n for _, n in counts)))

    def _answer(self, messages: Messages, spent: _Spent) -> Prediction:
        """One try, in which the request is changed for as long as the endpoint's reply asks it."""
        asked = self._settings.output_tokens
        limit: int | None = asked or _USUAL_LIMIT
        while True:
            fields = self._optional_fields(limit)
            has_own_limit = not asked and not fields.keys().isdisjoint(_LIMIT_NAMES)
            try:
                reply, body, seconds = self._send(messages, fields, spent)
            except _Refused as error:
                cause = error.refusal.cause(fields)
                if cause == "filtered":
                    return Prediction("", ("filtered",))
                if cause == "too long" and has_own_limit:
                    limit = None
                else:
                    self._give_way(error, fields)
                continue
            if not (has_own_limit and reply.is_cut and (reply.reasoned or not reply.text)):
                return Prediction(
                    self._secrets.without_keys(self._text(reply)),
                    reply.flags + self._left_out(fields),
                    contexts=self.contexts.read([body]),
                    seconds=seconds,
                )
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

    def _send(self, messages: Any, fields: dict[str, Any], spent: _Spent) -> _Completion:
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._settings.name,
                messages=messages,
                extra_body=fields | self._settings.request_body(),
                extra_headers=self._headers,
            )
            body = json.loads(response.text)
        except openai.APIStatusError as error:
            wait = asked_wait(error.response.headers)
            raise _Refused(Refusal.of(error.status_code, error.body), wait) from None
        except (openai.APIError, ValueError, RecursionError) as error:
            if isinstance(error.__cause__, HarnessError):
                raise error.__cause__ from None
            raise PassingFailure(self._secrets.quoted(describe(error))) from None
        try:
            usage = body.get("usage") or {}
            read, written = (usage.get(n) or 0 for n in ("prompt_tokens", "completion_tokens"))
            spent.append(token_counts(read, written) if read or written else None)
            if body.get("error"):
                raise _Refused(Refusal.of(200, body["error"]))
            return _Completion(Reply.of(body), body, response.elapsed.total_seconds())
        except (AttributeError, LookupError, TypeError, ValueError):
            raise PassingFailure("the reply is not a chat completion") from None

    def _give_way(self, error: _Refused, fields: dict[str, Any]) -> None:
        """Leave out the field that was refused, or else raise what the refusal calls for."""
        settings, refusal = self._settings, error.refusal
        cause, said = refusal.cause(fields), self._secrets.quoted(refusal.said)
        if cause == "passing":
            raise PassingFailure(f"HTTP {refusal.status}: {said}", error.wait) from None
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
            raise PassingFailure(f"the reply was cut off: its finish_reason is {reply.reason}")
        if reply.text or reply.is_refused or reply.is_filtered:
            return reply.text or reply.refusal
        if reply.reasoned and not (reply.is_cut and self._settings.output_tokens):
            return ""  # it had all the room there is, and would say no more on another try
        if reply.is_cut:
            raise HarnessError(
                "the model reached output_tokens before it wrote any answer; raise it, "
                "or have the model reason less"
            )
        raise PassingFailure(
            f"the reply was empty, with the finish_reason {self._secrets.quoted(reply.reason)}"
        )
