"""`harness chat`."""

import sys
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import harness
from harness.cli.options import Device, StoreOption
from harness.errors import InputError

if TYPE_CHECKING:
    from harness.commands.chat import Chat

_LONGEST_QUOTE = 300

Run = Annotated[
    str, Argument(metavar="RUN", help="A trained model's name in the store, or its train folder.")
]
DocumentName = Annotated[
    str | None,
    Option(
        "--document", metavar="NAME", help="A film or other topic, a document id, or a text file."
    ),
]


def chat(
    run: Run,
    document: DocumentName = None,
    store: StoreOption = Path("runs"),
    device: Device = None,
) -> None:
    """Talk to a stored model about a document, or about the passages that it searches."""
    from harness.report.wording import described

    talk = harness.Chat(run, document, store=store, device=device or "auto")
    name = described(talk.name, talk.info.preset, talk.info.source)
    _tell(f"Talking to {name}. Commands: {_commands(talk)}")
    _show_document(talk)
    sys.stdin.reconfigure(errors="replace")  # type: ignore[union-attr]
    with suppress(KeyboardInterrupt):
        _converse(talk)


def _commands(talk: "Chat") -> str:
    of_documents = "/document NAME, /next (the next section), " if talk.document else ""
    return f"{of_documents}/reset (forget the turns), /quit"


def _converse(talk: "Chat") -> None:
    while True:
        if sys.stdin.isatty():
            print("you> ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.readline()
        if not line or line.strip() == "/quit":
            return
        if line.startswith("/"):
            _obey(talk, line)
        elif line.strip():
            print(talk.reply(line), flush=True)
            _cite(talk)


def _cite(talk: "Chat") -> None:
    if hit := talk.cited:
        passage = hit.passage
        start, end = hit.spans[0] if hit.spans else (passage.body, len(passage.text))
        quoted = textwrap.shorten(passage.text[start:end], _LONGEST_QUOTE, placeholder=" …")
        print(f"  [{passage.document}, passage {passage.id}] {quoted}", flush=True)


def _obey(talk: "Chat", line: str) -> None:
    command, _, argument = line.strip().partition(" ")
    try:
        if command == "/reset":
            talk.turns.clear()
        elif command == "/next":
            talk.next_section()
        elif command == "/document":
            talk.turn_to(argument.strip())
        else:
            raise InputError(f"the commands are {_commands(talk)}")
        _show_document(talk)
    except InputError as error:
        _tell(f"error: {error}")


def _show_document(talk: "Chat") -> None:
    if talk.document:
        _tell(f"\n[{talk.document.topic}, {talk.document.id}] {talk.document.text}\n")


def _tell(text: str) -> None:
    print(text, file=sys.stderr)
