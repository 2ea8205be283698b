"""A list of chat messages, as OpenAI, ShareGPT and RAGAS write them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from harness.errors import InputError
from harness.text import normalize
from harness.userfiles.fields import flag, nested
from harness.userfiles.row import Row

MOST_MESSAGES = 1000
USER, ASSISTANT = "user", "assistant"
MESSAGE_LISTS = ("messages", "conversations")

_ROLES = {
    **dict.fromkeys(("user", "human", "customer"), USER),
    **dict.fromkeys(("assistant", "agent", "bot", "ai", "model", "gpt", "chatgpt"), ASSISTANT),
    **dict.fromkeys(("system", "developer", "tool", "function"), None),
    **dict.fromkeys(("function_call", "observation"), None),
}
_ROLE_FIELDS, _CONTENT_FIELDS = ("role", "from", "type"), ("content", "value")
_TOOL_CALLS = ("tool_calls", "function_call")
MESSAGE_FIELDS = {*_ROLE_FIELDS, *_CONTENT_FIELDS, *_TOOL_CALLS, "refusal", "history_only"}


class ChatMessage(NamedTuple):
    """`number` counts from 0. A system's or a tool's has no `role`. `row` has all its fields."""

    number: int
    role: str | None
    text: str
    history_only: bool
    row: Row


def read_messages(row: Row, column: str) -> list[ChatMessage]:
    if not isinstance(given := nested(row, column), list):
        raise InputError(f"{row.place}: the messages must be a list of role and content")
    if len(given) > MOST_MESSAGES:
        raise InputError(f"{row.place} is over the limit of {MOST_MESSAGES:,} messages")
    return [_message(f"{row.place}, message {n + 1}", n, each) for n, each in enumerate(given)]


def _message(place: str, number: int, value: Any) -> ChatMessage:
    if not isinstance(value, dict):
        raise InputError(f"{place}: expected an object with a role and a content")
    row = Row(place, value, from_json=True)
    if (role := row.name(row.first_of(*_ROLE_FIELDS)).lower()) not in _ROLES:
        raise InputError(f"{place}: the role is {role[:40]!r}, not user, assistant or system")
    if not (speaker := _ROLES[role]):
        return ChatMessage(number, None, "", True, row)
    text = normalize(" ".join(_contents(row)))
    return ChatMessage(number, speaker, text, bool(flag(row, "history_only")), row)


def calls_a_tool(message: ChatMessage) -> bool:
    return any(message.row.cells.get(name) for name in _TOOL_CALLS)


def _contents(row: Row) -> Iterator[str]:
    """Content is a text, or a list of parts. A message that only calls a tool has none."""
    column = next((name for name in _CONTENT_FIELDS if name in row.cells), "content")
    if isinstance(parts := row.cells.get(column), list):
        for part in parts:
            if not (isinstance(part, dict) and "text" in part):
                raise InputError(f"{row.place}: a part of the content is not text")
            yield Row(row.place, part).text("text")
    elif not parts and row.cells.get("refusal"):
        yield row.text("refusal")
    elif parts or not any(name in row.cells for name in _TOOL_CALLS):
        yield row.text(column)
