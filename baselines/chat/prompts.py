"""From a context to chat messages, by a Jinja prompt, within a model's window."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from harness.errors import HarnessError, InputError, describe, unknown_name
from harness.records import Context, Messages
from harness.userfiles.text import MAX_SETTINGS_BYTES, read_text

DEFAULT = """You are one side of a conversation. Write your next message only: one or two \
sentences, based on the text below.

{{ document }}"""

_VARIABLES = ("document", "passages", "turns", "history")
# Many chat templates insist that the user speaks first and last.
_NO_MESSAGE = "..."


@dataclass(frozen=True)
class Material:
    """What a prompt is made from. A passage has its `document`, `text` and grounding `span`."""

    passages: Sequence[dict[str, str]]
    turns: Sequence[dict[str, str]]

    @classmethod
    def of(cls, context: Context, passages: int) -> "Material":
        found = [
            {
                "document": hit.passage.document,
                "text": hit.passage.text,
                "span": hit.passage.text[slice(*hit.spans[0])] if hit.spans else "",
            }
            for hit in context.retrieved[:passages]
        ]
        if document := context.document:
            found = [{"document": document.topic, "text": document.text, "span": ""}]
        turns = [
            {
                "role": "assistant" if turn.speaker == context.responder else "user",
                "content": turn.text,
            }
            for turn in context.turns
        ]
        return cls(found, turns)


class Prompt:
    """It is the system message or, if it shows the turns itself, the whole of one user message."""

    def __init__(self, path: Path | None) -> None:
        self._place = path or "the default prompt"
        source = read_text(path, MAX_SETTINGS_BYTES).replace("\r\n", "\n") if path else DEFAULT
        environment = SandboxedEnvironment(
            undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        try:
            used = meta.find_undeclared_variables(environment.parse(source))
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.message}") from error
        for name in sorted(used - set(_VARIABLES)):
            raise unknown_name(f"variable in {path}:", name, _VARIABLES)
        self._shows_turns = bool(used & {"turns", "history"})
        sample = {"document": "d", "text": "t", "span": "s"}, {"role": "user", "content": "c"}
        self.messages(Material([sample[0]] * 3, [sample[1]] * 3))

    def messages(self, material: Material) -> Messages:
        values: dict[str, Any] = {
            "document": "\n\n".join(each["text"] for each in material.passages),
            "passages": material.passages,
            "turns": material.turns,
            "history": "\n".join(f"{turn['role']}: {turn['content']}" for turn in material.turns),
        }
        try:
            text = self._template.render(values).strip()
        except Exception as error:
            raise InputError(f"{self._place} cannot be filled in: {describe(error)}") from error
        if self._shows_turns:
            return [{"role": "user", "content": text}]
        return ([{"role": "system", "content": text}] if text else []) + _alternating(
            material.turns
        )

    def fitted(
        self, material: Material, fits: Callable[[Messages], bool]
    ) -> tuple[Messages, tuple[str, ...]]:
        """The messages, and flags for what had to go: old turns first, and the newest one last."""
        flags: list[str] = []
        for flag, size, keep in _CUTS:
            if fits(messages := self.messages(material)):
                return messages, tuple(flags)
            if (most := size(material)) > 1:
                # The largest amount that fits, or else the smallest.
                too_much = lambda n: not fits(self.messages(keep(material, n)))  # noqa: B023, E731
                material = keep(material, max(bisect_left(range(1, most), True, key=too_much), 1))
                flags.append(flag)
        if not fits(messages := self.messages(material)):
            raise HarnessError(f"{self._place} alone fills the window; raise context_tokens")
        return messages, tuple(dict.fromkeys(flags))


def _alternating(turns: Sequence[dict[str, str]]) -> Messages:
    messages: Messages = []
    for turn in turns:
        if messages and messages[-1]["role"] == turn["role"]:
            messages[-1]["content"] += f"\n{turn['content']}"
        else:
            messages.append(dict(turn))
    filler = {"role": "user", "content": _NO_MESSAGE}
    if not messages or messages[0]["role"] != "user":
        messages.insert(0, filler)
    return messages if messages[-1]["role"] == "user" else [*messages, filler]


def _longest(material: Material) -> int:
    texts = [*(each["text"] for each in material.passages), *(t["content"] for t in material.turns)]
    return max(map(len, texts), default=0)


def _cut_texts(material: Material, characters: int) -> Material:
    """The longer of the document and the newest turn gives way first."""
    return Material(
        [
            each | {key: each[key][:characters] for key in ("text", "span")}
            for each in material.passages
        ],
        [turn | {"content": turn["content"][:characters]} for turn in material.turns],
    )


_CUTS: list[tuple[str, Callable[[Material], int], Callable[[Material, int], Material]]] = [
    ("dropped-turns", lambda m: len(m.turns), lambda m, n: replace(m, turns=m.turns[-n:])),
    (
        "dropped-passages",
        lambda m: len(m.passages),
        lambda m, n: replace(m, passages=m.passages[:n]),
    ),
    ("cut-text", _longest, _cut_texts),
]
