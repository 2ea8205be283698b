"""One request to an assistant's own HTTP endpoint, and reading its reply."""

import json
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, NamedTuple

import httpx2

from harness.client.contexts import ContextReader
from harness.client.events import events_of, joined
from harness.client.paths import JsonPath, shape
from harness.client.reasoning import split_reasoning
from harness.client.refusals import Refusal
from harness.client.replies import encodable, token_counts
from harness.client.retries import PassingFailure, asked_wait, retried
from harness.client.secrets import Secrets, check_redirect
from harness.client.settings import ServiceClientSettings
from harness.client.templates import as_text
from harness.errors import HarnessError, describe
from harness.records import Prediction

_MOST_BYTES = 32 << 20
_REMEDIES = {
    401: "check the key, which key_variable=NAME or header.HEADER=NAME names",
    403: "check the key, which key_variable=NAME or header.HEADER=NAME names",
    404: "check the address",
    405: "check the address and the setting method",
}


class ServiceReply(NamedTuple):
    """`conversation` is the id that the service gave it, if the settings have a path to one."""

    prediction: Prediction
    conversation: Any = None


class ServiceClient:
    def __init__(self, settings: ServiceClientSettings) -> None:
        self._settings, self.stopping, self.secrets = settings, threading.Event(), Secrets()
        self.contexts = ContextReader(settings, self.secrets, usual="contexts")
        self.answer = JsonPath("answer", settings.answer or "answer")
        self._paths = {
            name: JsonPath(name, path)
            for name in ("conversation", "tokens_read", "tokens_written")
            if (path := getattr(settings, name))
        }
        self.shape, self._has_answered = "", False
        headers = httpx2.Headers()
        if key := self.secrets.key(settings.key_variable):
            headers["Authorization"] = f"Bearer {key}"
        for name, variable in settings.header.items():
            headers[name] = self.secrets.value(variable, name)
        self._client = httpx2.Client(
            headers=headers,
            # A session's cookie would make one conversation of them all.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
            timeout=settings.timeout,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            follow_redirects=True,
            event_hooks={"response": [check_redirect]},
        )

    def ask(self, url: str, body: Any) -> ServiceReply:
        return retried(lambda: self._try(url, body), self._settings, self.stopping)

    def _try(self, url: str, body: Any) -> ServiceReply:
        try:
            response, seconds = self._send(url, body)
        except httpx2.HTTPError as error:
            raise PassingFailure(self.secrets.quoted(describe(error))) from None
        if not response.is_success:
            self._raise_unless_filtered(response)
            return ServiceReply(Prediction("", ("filtered",)))
        events = events_of(response)
        text, reasoned = split_reasoning(encodable(self._text(events)))
        prediction = Prediction(
            self.secrets.without_keys(text),
            ("reasoning",) if reasoned else (),
            tokens=self._tokens(events),
            contexts=self.contexts.read(events),
            seconds=seconds,
        )
        return ServiceReply(prediction, self._last("conversation", events, (str, int)))

    def _send(self, url: str, body: Any) -> tuple[httpx2.Response, float]:
        """The whole reply, and the time until its last byte."""
        method = self._settings.method
        if method == "GET":
            query = {name: as_text(each) for name, each in body.items()}
            address = httpx2.URL(url).copy_merge_params(query) if query else url
            request = self._client.build_request(method, address)
        else:
            request = self._client.build_request(method, url, json=body)
        began, content = time.perf_counter(), bytearray()
        response = self._client.send(request, stream=True)
        try:
            # The library's timeout is for each read, and a stream may trickle for ever.
            for piece in response.iter_bytes():
                content += piece
                if len(content) > _MOST_BYTES:
                    raise HarnessError(f"a reply is over the limit of {_MOST_BYTES >> 20} MiB")
                if time.perf_counter() - began > self._settings.timeout:
                    raise PassingFailure("the reply did not end within the timeout")
        finally:
            response.close()
        seconds = time.perf_counter() - began
        kept = {n: v for n, v in response.headers.items() if n in ("content-type", "retry-after")}
        status = response.status_code
        return httpx2.Response(
            status, headers=kept, content=bytes(content), request=request
        ), seconds

    def _raise_unless_filtered(self, response: httpx2.Response) -> None:
        status, error = response.status_code, response.text
        with suppress(ValueError, RecursionError):
            error = json.loads(error)
        if isinstance(error, dict) and isinstance(error.get("error"), dict):
            error = error["error"]
        refusal = Refusal.of(status, error)
        cause, said = refusal.cause(()), self.secrets.quoted(refusal.said)
        if cause == "filtered":
            return
        if cause != "quota" and (cause == "passing" or status >= 500):
            raise PassingFailure(f"HTTP {status}: {said}", asked_wait(response.headers))
        remedy = _REMEDIES.get(status, "check the request, which template and request.FIELD set")
        if cause == "quota":
            remedy = "the account is out of quota or credit; add some, and repeat the command"
        if status == 401:
            said = "not authorised"  # its message may quote part of the key
        raise HarnessError(
            f"the endpoint refused the request, with HTTP {status} ({said}): {remedy}"
        )

    def _text(self, events: Sequence[Any]) -> str:
        if not events:
            raise PassingFailure("the reply was empty")
        found = [each for each in map(self.answer.search, events) if each is not None]
        if not (found or self._settings.answer):
            found = [each for each in events if isinstance(each, str)]
        # A stream that breaks off with an error has only a part of its answer.
        if (len(events) > 1 or not any(found)) and (error := _error_in(events)):
            raise PassingFailure(f"the reply has an error: {self.secrets.quoted(as_text(error))}")
        pieces = [_as_one_text(each, "" if len(events) > 1 else "\n") for each in found]
        self.shape = self.secrets.quoted(shape(events), 1000)
        if pieces and None not in pieces:
            self._has_answered = True
            return joined([each or "" for each in pieces])
        problem = f"{self.answer.name} finds no text in the reply, which is like {self.shape}"
        if self._has_answered:
            raise PassingFailure(problem)
        raise HarnessError(f"{problem}; give the answer's path as answer=PATH")

    def _tokens(self, events: Sequence[Any]) -> tuple[int, int] | None:
        read, written = (self._last(n, events, (int,)) for n in ("tokens_read", "tokens_written"))
        return None if read is None else token_counts(read, written)

    def _last(self, setting: str, events: Sequence[Any], types: tuple[type, ...]) -> Any:
        if not (path := self._paths.get(setting)):
            return None
        for found in map(path.search, reversed(events)):
            if type(found) in types:
                return found
        raise HarnessError(f"{path.name} finds nothing in the reply, which is like {self.shape}")


def _as_one_text(found: Any, between: str) -> str | None:
    """A list of texts is an answer in several messages."""
    if isinstance(found, list) and all(isinstance(each, str) for each in found):
        return between.join(found)
    return found if isinstance(found, str) else None


def _error_in(events: Sequence[Any]) -> Any:
    for event in events:
        if isinstance(event, Mapping):
            if "error" in (event.get("type"), event.get("event")):
                return event
            if event.get("error"):
                return event["error"]
    return None
