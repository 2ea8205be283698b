"""From a context to chat messages, by a Jinja prompt, within a model's window."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from jinja2 import StrictUndefined, TemplateSyntaxError, meta
from jinja2.sandbox import SandboxedEnvironment

from harness.errors import HarnessError, InputError, describe, unknown_name
from harness.records import Chunk, Context, Messages
from harness.userfiles.text import MAX_SETTINGS_BYTES, read_text

DEFAULT = """You are one side of a conversation. Write your next message only: one or two \
sentences, based on the text below.

{{ document }}"""

# Where the suite gives the contexts, they may not hold the answer, and there may be none.
DEFAULT_FOR_CHUNKS = """Answer the user's last message, briefly and from the passages below \
alone. If they do not hold the answer, say that you do not have that information.

{% for each in passages %}
[{{ loop.index }}] {{ each.text }}

{% else %}
There are no passages.
{% endfor %}"""

_VARIABLES = ("document", "passages", "turns", "history")
# Many chat templates insist that the user speaks first and last.
NO_MESSAGE = "..."


@dataclass(frozen=True)
class Material:
    """What a prompt is made from. A passage has its `document`, `text` and grounding `span`.

    `source` is what the suite has to read. For chunks, `document` is a chunk's id or place.
    """

    passages: Sequence[dict[str, str]]
    turns: Sequence[dict[str, str]]
    source: Literal["documents", "chunks", "nothing"] = "documents"

    @classmethod
    def of(cls, context: Context, passages: int) -> "Material":
        """`passages` limits those that were retrieved. A suite's own chunks all go in."""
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
        if context.chunks is not None:
            found = [
                {"document": chunk.id or str(place), "text": chunk.text, "span": ""}
                for place, chunk in enumerate(context.chunks, 1)
            ]
        turns = [
            {
                "role": "assistant" if turn.speaker == context.responder else "user",
                "content": turn.text,
            }
            for turn in context.turns
        ]
        if context.chunks is not None:
            return cls(found, turns, "chunks")
        return cls(found, turns, "documents" if found or context.collection else "nothing")

    @property
    def chunks(self) -> list[Chunk]:
        return [Chunk(each["text"], each["document"]) for each in self.passages]


class Fitted(NamedTuple):
    """`material` is what is left of it, and each flag names something that had to go."""

    messages: Messages
    flags: tuple[str, ...]
    material: Material


class Prompt:
    """It is the system message or, if it shows the turns itself, the whole of one user message."""

    def __init__(self, path: Path | Literal["none"] | None) -> None:
        self._place = path or "the default prompt"
        source = "" if path else DEFAULT
        if isinstance(path, Path):
            source = read_text(path, MAX_SETTINGS_BYTES).replace("\r\n", "\n")
        environment = SandboxedEnvironment(
            undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        try:
            used = meta.find_undeclared_variables(environment.parse(source))
            self._template = environment.from_string(source)
        except TemplateSyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.message}") from error
        except (RecursionError, SyntaxError, ValueError) as error:  # past the limits of Python
            raise InputError(f"{path} cannot be compiled: {describe(error)}") from error
        for name in sorted(used - set(_VARIABLES)):
            raise unknown_name(f"variable in {path}:", name, _VARIABLES)
        others = {} if path else {"chunks": DEFAULT_FOR_CHUNKS, "nothing": ""}
        self._by_source = {name: environment.from_string(each) for name, each in others.items()}
        self.shows_passages = bool(used & {"document", "passages"})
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
            text = self._by_source.get(material.source, self._template).render(values).strip()
        except Exception as error:
            raise InputError(f"{self._place} cannot be filled in: {describe(error)}") from error
        if self._shows_turns:
            return [{"role": "user", "content": text}]
        return ([{"role": "system", "content": text}] if text else []) + alternating(material.turns)

    def contexts(self, fitted: Fitted) -> list[Chunk]:
        """What the model can read of each passage, since a prompt need not show all of them."""
        if not self.shows_passages:
            return []
        shown = (
            Chunk(
                self._shown(fitted, n, "text") or self._shown(fitted, n, "span"), each["document"]
            )
            for n, each in enumerate(fitted.material.passages)
        )
        return [each for each in shown if each.text]

    def _shown(self, fitted: Fitted, place: int, field: str) -> str:
        """The shortest start of a passage's field that gives the same prompt as all of it."""
        passages = list(fitted.material.passages)
        whole = passages[place]

        def is_enough(length: int) -> bool:
            passages[place] = whole | {field: whole[field][:length]}
            return self.messages(replace(fitted.material, passages=passages)) == fitted.messages

        length = len(whole[field].rstrip())
        if length and is_enough(length - 1):
            return whole[field][: bisect_left(range(length), True, key=is_enough)]
        return whole[field]

    def fitted(self, material: Material, fits: Callable[[Messages], bool]) -> Fitted:
        """Old turns go first, and the newest one last."""
        if not self.shows_passages:
            material = replace(material, passages=[])
        flags: list[str] = []
        for flag, size, keep in _CUTS:
            if fits(messages := self.messages(material)):
                return Fitted(messages, tuple(flags), material)
            if (most := size(material)) > 1:
                # The largest amount that fits, or else the smallest.
                too_much = lambda n: not fits(self.messages(keep(material, n)))  # noqa: B023, E731
                material = keep(material, max(bisect_left(range(1, most), True, key=too_much), 1))
                flags.append(flag)
        if not fits(messages := self.messages(material)):
            raise HarnessError(f"{self._place} alone fills the window; raise context_tokens")
        return Fitted(messages, tuple(dict.fromkeys(flags)), material)


def alternating(turns: Sequence[dict[str, str]]) -> Messages:
    messages: Messages = []
    for turn in turns:
        if messages and messages[-1]["role"] == turn["role"]:
            messages[-1]["content"] += f"\n{turn['content']}"
        else:
            messages.append(dict(turn))
    filler = {"role": "user", "content": NO_MESSAGE}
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
        material.source,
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
