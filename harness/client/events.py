"""A service's reply as a list of events: one if it came whole, and many if it was streamed."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

import httpx2

from harness.client.retries import PassingFailure
from harness.errors import HarnessError

_END_OF_STREAM = "[DONE]"


def events_of(response: httpx2.Response) -> list[Any]:
    """Each is JSON or a text. A server-sent event that has a name becomes `{NAME: DATA}`."""
    kind = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if kind == "text/event-stream":
        return _server_sent(response)
    text = response.text.removeprefix("\ufeff")
    if text.lstrip().startswith(("data:", "event:")):
        headers = {"content-type": "text/event-stream"}
        return _server_sent(
            httpx2.Response(200, headers=headers, text=text, request=response.request)
        )
    with suppress(ValueError):
        return [_parsed(text)]
    if not text.strip():
        raise PassingFailure("the reply was empty")
    with suppress(ValueError):
        return [_parsed(line) for line in text.split("\n") if line.strip()]
    if "json" in kind or text.lstrip().startswith("{"):
        raise PassingFailure("the reply is not valid JSON")
    if kind not in ("text/plain", "text/markdown"):
        raise HarnessError(
            f"the reply is {kind or 'of no stated type'}, and not JSON, events or plain text; "
            "check the address, and whether it needs a key"
        )
    return [text]


def _server_sent(response: httpx2.Response) -> list[Any]:
    source = httpx2.EventSource(response, max_event_size=None)
    sent = [each for each in source if each.data and each.data != _END_OF_STREAM]
    # A word such as [1] is also JSON. So, objects aside, events of one name are all JSON or none.
    is_json: dict[str, bool] = defaultdict(lambda: True)
    for each in sent:
        try:
            _parsed(each.data)
        except ValueError:
            if each.data.startswith('{"'):
                raise PassingFailure("the stream has an event that is not valid JSON") from None
            is_json[each.event] = False
    data = [_parsed(e.data) if is_json[e.event] or e.data[:2] == '{"' else e.data for e in sent]
    return [
        value if each.event == "message" else {each.event: value}
        for each, value in zip(sent, data, strict=True)
    ]


def _parsed(text: str) -> Any:
    """A bare number or truth value is more likely the answer's own text."""
    if not text.lstrip().startswith(("{", "[", '"')):
        raise ValueError
    try:
        return json.loads(text)
    except RecursionError:
        raise ValueError from None


def joined(pieces: list[str]) -> str:
    """A stream's pieces as one text. Some streams end with all of it, or repeat all so far."""
    *earlier, last = [each for each in pieces if each] or [""]
    if len(last.split()) > 1 and (
        "".join(earlier).strip() == last.strip() or all(map(last.startswith, earlier))
    ):
        return last
    return "".join(pieces)
