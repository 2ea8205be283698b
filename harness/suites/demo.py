"""The demo suite: short chats about planets, put together from model-written phrasings."""

import random
import tomllib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar

from harness.errors import InputError
from harness.records import Conversation, Document, Turn
from harness.split import Split, conversation_of
from harness.suites.cmu_dog import CMU_DOG
from harness.suites.suite import Dataset

_CONVERSATIONS = {"train": 160, "valid": 16, "test": 40}
_NOTE = (
    "The demo data is model-written, and its splits draw on the same phrasings. "
    "It shows how the harness works, not how good a model is."
)

Option = TypeVar("Option")


class Picker:
    """Seeded choices. Of Python's sampling methods, only random() is promised to stay the same."""

    def __init__(self, seed: str) -> None:
        self._draw = random.Random(seed).random

    def __call__(self, options: Sequence[Option]) -> Option:
        return options[int(self._draw() * len(options))]

    def some(self, options: Sequence[Option], count: int) -> list[Option]:
        return sorted(options, key=lambda _: self._draw())[:count]


def read_phrasings(suite: str, data: Path | None) -> tuple[dict[str, Any], str]:
    """A demo's parts, and the note that goes with its scores."""
    if data:
        raise InputError(f"the {suite} suite ships with the package; leave out --data")
    text = files("harness.suites").joinpath("data", f"{suite}.toml").read_text("utf-8")
    return tomllib.loads(text), _NOTE


def load(data: Path | None) -> Dataset:
    parts, note = read_phrasings("demo", data)
    return Dataset({name: partial(_split, parts, name) for name in _CONVERSATIONS}, notes=(note,))


def _split(parts: dict[str, Any], name: str) -> Split:
    planets = parts["planets"]
    talks = (
        _conversation(parts, planets[number % len(planets)], f"{name}-{number:03d}")
        for number in range(_CONVERSATIONS[name])
    )
    return Split(name, tuple(talks))


def _conversation(parts: dict[str, Any], planet: dict[str, str], name: str) -> Conversation:
    pick, chat = Picker(name), parts["chat"]
    script = [(0, pick(chat["openings"]), pick(chat["welcomes"]))]
    for number, section in enumerate(parts["sections"]):
        exchange = pick(section["exchanges"])
        question = f"{pick(chat['reactions'])} {pick(exchange['questions'])}".strip()
        script.append((number, question, pick(exchange["answers"])))
    script.append((script[-1][0], pick(chat["closings"]), pick(chat["farewells"])))
    documents = [
        Document(f"{planet['name']}_{number}", planet["name"], section["text"].format(**planet))
        for number, section in enumerate(parts["sections"])
    ]
    turns = [
        Turn(speaker, text.format(**planet), documents[section])
        for section, *texts in script
        for speaker, text in zip(("asker", "reader"), texts, strict=True)
    ]
    targets = [
        (f"{name}_{place}", place, {"document": "seen" if turn.speaker == "reader" else "unseen"})
        for place, turn in enumerate(turns)
    ]
    return conversation_of(name, turns, targets[1:])


DEMO = replace(
    CMU_DOG,
    description="A small model-written imitation of cmu_dog; no download",
    load=load,
    models=("transformer", "triple_channel"),
    published=(),
)
